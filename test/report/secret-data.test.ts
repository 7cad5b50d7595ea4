import { inspect } from 'node:util'
import Schema from 'schemastery'
import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { maskData, secretsInConfig } from '../../src/report/secrets/data.ts'
import { maskError } from '../../src/report/secrets/mask-error.ts'
import { Redactor } from '../../src/report/secrets/redactor.ts'

const mask = new Redactor(() => [{ values: ['hunter-22', 'hunter-33'] }]).masker()
const found = (config, schema?) => [...new Set(secretsInConfig(config, schema))]

describe('data', () => {
  it.each([
    [{ db: { password: 'abc', port: 1 } }, { db: { password: '***', port: 1 } }],
    [{ secrets: { db: ['abc', 1234, true, ''] } }, { secrets: { db: ['***', '***', true, ''] } }],
    [{ tokens: { ada: 'abc' } }, { tokens: { ada: '***' } }],
    [{ auth: { user: 'ada', pass: 'abc' } }, { auth: { user: 'ada', pass: '***' } }],
    [
      ['--token', 'abc', '--token', '--level', '--token=a', 'file'],
      ['--token', '***', '--token', '--level', '--token=a', 'file'],
    ],
    [{ secrets: { 'db:abc': null, spare: null } }, { secrets: { 'db:***': null, spare: null } }],
    [
      { 'hunter-22': 'first', 'hunter-33': 'second' },
      { '***': 'first', '*** (2)': 'second' },
    ],
    [JSON.parse('{"__proto__":{"token":"abc"}}'), JSON.parse('{"__proto__":{"token":"***"}}')],
  ])('%j is masked as %j', (data, masked) => expect(maskData(data, mask)).toEqual(masked))

  it('gives the secrets under keys and inside texts', () => {
    const config = { token: 1234, urls: ['pg://me:pw1@db'], more: { 'pass:pw2': null }, a: 'b' }
    expect(found(config)).toEqual(['1234', 'pw1', 'pw2'])
  })

  it('finds a secret in a list that is also used under an ordinary key, and ends in a cycle', () => {
    const shared = ['abc']
    const config = { open: shared, apiKeys: shared, self: {} }
    config.self = config
    expect(found(config)).toEqual(['abc'])
  })

  it('calls no getter and no trap of a proxy', () => {
    const calls = []
    const traps = new Proxy({}, { get: (_, trap) => void calls.push(trap) })
    const config = {
      get token() {
        return calls.push('getter')
      },
      client: new Proxy({ token: 'abc' }, traps),
      password: 'def',
    }
    expect(found(config)).toEqual(['def'])
    expect(calls).toEqual([])
  })
})

describe("a plugin's schema", () => {
  const config = { a: 'one', b: ['two'], c: { x: 'three' }, d: ['open', 'four'], e: 'open' }

  it("marks a secret with schemastery's role", () => {
    const secret = Schema.string().role('secret')
    const schema = Schema.intersect([
      Schema.object({ a: Schema.union([Schema.number(), secret]), b: Schema.array(secret) }),
      Schema.object({
        c: Schema.transform(Schema.dict(secret), (value) => value),
        d: Schema.tuple([Schema.string(), secret]),
        e: Schema.string(),
      }),
    ])
    expect(found(config, schema)).toEqual(['one', 'two', 'three', 'four'])
  })

  it('marks a secret with writeOnly or the format password', () => {
    const secret = z.string().meta({ format: 'password' })
    const schema = z.object({
      a: z.string().meta({ writeOnly: true }).nullable().optional(),
      b: z.array(secret),
      c: z.record(z.string(), secret),
      d: z.tuple([z.string(), secret]),
      e: z.string(),
      when: z.date().optional(),
      get inner() {
        return schema.optional()
      },
    })
    const nested = { ...config, inner: { a: 'five' } }
    expect(found(nested, schema)).toEqual(['one', 'two', 'three', 'four', 'five'])
  })

  it('leaves it to the names where it gives no JSON Schema', () => {
    const input = () => {
      throw new Error('not supported')
    }
    const schema = { '~standard': { jsonSchema: { input } } }
    expect(found({ a: 'one', token: 'two' }, schema)).toEqual(['two'])
  })
})

describe('a logged error', () => {
  class Request {
    header = 'sent hunter-22'
  }
  class HttpError extends Error {
    #status = 401
    get status() {
      return this.#status
    }
  }

  it('stays itself if it holds no secret', () => {
    const error = Object.assign(new HttpError('refused'), { key: 'name' })
    expect(maskError(error, mask)).toBe(error)
  })

  it('keeps its class, its code and its other fields', () => {
    const when = new Date()
    const error = new HttpError('refused hunter-22', { cause: new TypeError('bad hunter-22') })
    Object.assign(error, { code: 'E_LOGIN', when, self: error, request: new Request() })
    Object.assign(error, { password: 'abc', options: { token: 'def', port: 1 } })
    const masked = maskError(error, mask)

    expect(masked).toBeInstanceOf(HttpError)
    expect(masked.cause).toBeInstanceOf(TypeError)
    expect(masked).toMatchObject({ message: 'refused ***', code: 'E_LOGIN', status: 401, when })
    expect(masked).toMatchObject({ password: '***', options: { token: '***', port: 1 } })
    expect(masked.self).toBe(masked)
    expect(Object.keys(masked)).toEqual(Object.keys(error))
    expect(inspect(masked, { showHidden: true, depth: 9 })).not.toContain('hunter')
    expect(error.message).toBe('refused hunter-22')
  })

  it('keeps the name and the code of a DOMException', () => {
    const masked = maskError(new DOMException('gave up on hunter-22', 'AbortError'), mask)
    expect(masked).toMatchObject({ name: 'AbortError', code: 20, message: 'gave up on ***' })
  })

  it('loses a field that cannot be printed', () => {
    class Broken {
      [inspect.custom]() {
        throw new Error('hunter-22')
      }
    }
    const masked = maskError(Object.assign(new Error('refused'), { part: new Broken() }), mask)
    expect(masked).toMatchObject({ message: 'refused', part: 'a value that cannot be printed' })
  })
})

it('follows a reference in a schema', () => {
  const pin = z.string().meta({ id: 'pin', writeOnly: true })
  expect(found({ door: '1234-5678' }, z.object({ door: pin }))).toEqual(['1234-5678'])
})

it('leaves an empty item of a secret list as it is', () => {
  expect(mask('{"password": ["Qv7nR2xL9d", ""]}')).toBe('{"password": ["***", ""]}')
})
