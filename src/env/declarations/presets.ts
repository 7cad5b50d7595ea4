// The kinds of field that an app can declare.

import type { StandardSchemaV1 } from '@standard-schema/spec'
import { checkOptions, KINDS, type OptionKind } from '../../report/options.ts'
import type { Environment } from '../../system/folders.ts'
import { enumType, FLAG_TYPE, textType, type ValueType } from '../settings.ts'
import type { Field, FieldNotes, FieldOptions, Reading } from './field.ts'
import { isSchema, notesOf, schemaField } from './standard-schema.ts'

/** `Own` has the options that only this preset takes. */
type Preset<T, Own = unknown> = <Optional extends boolean = false>(
  options?: FieldOptions<T> & Own & { optional?: Optional },
) => Field<true extends Optional ? T | undefined : T>

interface FieldType<T> extends ValueType<T> {
  /** Its JSON Schema, if that says more than that it is text. */
  json?: Record<string, unknown>
  /** Writes a default as text. Defaults to `String`. */
  format?(value: T): string
}

interface Range {
  min?: number
  max?: number
}

const NOTES = { secret: KINDS.boolean, lenient: KINDS.boolean, description: KINDS.text }
const RANGE = { min: KINDS.number, max: KINDS.number }
const PATTERN: OptionKind = ['a regular expression', (value) => value instanceof RegExp]
const SEPARATOR: OptionKind = [
  'text that is not empty',
  (value) => typeof value === 'string' && value !== '',
]

/** Presets for `defineEnv`. A variable with no `default` is required, unless it is `optional`. */
export const field = {
  text: preset('text', KINDS.text, { pattern: PATTERN }, patternType),
  flag: preset('flag', KINDS.boolean, {}, () => ({ ...FLAG_TYPE, json: { type: 'boolean' } })),
  integer: preset('integer', KINDS.number, RANGE, (range: Range) => numberType('integer', range)),
  number: preset('number', KINDS.number, RANGE, (range: Range) => numberType('number', range)),
  enum: oneOf,
  list: preset('list', KINDS.texts, { separator: SEPARATOR }, listType),
  url: preset('url', KINDS.text, { protocols: KINDS.texts }, urlType),
  // It is made absolute in validate.ts, which knows the app's home and working directory.
  path: preset('path', KINDS.text, {}, () => ({ ...textType(), expects: 'a path' })),
  schema,
}

/** The second argument is the kind of a default, and `own` has the kinds of its own options. */
function preset<T, Own>(
  type: string,
  [expected, fits]: OptionKind,
  own: Record<string, OptionKind>,
  typeOf: (options: Own) => FieldType<T>,
): Preset<T, Own> {
  return (options = {} as never) => {
    checkOptions(`field.${type}()`, options, {
      default: [`${expected}, or a function`, (one) => typeof one === 'function' || fits(one)],
      optional: KINDS.boolean,
      ...own,
      ...NOTES,
    })
    return createField(type, typeOf(options), options) as Field<never>
  }
}

/** Throws for a fixed default that is no valid value. */
function createField<T>(type: string, valueType: FieldType<T>, options: FieldOptions<T>): Field<T> {
  const { expects, json = { type: 'string' } } = valueType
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
  const required = fallback === undefined && !optional
  const base = { type, expects, ...notesOf(options), required, read, jsonSchema: () => json }
  if (fallback === undefined) return base
  if (typeof fallback !== 'function') return { ...base, default: checkDefault(fallback) }
  const derive = (env: Environment): string | undefined => {
    const given = (fallback as (env: Environment) => T | undefined)(env)
    if (given !== undefined) return checkDefault(given).text
    if (!optional) throw new TypeError('its default gave no value, so set the variable')
  }
  return { ...base, derive }
}

function patternType({ pattern }: { pattern?: RegExp }): FieldType<string> {
  return { ...textType(pattern), json: { type: 'string', pattern: pattern?.source } }
}

function numberType(type: 'integer' | 'number', range: Range): FieldType<number> {
  const { min = -Infinity, max = Infinity } = range
  if (min > max) throw new TypeError(`field.${type}() has a min above its max`)
  const isOfType = (text: string): boolean =>
    type === 'integer'
      ? /^[+-]?\d+$/.test(text) && Number.isSafeInteger(Number(text))
      : /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(text) && Number.isFinite(Number(text))
  return {
    expects: (type === 'integer' ? 'a whole number' : 'a number') + describeRange(min, max),
    json: { type, minimum: range.min, maximum: range.max },
    parse(text) {
      const value = Number(text)
      return isOfType(text.trim()) && value >= min && value <= max ? value : undefined
    },
  }
}

function describeRange(min: number, max: number): string {
  if (max === Infinity) return min === -Infinity ? '' : ` of at least ${min}`
  return min === -Infinity ? ` of at most ${max}` : ` from ${min} to ${max}`
}

function listType({ separator = ',' }: { separator?: string }): FieldType<string[]> {
  return {
    expects: `a list separated by "${separator}"`,
    parse(raw) {
      const items = raw.split(separator).map((item) => item.trim())
      return hasQuotedItems(raw, items) ? undefined : items.filter(Boolean)
    },
    hint: () => 'write the items with no quotes or brackets',
    format: (items) => items.join(separator),
  }
}

/** Quotes count only in pairs, as in JSON, so `rollin'` and `6"` are plain items. */
function hasQuotedItems(raw: string, items: readonly string[]): boolean {
  const isQuoted = (part: string): boolean => /^(?:\[\s*)?(["']).*\1(?:\s*\])?$/s.test(part)
  // A `.env` file reads `"a","b"` as `a","b`.
  const hasInnerPair = /(["'])\0\1/.test(items.join('\0'))
  return hasInnerPair || [raw.trim(), ...items].some(isQuoted)
}

function urlType(options: { protocols?: readonly string[] }): FieldType<string> {
  const protocols = options.protocols?.map((protocol) => protocol.toLowerCase().replace(/:?$/, ':'))
  // To the URL class, `localhost:8080` is a URL whose scheme is "localhost".
  const hasScheme = (raw: string): boolean =>
    protocols?.includes(new URL(raw).protocol) ?? /^[^:]+:\/\//.test(raw)
  return {
    expects: protocols
      ? `a URL that starts with ${protocols.join(' or ')}`
      : 'a URL such as https://example.com',
    json: { type: 'string', format: 'uri' },
    parse: (raw) => (URL.canParse(raw) && hasScheme(raw) ? raw.trim() : undefined),
  }
}

function oneOf<const V extends string, Optional extends boolean = false>(
  choices: readonly V[],
  options?: FieldOptions<NoInfer<V>> & { optional?: Optional },
): Field<true extends Optional ? V | undefined : V> {
  const [, isListOfTexts] = KINDS.texts
  if (!isListOfTexts(choices) || choices.length === 0)
    throw new TypeError("field.enum() needs a list of texts, such as ['a', 'b']")
  const json = { type: 'string', enum: choices }
  return preset('enum', KINDS.text, {}, () => ({ ...enumType(choices), json }))(options)
}

function schema<S extends StandardSchemaV1>(
  standard: S,
  notes: FieldNotes = {},
): Field<StandardSchemaV1.InferOutput<S>> {
  if (!isSchema(standard))
    throw new TypeError('field.schema() needs a Standard Schema, such as z.string()')
  checkOptions('field.schema()', notes, NOTES)
  return schemaField(standard, notes)
}
