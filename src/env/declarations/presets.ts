import type { StandardSchemaV1 } from '@standard-schema/spec'
import { checkOptions, KINDS, type OptionKind } from '../../report/options.ts'
import { didYouMean } from '../../report/suggest.ts'
import {
  type Field,
  type FieldNotes,
  type FieldOf,
  type FieldOptions,
  presetField,
} from './field.ts'
import { isSchema, schemaField } from './standard-schema.ts'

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

/** `own` holds the options that only this preset takes. */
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
  const { pattern } = options
  return presetField(
    {
      type: 'text',
      expects: pattern ? `text that matches ${pattern}` : 'text',
      json: { type: 'string', pattern: pattern?.source },
      parse: (raw) => (!pattern || raw.search(pattern) >= 0 ? raw : undefined),
    },
    options,
  )
}

function flag<O extends boolean = false>(options: Options<boolean, O> = {}): FieldOf<boolean, O> {
  checkField('flag', options, KINDS.boolean)
  return presetField(
    {
      type: 'flag',
      expects: 'true or false (or 1/0, yes/no, on/off)',
      json: { type: 'boolean' },
      parse: (raw) =>
        /^(?:1|true|yes|on)$/i.test(raw.trim()) ||
        (/^(?:0|false|no|off)$/i.test(raw.trim()) ? false : undefined),
    },
    options,
  )
}

function integer<O extends boolean = false>(
  options: Options<number, O, Range> = {},
): FieldOf<number, O> {
  return numeric(
    'integer',
    'a whole number',
    (raw) => /^[+-]?\d+$/.test(raw) && Number.isSafeInteger(Number(raw)),
    options,
  )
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
  const lower = max < Infinity ? ` from ${min} to ${max}` : ` of at least ${min}`
  const upper = max < Infinity ? ` of at most ${max}` : ''
  return presetField(
    {
      type,
      expects: noun + (min > -Infinity ? lower : upper),
      json: { type, minimum: options.min, maximum: options.max },
      parse: (raw) =>
        accepts(raw.trim()) && Number(raw) >= min && Number(raw) <= max ? Number(raw) : undefined,
    },
    options,
  )
}

function oneOf<const V extends string, O extends boolean = false>(
  choices: readonly V[],
  options: Options<NoInfer<V>, O> = {},
): FieldOf<V, O> {
  if (!KINDS.texts[1](choices) || choices.length === 0)
    throw new TypeError("field.enum() needs a list of texts, such as ['a', 'b']")
  checkField('enum', options, KINDS.text)
  return presetField<V>(
    {
      type: 'enum',
      expects: `one of ${choices.join(', ')}`,
      json: { type: 'string', enum: choices },
      parse: (raw) => choices.find((choice) => choice === raw),
      hint: (raw) => didYouMean(raw, choices),
    },
    options,
  )
}

function list<O extends boolean = false>(
  options: Options<string[], O, { separator?: string }> = {},
): FieldOf<string[], O> {
  checkField('list', options, KINDS.texts, { separator: SEPARATOR })
  const { separator = ',' } = options
  return presetField(
    {
      type: 'list',
      expects: `a list separated by "${separator}"`,
      json: { type: 'string' },
      parse(raw) {
        const items = raw.split(separator).map((item) => item.trim())
        // As JSON, or with quotes around each item, it would keep half of them.
        return items.some((item) => /^\[?["']|["']\]?$/.test(item))
          ? undefined
          : items.filter(Boolean)
      },
      hint: () => 'write the items with no quotes or brackets',
      format: (items) => items.join(separator),
    },
    options,
  )
}

function url<O extends boolean = false>(
  options: Options<string, O, { protocols?: readonly string[] }> = {},
): FieldOf<string, O> {
  checkField('url', options, KINDS.text, { protocols: KINDS.texts })
  const protocols = options.protocols?.map((protocol) => protocol.toLowerCase().replace(/:?$/, ':'))
  // To the URL class, `localhost:8080` is a URL whose scheme is "localhost".
  const hasScheme = (raw: string): boolean =>
    protocols?.includes(new URL(raw).protocol) ?? /^[^:]+:\/\//.test(raw)
  return presetField(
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
  return presetField(
    { type: 'path', expects: 'a path', json: { type: 'string' }, parse: (raw) => raw },
    options,
  )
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
