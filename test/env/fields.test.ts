import { join, resolve } from 'node:path'
import * as v from 'valibot'
import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { defineEnv, field } from '../../src/env/index.ts'
import { projectRoot } from '../support/scratch.ts'
import { runNode } from '../support/spawn.ts'
import { codesOf, gatherIn } from './support.ts'

const parseOne = (schema, text) => defineEnv({ variables: { A: schema } }).parse({ A: text })

describe('a field', () => {
  it.each([
    ...['1', 'TRUE', 'Yes', 'on '].map((text) => [text, field.flag(), true]),
    ...['0', 'False', 'NO', 'off'].map((text) => [text, field.flag(), false]),
    [' x ', field.text(), ' x '],
    ['-012', field.integer(), -12],
    ['1.5e2', field.number(), 150],
    ['b', field.enum(['a', 'b']), 'b'],
    ['a, b,,', field.list(), ['a', 'b']],
    ['a;b', field.list({ separator: ';' }), ['a', 'b']],
    ['pg://h/db', field.url(), 'pg://h/db'],
    ['file:dev.db', field.url({ protocols: ['file'] }), 'file:dev.db'],
    ['data', field.path(), resolve('data')],
    ['80', z.coerce.number(), 80],
    ['80', v.pipe(v.string(), v.transform(Number)), 80],
  ])('reads %j', (text, schema, value) => {
    expect(parseOne(schema, text)).toMatchObject({ values: { A: value }, problems: [] })
  })

  it.each([
    ...['12abc', '1.0', '0x10', '1e3', '1,000', '9007199254740993'].map((text) => [
      text,
      field.integer(),
      'must be a whole number',
    ]),
    ...['1,5', 'Infinity', '1e999'].map((text) => [text, field.number(), 'must be a number']),
    ['0', field.integer({ min: 1, max: 9 }), 'must be a whole number from 1 to 9'],
    ['0', field.number({ min: 1 }), 'must be a number of at least 1'],
    ['2', field.number({ max: 1 }), 'must be a number of at most 1'],
    ['maybe', field.flag(), 'must be true or false'],
    ['b', field.text({ pattern: /^a/ }), 'must be text that matches /^a/'],
    ['localhost:80', field.url(), 'must be a URL such as'],
    ['ftp://h', field.url({ protocols: ['https:'] }), 'must be a URL that starts with https:'],
    ['x', z.email(), 'is not valid (Invalid email address)'],
    [
      'x',
      z.string().transform((text) => JSON.parse(text)),
      'is not valid, or its schema is asynchronous',
    ],
    [
      'x',
      v.pipe(
        v.string(),
        v.transform(() => {
          throw new Error('boom')
        }),
      ),
      'is not valid (boom)',
    ],
    ['x', v.pipeAsync(v.string()), 'is not valid, or its schema is asynchronous'],
    [' ', field.text({ description: 'Its name' }), 'is empty, but is required (Its name)'],
    [undefined, z.string().describe('Its name'), 'is not set, but is required (Its name)'],
  ])('rejects %j', (text, schema, message) => {
    const { values, problems } = parseOne(schema, text)
    expect(values).toEqual({})
    expect(problems).toMatchObject([
      { severity: 'error', message: expect.stringContaining(message) },
    ])
  })

  it.each([
    [field.list({ default: ['a', 'b'] }), ['a', 'b'], 'a,b'],
    [field.list({ default: [] }), [], ''],
    [z.coerce.number().default(80), 80, '80'],
    [v.optional(v.pipe(v.string(), v.parseJson()), '{"a":1}'), { a: 1 }, '{"a":1}'],
    [z.coerce.boolean().default(false), false, undefined],
    [
      z
        .string()
        .transform(() => 1n)
        .default(2n),
      2n,
      undefined,
    ],
  ])('has a default, which is set only if its text reads back', (schema, value, text) => {
    const { env } = gatherIn({}, { declarations: defineEnv({ variables: { A: schema } }) })
    expect(env.declared.values.A).toEqual(value)
    expect(env.values.A).toBe(text)
    expect(env.declared.summary.defaulted).toEqual(['A'])
  })
})

describe('parse', () => {
  it('gives the good values, the problems and a summary', () => {
    const withDefault = field.integer({ default: 1 })
    const variables = {
      S_SET: withDefault,
      S_BAD: field.integer({ default: 1, lenient: true }),
      S_EMPTY: withDefault,
      S_UNSET: withDefault,
      S_MAYBE: z.string().optional(),
      S_NEEDED: field.text(),
    }
    const parsed = defineEnv({ prefix: 'S_', variables }).parse({
      S_SET: '2',
      S_BAD: 'x',
      S_EMPTY: '',
      S_MAYBE: '',
      S_STE: '1',
      OTHER: '1',
    })
    expect(parsed.values).toEqual({ S_SET: 2, S_BAD: 1, S_EMPTY: 1, S_UNSET: 1 })
    expect(parsed.summary).toEqual({
      configured: ['S_SET'],
      defaulted: ['S_BAD', 'S_EMPTY', 'S_UNSET'],
      total: 6,
    })
    expect(codesOf(parsed)).toEqual(['env-invalid', 'env-missing', 'env-undeclared'])
    expect(parsed.problems[2].hint).toBe('did you mean "S_SET"?')
  })

  it('derives a default from variables declared in any order', () => {
    const variables = {
      STATE: field.text({ default: (env) => `${env.BASE}/state` }),
      BASE: field.text({ default: (env) => `${env.HOME}/shop` }),
    }
    expect(defineEnv({ variables }).parse({ HOME: '/h' }).values.STATE).toBe('/h/shop/state')
  })

  it.each([
    [{ default: () => undefined }, ['A failed in the "default" layer: its default gave no value']],
    [{ default: () => 1.5 }, ['the default must be a whole number']],
    [{ default: () => undefined, optional: true }, []],
  ])('checks a derived default', (options, messages) => {
    expect(parseOne(field.integer(options)).problems.map(({ message }) => message)).toEqual(
      messages.map((text) => expect.stringContaining(text)),
    )
  })

  it('never quotes a secret, though valibot does', () => {
    const schema = v.picklist(['a'])
    const variables = {
      PLAIN: schema,
      API_KEY: schema,
      SEED: field.schema(schema, { secret: true }),
    }
    const { problems } = defineEnv({ variables }).parse({ PLAIN: 'b', API_KEY: 'b', SEED: 'b' })
    expect(problems.map(({ message }) => message)).toEqual([
      expect.stringContaining('"b"'),
      'API_KEY is not valid',
      'SEED is not valid',
    ])
  })
})

it.each([
  [{ variabels: {} }, 'did you mean "variables"?'],
  [{ PORT: field.text() }, 'it takes variables, prefix, checksums'],
  [undefined, 'takes its options as an object'],
  [{ prefix: 1 }, '"prefix" of defineEnv() must be text'],
  [{ variables: ['A'] }, 'must be an object'],
  [{ variables: z.object({}) }, 'one schema for each variable'],
  [{ variables: { 'A B': field.text() } }, 'cannot name a variable'],
  [{ variables: { A: field.text } }, 'A must be a field'],
  [{ variables: { CORDIS_DEBUG: field.text() } }, 'belongs to cordis-boot'],
  [{ variables: { CORDIS_CHECKSUM_DB: field.text() } }, 'belongs to cordis-boot'],
  [{ checksums: { 'a b': ['x'] } }, 'cannot name a checksum'],
  [{ checksums: { a: 'x' } }, 'must be a list of globs'],
  [{ checksums: { 'a-b': ['x'], A_B: ['x'] } }, 'would both set CORDIS_CHECKSUM_A_B'],
  [{ checksums: { default: ['x'], changed: ['x'] } }, 'would both set CORDIS_CHECKSUM_CHANGED'],
])('refuses the definition %j', (definition, message) => {
  expect(() => defineEnv(definition)).toThrow(message)
})

it.each([
  [
    () => field.integer(8080),
    'field.integer() takes its options as an object, such as { default: … }',
  ],
  [() => field.text({ secert: true }), 'has no option "secert"; did you mean "secret"?'],
  [() => field.text({ sensitive: true }), 'has no option "sensitive"'],
  [() => field.text({ required: false }), 'it takes default, optional, pattern, secret'],
  [() => field.path({ pattern: /x/ }), 'field.path() has no option "pattern"'],
  [() => field.text({ pattern: '^a' }), 'must be a regular expression'],
  [() => field.flag({ default: 'false' }), 'must be true or false, or a function'],
  [() => field.number({ min: '1' }), '"min" of field.number() must be a number'],
  [() => field.integer({ min: 2, max: 1 }), 'has a min above its max'],
  [() => field.list({ default: 'a,b' }), 'must be a list of texts'],
  [() => field.list({ separator: '' }), 'must be text that is not empty'],
  [() => field.url({ protocols: 'https' }), 'must be a list of texts'],
  [() => field.enum('a', 'b'), 'field.enum() needs a list'],
  [() => field.enum([1, 2]), 'field.enum() needs a list'],
  [() => field.enum([]), 'field.enum() needs a list'],
  [() => field.schema({ type: 'string' }), 'needs a Standard Schema'],
  [() => field.schema(z.string(), { default: 'x' }), 'it takes secret, lenient, description'],
])('refuses the call %s', (call, message) => {
  expect(call).toThrow(TypeError)
  expect(call).toThrow(message)
})

it('infers types, so that a misspelt name does not compile', async () => {
  const tsc = join(projectRoot, 'node_modules/typescript/bin/tsc')
  expect(await runNode([tsc, '-p', join(projectRoot, 'fixtures/env-types')])).toMatchObject({
    status: 0,
    stdout: '',
  })
})
