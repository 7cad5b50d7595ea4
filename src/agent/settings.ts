// What the agents' plugins are given: their configs and their variables.

import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Launcher } from '../app/launcher.ts'
import type { ProblemCode } from '../report/codes.ts'
import { problem, type ProblemDetails } from '../report/problem.ts'
import { BootError } from '../report/reporter.ts'
import { didYouMean } from '../report/suggest.ts'
import { isMap } from './text.ts'

/**
 * Gets undefined for a setting that is unset or blank. What it throws completes a sentence about
 * the setting.
 */
export type Setting<T> = (value: unknown) => T

/** A plugin's `Config`. Importing a schema library would double the time to start.
 * `mismatch` says why settings that are each valid do not go together. */
export function settings<T>(
  known: { [K in keyof T]: Setting<T[K]> },
  mismatch?: (value: T) => string | undefined,
): StandardSchemaV1<unknown, T> {
  const readers = Object.entries<Setting<unknown>>(known)
  const names = Object.keys(known)

  function validate(config: unknown): StandardSchemaV1.Result<T> {
    const given = config ?? {}
    if (!isMap(given)) return { issues: [{ message: 'it must be a map of settings' }] }
    const issues = Object.keys(given)
      .filter((name) => !names.includes(name))
      .map((name) => ({
        message: `"${name}" is not a setting; ${didYouMean(name, names) ?? `this plugin takes ${names.join(', ')}`}`,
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
    const message = issues.length === 0 && mismatch?.(value as T)
    if (message) issues.push({ message })
    return issues.length > 0 ? { issues } : { value: value as T }
  }

  return { '~standard': { version: 1, vendor: 'cordis-boot', validate } }
}

export function optionalText(value: unknown): string | undefined {
  if (value === undefined || typeof value === 'string') return value
  throw new Error('must be text')
}

/** `remedy` follows the word "set". */
export function requiredText(remedy: string): Setting<string> {
  return (value) => {
    const text = optionalText(value)
    if (text === undefined) throw new Error(`is missing: set ${remedy}`)
    return text
  }
}

export function textList(value: unknown = []): string[] {
  if (Array.isArray(value) && value.every(isScalar)) return value.map(String)
  throw new Error('must be a list of texts')
}

/** Leaves out what has no value, as `!!js process.env.NAME` has for an unset variable. */
export function textMap(value: unknown = {}): Record<string, string> {
  const entries = isMap(value) && Object.entries(value).filter(([, item]) => item != null)
  if (!entries || !entries.every(([, item]) => isScalar(item)))
    throw new Error('must be a map from names to texts')
  return Object.fromEntries(entries.map(([name, item]) => [name, String(item)]))
}

/** YAML reads an unquoted `8080` or `true` as a number or a flag. */
function isScalar(value: unknown): boolean {
  return ['string', 'number', 'boolean'].includes(typeof value)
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

/** The launcher has checked the value. */
export function snapshotModeOf({ env }: Launcher): string | undefined {
  return env?.CORDIS_SNAPSHOT?.trim()
}

/** Fails a plugin's start with a problem that has its own code and place. */
export function failStart(launcher: Launcher, code: ProblemCode, details: ProblemDetails): never {
  throw new BootError(launcher.name, [problem(code, details)])
}
