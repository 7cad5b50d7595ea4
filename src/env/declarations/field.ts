import { isSecretName } from '../../report/secrets/names.ts'
import type { Environment } from '../../system/folders.ts'

/**
 * `complaint` follows the variable's name and never quotes the value. `detail` may, so it is left
 * out for a secret.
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
  /** @internal It was declared with `secret: false`, so its name does not make it one. */
  readonly isPublic?: boolean
  /** @internal For a variable of a user's bundle, how to go on without that. */
  readonly wayOut?: string
  readonly lenient?: boolean
  readonly description?: string
  /** `text` is missing if no text would read back as this value. */
  readonly default?: { value: T; text?: string }
  readonly derive?: (env: Environment) => string | undefined
  read(text: string): Reading<T>
  jsonSchema(): Record<string, unknown>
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

export interface Preset<T> extends Pick<Field, 'type'> {
  expects: string
  json: Record<string, unknown>
  /** Gives undefined for bad text. */
  parse(text: string): T | undefined
  hint?(text: string): string | undefined
  format?(value: T): string
}

export function isSecret(name: string, field: Field | undefined): boolean {
  if (field?.secret || field?.isPublic) return field.secret
  // Its values are plain words, as in `PROXY_AUTH=basic`.
  return isSecretName(name, field?.type === 'flag' || field?.type === 'enum' ? 'word' : '')
}

/** `NAME_FILE` for each declared secret, unless the app has declared that name for itself. */
export function secretFileNames(fields: Fields): string[] {
  return Object.entries(fields)
    .filter(([name, field]) => isSecret(name, field) && !Object.hasOwn(fields, `${name}_FILE`))
    .map(([name]) => `${name}_FILE`)
}

export function withOptional(fields: Fields, names: readonly string[] = []): Fields {
  const optional = Object.entries(fields).filter(([name]) => names.includes(name))
  const changed = optional.map(([name, field]) => [name, { ...field, required: false }])
  return { ...fields, ...Object.fromEntries(changed) }
}

/** @internal */
export function notesOf({
  secret,
  lenient,
  description,
}: FieldNotes): Pick<Field, keyof FieldNotes | 'isPublic'> {
  return { secret: secret === true, isPublic: secret === false, lenient, description }
}

export function presetField<T>(preset: Preset<T>, options: FieldOptions<T>): Field<T> {
  const { type, expects, json } = preset
  const { default: fallback, optional } = options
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
    ...notesOf(options),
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
