import type { Problem } from '../../report/problem.ts'
import { misspeltOptions, nearest } from '../../report/suggest.ts'
import type { Environment } from '../../system/folders.ts'

/**
 * `complaint` follows the variable's name and never quotes the value. `detail` may, so it is left
 * out for a secret.
 */
export type Reading<T> = { value: T } | { complaint: string; detail?: string; hint?: string }

/**
 * How to read one variable. It holds no class instance, so a field from another copy of this
 * package works too.
 */
export interface Field<T = unknown> {
  readonly type: string
  /** What a good value is, such as "a whole number from 1 to 65535". */
  readonly expects?: string
  readonly required: boolean
  readonly secret: boolean
  readonly description?: string
  /** `text` is missing if no text would read back as this value. */
  readonly default?: { value: T; text?: string }
  readonly derive?: (env: Environment) => string | undefined
  /** @internal The options that it was given, and those that its kind takes. */
  readonly optionNames?: { given: readonly string[]; known: readonly string[] }
  read(text: string): Reading<T>
  jsonSchema(): Record<string, unknown>
}

export interface FieldNotes {
  /**
   * Masks the value wherever it would be printed. A name like `API_TOKEN` is secret without this.
   */
  secret?: boolean
  description?: string
}

export interface FieldOptions<T> extends FieldNotes {
  /** A function derives the default from the text of other variables. */
  default?: T | ((env: Environment) => T | undefined)
  /** Lets a variable with no default stay unset. */
  optional?: boolean
}

/** `T`, or `T | undefined` if the options let the variable stay unset. */
export type FieldOf<T, Optional> = Field<true extends Optional ? T | undefined : T>

export interface Preset<T> extends Pick<Field, 'type'> {
  expects: string
  json: Record<string, unknown>
  /** Besides those of `FieldOptions`. */
  ownOptions?: readonly string[]
  /** Gives undefined for bad text. */
  parse(text: string): T | undefined
  hint?(text: string): string | undefined
  format?(value: T): string
}

export const NOTE_NAMES = ['secret', 'description']

/** Options of other kinds of field, and of other libraries. Whoever writes one expects it to apply. */
const RULE_NAMES =
  `default optional pattern separator protocols min max minimum maximum minLength maxLength
  minItems maxItems regex format choices enum delimiter exists devDefault sensitive`.split(/\s+/)

export function ignoredOptions(name: string, field: Field): Problem[] {
  const { given = [], known = [] } = field.optionNames ?? {}
  return misspeltOptions(`the declaration of ${name}`, given, known, RULE_NAMES)
}

/** `sensitive` and a misspelt `secret` count too, so that a slip prints no secret. */
export function isMarkedSecret(notes: FieldNotes): boolean {
  return (
    notes.secret ??
    Object.entries(notes).some(
      ([name, value]) => value && (name === 'sensitive' || nearest(name, ['secret'])),
    )
  )
}

export function presetField<T>(preset: Preset<T>, options: FieldOptions<T>): Field<T> {
  const { type, expects, json, ownOptions = [] } = preset
  const { default: fallback, optional, description } = options
  const format = (value: T): string => preset.format?.(value) ?? String(value)
  const read = (text: string): Reading<T> => {
    const value = preset.parse(text)
    return value === undefined
      ? { complaint: `must be ${expects}`, hint: preset.hint?.(text) }
      : { value }
  }
  const checked = (given: T): { value: T; text: string } => {
    const reading = read(format(given))
    if ('complaint' in reading) throw new TypeError(`the default ${reading.complaint}`)
    return { value: reading.value, text: format(given) }
  }
  const base = {
    type,
    expects,
    secret: isMarkedSecret(options),
    description,
    optionNames: {
      given: Object.keys(options),
      known: [...ownOptions, 'default', 'optional', ...NOTE_NAMES],
    },
    required: fallback === undefined && !optional,
    read,
    jsonSchema: () => json,
  }
  if (typeof fallback !== 'function')
    return fallback === undefined ? base : { ...base, default: checked(fallback) }
  const derive = (env: Environment): string | undefined => {
    const given = (fallback as (env: Environment) => T | undefined)(env)
    if (given === undefined && !optional)
      throw new TypeError('its default gave no value, so set the variable')
    return given === undefined ? undefined : checked(given).text
  }
  return { ...base, derive }
}
