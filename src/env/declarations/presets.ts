import type { StandardSchemaV1 } from '@standard-schema/spec'
import { checkOptions, KINDS, type OptionKind } from '../../report/options.ts'
import {
  type Field,
  type FieldNotes,
  type FieldOf,
  type FieldOptions,
  createField,
} from './field.ts'
import { isSchema, schemaField } from './standard-schema.ts'
import { enumType, FLAG_TYPE, textType } from './value-types.ts'

type Options<T, Optional, More = unknown> = FieldOptions<T> & More & { optional?: Optional }

interface Range {
  min?: number
  max?: number
}

const NOTES = { secret: KINDS.boolean, lenient: KINDS.boolean, description: KINDS.text }
const PATTERN: OptionKind = ['a regular expression', (value) => value instanceof RegExp]
const SEPARATOR: OptionKind = [
  'text that is not empty',
  (value) => typeof value === 'string' && value !== '',
]

/** The third argument is the kind of a default. `own` has the options that only this preset takes. */
function checkField(
  preset: string,
  options: unknown,
  [expected, fits]: OptionKind,
  own: Record<string, OptionKind> = {},
): void {
  checkOptions(`field.${preset}()`, options, {
    default: [`${expected}, or a function`, (value) => typeof value === 'function' || fits(value)],
    optional: KINDS.boolean,
    ...own,
    ...NOTES,
  })
}

function text<O extends boolean = false>(
  options: Options<string, O, { pattern?: RegExp }> = {},
): FieldOf<string, O> {
  checkField('text', options, KINDS.text, { pattern: PATTERN })
  return createField(textType(options.pattern), options)
}

function flag<O extends boolean = false>(options: Options<boolean, O> = {}): FieldOf<boolean, O> {
  checkField('flag', options, KINDS.boolean)
  return createField(FLAG_TYPE, options)
}

function integer<O extends boolean = false>(
  options: Options<number, O, Range> = {},
): FieldOf<number, O> {
  const isWhole = (raw: string): boolean =>
    /^[+-]?\d+$/.test(raw) && Number.isSafeInteger(Number(raw))
  return numeric('integer', 'a whole number', isWhole, options)
}

function number<O extends boolean = false>(
  options: Options<number, O, Range> = {},
): FieldOf<number, O> {
  const isDecimal = (raw: string): boolean =>
    /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?$/i.test(raw) && Number.isFinite(Number(raw))
  return numeric('number', 'a number', isDecimal, options)
}

function numeric(
  type: string,
  noun: string,
  accepts: (raw: string) => boolean,
  options: FieldOptions<number> & Range,
): FieldOf<number, false> {
  checkField(type, options, KINDS.number, { min: KINDS.number, max: KINDS.number })
  const { min = -Infinity, max = Infinity } = options
  if (min > max) throw new TypeError(`field.${type}() has a min above its max`)
  const expects = noun + describeRange(min, max)
  const json = { type, minimum: options.min, maximum: options.max }
  const parse = (raw: string): number | undefined => {
    const value = Number(raw)
    return accepts(raw.trim()) && value >= min && value <= max ? value : undefined
  }
  return createField({ type, expects, json, parse }, options)
}

function describeRange(min: number, max: number): string {
  if (max === Infinity) return min === -Infinity ? '' : ` of at least ${min}`
  return min === -Infinity ? ` of at most ${max}` : ` from ${min} to ${max}`
}

function oneOf<const V extends string, O extends boolean = false>(
  choices: readonly V[],
  options: Options<NoInfer<V>, O> = {},
): FieldOf<V, O> {
  const [, isListOfTexts] = KINDS.texts
  if (!isListOfTexts(choices) || choices.length === 0)
    throw new TypeError("field.enum() needs a list of texts, such as ['a', 'b']")
  checkField('enum', options, KINDS.text)
  return createField(enumType(choices), options)
}

function list<O extends boolean = false>(
  options: Options<string[], O, { separator?: string }> = {},
): FieldOf<string[], O> {
  checkField('list', options, KINDS.texts, { separator: SEPARATOR })
  const { separator = ',' } = options
  return createField(
    {
      type: 'list',
      expects: `a list separated by "${separator}"`,
      json: { type: 'string' },
      parse(raw) {
        const items = raw.split(separator).map((item) => item.trim())
        return hasQuotedItems(raw, items) ? undefined : items.filter(Boolean)
      },
      hint: () => 'write the items with no quotes or brackets',
      format: (items) => items.join(separator),
    },
    options,
  )
}

/** Quotes count only in pairs, as in JSON, so `rollin'` and `6"` are plain items. */
function hasQuotedItems(raw: string, items: readonly string[]): boolean {
  const isQuoted = (part: string): boolean => /^(?:\[\s*)?(["']).*\1(?:\s*\])?$/s.test(part)
  // A `.env` file reads `"a","b"` as `a","b`.
  const hasInnerPair = /(["'])\0\1/.test(items.join('\0'))
  return hasInnerPair || [raw.trim(), ...items].some(isQuoted)
}

function url<O extends boolean = false>(
  options: Options<string, O, { protocols?: readonly string[] }> = {},
): FieldOf<string, O> {
  checkField('url', options, KINDS.text, { protocols: KINDS.texts })
  const protocols = options.protocols?.map((protocol) => protocol.toLowerCase().replace(/:?$/, ':'))
  // To the URL class, `localhost:8080` is a URL whose scheme is "localhost".
  const hasScheme = (raw: string): boolean =>
    protocols?.includes(new URL(raw).protocol) ?? /^[^:]+:\/\//.test(raw)
  return createField(
    {
      type: 'url',
      expects: protocols
        ? `a URL that starts with ${protocols.join(' or ')}`
        : 'a URL such as https://example.com',
      json: { type: 'string', format: 'uri' },
      parse: (raw) => (URL.canParse(raw) && hasScheme(raw) ? raw.trim() : undefined),
    },
    options,
  )
}

/** It is made absolute in validate.ts, which knows the app's home and working directory. */
function path<O extends boolean = false>(options: Options<string, O> = {}): FieldOf<string, O> {
  checkField('path', options, KINDS.text)
  return createField({ ...textType(), type: 'path', expects: 'a path' }, options)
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

/** Presets for `defineEnv`. A variable with no `default` is required, unless it is `optional`. */
export const field = { text, flag, integer, number, enum: oneOf, list, url, path, schema }
