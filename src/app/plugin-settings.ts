// Reads the settings and the variables of our own plugins: the agents' and `cordis:inspect`.

import type { StandardSchemaV1 } from '@standard-schema/spec'
import { isMap } from '../config/entry.ts'
import type { ProblemCode } from '../report/codes.ts'
import { problem, type ProblemDetails } from '../report/problem.ts'
import { BootError } from '../report/reporter.ts'
import { didYouMean } from '../report/suggest.ts'
import type { Launcher } from './launcher.ts'

/**
 * Reads one setting, which is undefined if it is unset or blank. The message of an error that it
 * throws is printed after the setting's name.
 */
export type Setting<T> = (value: unknown) => T

/**
 * Makes a plugin's `Config`. A schema library would double an agent's start-up time.
 * `findConflict` returns a message if settings that are each valid do not go together.
 */
export function settings<T>(
  readers: { [K in keyof T]: Setting<T[K]> },
  findConflict?: (value: T) => string | undefined,
): StandardSchemaV1<unknown, T> {
  const names = Object.keys(readers)

  function validate(config: unknown): StandardSchemaV1.Result<T> {
    const given = config ?? {}
    if (!isMap(given)) return { issues: [{ message: 'it must be a map of settings' }] }
    const issues = Object.keys(given)
      .filter((name) => !names.includes(name))
      .map((name) => ({
        message: `"${name}" is not a setting; ${didYouMean(name, names) ?? `this plugin takes ${names.join(', ')}`}`,
      }))
    const value: Record<string, unknown> = {}
    for (const [name, read] of Object.entries<Setting<unknown>>(readers)) {
      const raw = given[name] ?? ''
      try {
        value[name] = read(typeof raw === 'string' ? raw.trim() || undefined : raw)
      } catch (error) {
        issues.push({ message: `${name} ${(error as Error).message}` })
      }
    }
    const message = issues.length === 0 && findConflict?.(value as T)
    if (message) issues.push({ message })
    return issues.length > 0 ? { issues } : { value: value as T }
  }

  return { '~standard': { version: 1, vendor: 'cordis-boot', validate } }
}

export function optionalText(value: unknown): string | undefined {
  if (value === undefined || typeof value === 'string') return value
  throw new Error('must be text')
}

/** `remedy` completes the message "… is missing: set …". */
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

/** Skips empty entries, since `!!js process.env.NAME` is undefined for an unset variable. */
export function textMap(value: unknown = {}): Record<string, string> {
  const entries = isMap(value) && Object.entries(value).filter(([, item]) => item != null)
  if (!entries || !entries.every(([, item]) => isScalar(item)))
    throw new Error('must be a map from names to texts')
  return Object.fromEntries(entries.map(([name, item]) => [name, String(item)]))
}

/** YAML reads an unquoted `8080` or `true` as a number or a boolean. */
function isScalar(value: unknown): boolean {
  return ['string', 'number', 'boolean'].includes(typeof value)
}

/** Also accepts digits in a string, since a value from a variable is always a string. */
export function wholeNumber(min: number, max: number, fallback: number): Setting<number> {
  return (value = fallback) => {
    const number = typeof value === 'string' ? Number(value) : value
    if (typeof number === 'number' && Number.isInteger(number) && number >= min && number <= max)
      return number
    throw new Error(`must be a whole number from ${min} to ${max}`)
  }
}

export function isHttpUrl(text: string): boolean {
  return /^https?:$/.test(URL.parse(text)?.protocol ?? '')
}

export function flag(value: unknown = false): boolean {
  if (typeof value === 'boolean') return value
  throw new Error('must be true or false')
}

/** `record`, `replay` or nothing. The launcher has refused any other value. */
export function snapshotModeOf({ env }: Launcher): string | undefined {
  return env?.CORDIS_SNAPSHOT?.trim()
}

/** Fails a plugin's start with a problem that has its own code and place. */
export function failStart(launcher: Launcher, code: ProblemCode, details: ProblemDetails): never {
  throw new BootError(launcher.name, [problem(code, details)])
}
