import { isSecretName } from '../../report/secrets/names.ts'
import type { Environment } from '../../system/folders.ts'
import type { ValueType } from './value-types.ts'

/**
 * Why a text is no valid value. `complaint` follows the variable's name and never quotes the
 * value. `detail` may quote it, so it is left out for a secret.
 */
export interface Complaint {
  complaint: string
  detail?: string
  hint?: string
}

export type Reading<T> = { value: T } | Complaint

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
  /** @internal It was declared with `secret: false`, so its name does not make it a secret. */
  readonly isPublic?: boolean
  /** @internal Absent for the bin's own. */
  readonly declaredIn?: DeclaredIn
  readonly lenient?: boolean
  readonly description?: string
  /** `text` is missing if no text would read back as this value. */
  readonly default?: { value: T; text?: string }
  readonly derive?: (env: Environment) => string | undefined
  read(text: string): Reading<T>
  jsonSchema(): Record<string, unknown>
}

export interface DeclaredIn {
  file: string
  /** For a bundle that the user has added, a hint on how to remove it. */
  wayOut?: string
}

export type Fields = Readonly<Record<string, Field>>

export interface FieldNotes {
  /** Whether the value is masked wherever it would be printed. By default its name decides. */
  secret?: boolean
  /** An invalid value only warns, and the variable takes its default or is left unset. */
  lenient?: boolean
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

export function isSecret(name: string, field: Field | undefined): boolean {
  if (field?.secret) return true
  if (field?.isPublic) return false
  // A flag or an enum holds a plain word, so `PROXY_AUTH=basic` is no secret.
  const holdsWord = field?.type === 'flag' || field?.type === 'enum'
  return isSecretName(name, holdsWord ? 'word' : '')
}

/** `NAME_FILE` for each declared secret, unless the app has declared that name for itself. */
export function secretFileNames(fields: Fields): string[] {
  return Object.entries(fields)
    .filter(([name, field]) => isSecret(name, field) && !Object.hasOwn(fields, `${name}_FILE`))
    .map(([name]) => `${name}_FILE`)
}

/** @internal */
export function notesOf(notes: FieldNotes): Pick<Field, keyof FieldNotes | 'isPublic'> {
  const { secret, lenient, description } = notes
  return { secret: secret === true, isPublic: secret === false, lenient, description }
}

/** Throws for a fixed default that is no valid value. */
export function createField<T>(valueType: ValueType<T>, options: FieldOptions<T>): Field<T> {
  const { type, expects, json } = valueType
  const { default: fallback, optional } = options
  const read = (text: string): Reading<T> => {
    const value = valueType.parse(text)
    return value === undefined
      ? { complaint: `must be ${expects}`, hint: valueType.hint?.(text) }
      : { value }
  }
  const checkDefault = (given: T): { value: T; text: string } => {
    const text = valueType.format?.(given) ?? String(given)
    const reading = read(text)
    if ('complaint' in reading) throw new TypeError(`the default ${reading.complaint}`)
    return { value: reading.value, text }
  }
  const base = {
    type,
    expects,
    ...notesOf(options),
    required: fallback === undefined && !optional,
    read,
    jsonSchema: () => json,
  }
  if (fallback === undefined) return base
  if (typeof fallback !== 'function') return { ...base, default: checkDefault(fallback) }
  const derive = (env: Environment): string | undefined => {
    const given = (fallback as (env: Environment) => T | undefined)(env)
    if (given !== undefined) return checkDefault(given).text
    if (!optional) throw new TypeError('its default gave no value, so set the variable')
  }
  return { ...base, derive }
}
