import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Problem } from '../problems/problem.ts'
import { BootError } from '../problems/reporter.ts'
import { didYouMean } from '../problems/suggest.ts'
import type { Launcher } from '../process/launcher.ts'

/**
 * Gets undefined for a setting that is unset or blank. What it throws completes a sentence about
 * the setting.
 */
export type Setting<T> = (value: unknown) => T

/**
 * A plugin's `Config`. Written by hand because importing a schema library would double the time to
 * start.
 */
export function settings<T>(known: { [K in keyof T]: Setting<T[K]> }): StandardSchemaV1<
  unknown,
  T
> {
  const readers = Object.entries<Setting<unknown>>(known)
  const names = Object.keys(known)

  function validate(config: unknown): StandardSchemaV1.Result<T> {
    const given = (config ?? {}) as Record<string, unknown>
    if (typeof given !== 'object' || Array.isArray(given))
      return { issues: [{ message: 'it must be a map of settings' }] }
    const issues = Object.keys(given)
      .filter((name) => !names.includes(name))
      .map((name) => ({
        message: `"${name}" is not a setting; ${didYouMean(name, names) ?? `this plugin takes ${names.join(', ') || 'none'}`}`,
      }))
    const value: Record<string, unknown> = {}
    for (const [name, read] of readers) {
      const raw = given[name]
      try {
        value[name] = read(typeof raw === 'string' ? raw.trim() || undefined : (raw ?? undefined))
      } catch (error) {
        issues.push({ message: `${name} ${(error as Error).message}` })
      }
    }
    return issues.length > 0 ? { issues } : { value: value as T }
  }

  return { '~standard': { version: 1, vendor: 'cordis-boot', validate } }
}

export function optionalText(value: unknown): string | undefined {
  if (value === undefined || typeof value === 'string') return value
  throw new Error('must be text')
}

/** Digits count too, since a variable is always text. */
export function wholeNumber(min: number, max: number, fallback: number): Setting<number> {
  return (value = fallback) => {
    const number = typeof value === 'string' ? Number(value) : value
    if (typeof number === 'number' && Number.isInteger(number) && number >= min && number <= max)
      return number
    throw new Error(`must be a whole number from ${min} to ${max}`)
  }
}

export function flag(value: unknown = false): boolean {
  if (typeof value === 'boolean') return value
  throw new Error('must be true or false')
}

/** Fails a plugin's start with a problem that has its own code and place. */
export function refuse(launcher: Launcher, problem: Omit<Problem, 'severity'>): never {
  throw new BootError(launcher.name, [{ ...problem, severity: 'error' }])
}
