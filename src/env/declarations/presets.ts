import { resolve } from 'node:path'
import { didYouMean } from '../../report/suggest.ts'
import { expandHome } from '../../system/folders.ts'
import { type FieldOf, type FieldOptions, presetField } from './field.ts'
import { schemaField } from './standard-schema.ts'

type Options<T, Optional, More = unknown> = FieldOptions<T> & More & { optional?: Optional }

interface Range {
  min?: number
  max?: number
}

function text<O extends boolean = false>(
  options: Options<string, O, { pattern?: RegExp }> = {},
): FieldOf<string, O> {
  const { pattern } = options
  return presetField(
    {
      type: 'text',
      expects: pattern ? `text that matches ${pattern}` : 'text',
      json: { type: 'string', pattern: pattern?.source },
      ownOptions: ['pattern'],
      parse: (raw) => (!pattern || raw.search(pattern) >= 0 ? raw : undefined),
    },
    options,
  )
}

function flag<O extends boolean = false>(options: Options<boolean, O> = {}): FieldOf<boolean, O> {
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
  const { min = -Infinity, max = Infinity } = options
  const lower = max < Infinity ? ` from ${min} to ${max}` : ` of at least ${min}`
  const upper = max < Infinity ? ` of at most ${max}` : ''
  return presetField(
    {
      type,
      expects: noun + (min > -Infinity ? lower : upper),
      json: { type, minimum: options.min, maximum: options.max },
      ownOptions: ['min', 'max'],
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
  if (!Array.isArray(choices)) throw new TypeError("field.enum() needs a list, such as ['a', 'b']")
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
  const { separator = ',' } = options
  return presetField(
    {
      type: 'list',
      expects: `a list separated by "${separator}"`,
      json: { type: 'string' },
      ownOptions: ['separator'],
      parse: (raw) =>
        raw
          .split(separator)
          .map((item) => item.trim())
          .filter(Boolean),
      format: (items) => items.join(separator),
    },
    options,
  )
}

function url<O extends boolean = false>(
  options: Options<string, O, { protocols?: readonly string[] }> = {},
): FieldOf<string, O> {
  if (typeof options.protocols === 'string')
    throw new TypeError("field.url() needs a list of protocols, such as ['https']")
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
      ownOptions: ['protocols'],
      parse: (raw) => (URL.canParse(raw) && hasScheme(raw) ? raw.trim() : undefined),
    },
    options,
  )
}

function path<O extends boolean = false>(options: Options<string, O> = {}): FieldOf<string, O> {
  const parse = (raw: string): string => resolve(expandHome(raw, process.env))
  return presetField({ type: 'path', expects: 'a path', json: { type: 'string' }, parse }, options)
}

/** Presets for `defineEnv`. A variable with no `default` is required, unless it is `optional`. */
export const field = {
  text,
  flag,
  integer,
  number,
  enum: oneOf,
  list,
  url,
  path,
  schema: schemaField,
}
