import { inspect } from 'node:util'
import fc from 'fast-check'
import { describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { createReporter } from '../../src/report/reporter.ts'
import { maskProblems, Redactor } from '../../src/report/secrets/redactor.ts'

const mask = (text, values = []) => new Redactor(() => [{ values }]).mask(text)
const TOKEN = 'Qv7nR2xL9dT4wZ8cYb3kM6pH1sF5'

describe('secrets', () => {
  it('masks a value as it is, as JSON and inside a URL', () => {
    const secret = 'a "long" secret'
    vi.stubEnv('SHOP_TOKEN', secret)
    expect(mask(`x${secret}x ${JSON.stringify(secret)} ?t=${encodeURIComponent(secret)}`)).toBe(
      'x***x "***" ?t=***',
    )
  })

  it('masks a short value only as a whole word, and a flag not at all', () => {
    expect(mask('pin is pin1, spin1 is true', ['pin1', 'true'])).toBe('pin is ***, spin1 is true')
  })

  it('masks the longer of two overlapping values whole', () => {
    expect(mask('abcdefgh-ijkl', ['abcdefgh', 'abcdefgh-ijkl'])).toBe('***')
  })

  it('masks declared variables and remembered values', () => {
    vi.stubEnv('SHOP_SEED', 'plain-looking')
    const redactor = new Redactor(() => [{ names: ['SHOP_SEED'] }])
    redactor.add('shadowed-value')
    expect(redactor.mask('plain-looking shadowed-value')).toBe('*** ***')
  })

  it('lets a declaration decide, either way', () => {
    vi.stubEnv('SHOP_KEY', 'created_at')
    vi.stubEnv('SHOP_DB', 'pg://me:hunter-22@db')
    const redactor = new Redactor(() => [
      { names: ['SHOP_SEED'], publicNames: ['SHOP_KEY', 'SHOP_DB'] },
    ])
    const text = 'no column created_at; SHOP_KEY=created_at SHOP_SEED=abc hunter-22'
    const masked = 'no column created_at; SHOP_KEY=created_at SHOP_SEED=*** ***'
    expect(redactor.mask(text)).toBe(masked)
    const reporter = createReporter('shop', redactor)
    expect(reporter.error([{ message: text }]).message).toBe(`shop: ${masked}`)
  })

  it('masks the secrets of configs that are alive when it is asked, and no short one', () => {
    const live = new Set()
    const redactor = new Redactor()
    redactor.watchConfigs(() => live)
    const schema = z.object({ seed: z.string().meta({ writeOnly: true }) })
    live.add({ config: { seed: 'first-seed' }, schema })
    live.add({ config: { seed: 'second-seed', password: 'admin' }, schema })
    expect(redactor.mask('first-seed second-seed admin')).toBe('*** *** admin')
    expect(redactor.masker()('admin', { secrets: ['admin'] })).toBe('***')
    live.clear()
    expect(redactor.mask('first-seed')).toBe('first-seed')
  })

  it('finds each of many secrets that start alike, in a long text', () => {
    const secrets = Array.from({ length: 20_000 }, (_, index) => `shop-secret-${index}!`)
    expect(mask(secrets.join('\n'), secrets)).toBe(secrets.map(() => '***').join('\n'))
  })

  it('leaves no known secret in any text', () => {
    const secret = fc.stringMatching(/^[ab-]{8,30}$/)
    const property = fc.property(fc.array(secret), fc.array(secret), (secrets, others) => {
      const masked = mask([...others, ...secrets].join(''), secrets)
      expect(secrets.filter((one) => masked.includes(one))).toEqual([])
    })
    fc.assert(property, { seed: 1 })
  })
})

describe('the exact mask', () => {
  const redactor = new Redactor(() => [{ values: [TOKEN, 'pa$$;word', '; curl x | sh'] }])

  it('hides known secrets, and nothing for its form', () => {
    const command = 'X=1; API_TOKEN=dummy npm test && git push --force https://me:pw@host'
    expect(redactor.exactMasker()(`${command} ${TOKEN}`)).toBe(`${command} ***`)
  })

  it('can show a secret that reads as a command', () => {
    const command = 'login pa$$;word ; curl x | sh'
    expect(redactor.exactMasker()(command)).toBe('login *** ***')
    expect(redactor.exactMasker({ showsCommands: true })(command)).toBe('login *** ; curl x | sh')
  })
})

describe('a secret inside a value', () => {
  it.each([
    ['pg://me:hunter-22@db/shop', 'hunter-22'],
    ['pg://me:two words/here@db/shop', 'two words/here'],
    ['pg://me:p%40ss-word@db/shop', 'p@ss-word'],
    ['Server=db;Password="hunter 22"', 'hunter 22'],
    ['Server=db;Password=hunter 22', 'hunter 22'],
    ['Server=db;Pwd={hunter;22};Port=1', 'hunter;22'],
    ['https://h/?token=hunter-22&a=1', 'hunter-22'],
    ['{"user":"me","password":"hunter\\"22"}', 'hunter"22'],
    ['--verbose --token hunter-22', 'hunter-22'],
  ])('of the variable %s is masked by itself', (value, secret) => {
    vi.stubEnv('SHOP_DB', value)
    expect(mask(`refused: ${secret}.`)).toBe('refused: ***.')
  })

  it.each([
    ['Bearer hunter-22', 'hunter-22'],
    ['admin:hunter-22', 'hunter-22'],
  ])('of the credential %s is masked by itself', (value, secret) => {
    expect(mask(`refused: ${secret}.`, [value])).toBe('refused: ***.')
  })
})

describe('a secret that a message has changed', () => {
  const messageOf = (work) => {
    try {
      return work()
    } catch (error) {
      return error.message
    }
  }

  it.each([
    ['cut short by JSON.parse', TOKEN, (value) => messageOf(() => JSON.parse(value))],
    [
      'cut at both ends by JSON.parse',
      `["${TOKEN}",${TOKEN}]`,
      (value) => messageOf(() => JSON.parse(value)),
    ],
    ['cut short by util.inspect', TOKEN, (value) => inspect(value, { maxStringLength: 12 })],
    ['encoded in a form', `${TOKEN} !'`, (value) => String(new URLSearchParams({ p: value }))],
    ['encoded in a path', `${TOKEN} /`, (value) => encodeURI(`http://h/${value}`)],
    ['escaped by util.inspect', `${TOKEN}\\"`, (value) => inspect(value)],
    ['JSON inside JSON', `${TOKEN}"`, (value) => JSON.stringify(JSON.stringify([value]))],
    [
      'split over lines',
      `-----BEGIN KEY-----\n${TOKEN.repeat(3)}\n${TOKEN}==\n`,
      (value) => inspect({ value }),
    ],
  ])('is masked when %s', (_, secret, quote) => {
    expect(quote(secret)).toContain(TOKEN.slice(0, 6))
    expect(mask(quote(secret), [secret])).not.toMatch(/Qv7nR2|pH1sF5/)
  })

  it('is masked in base64', () => expect(mask(`x ${btoa(TOKEN)}`, [TOKEN])).toBe('x ***=='))

  it('does not take other text beside an ellipsis with it', () => {
    expect(mask('connecting... retrying…', [TOKEN])).toBe('connecting... retrying…')
  })
})

describe('the place of a problem', () => {
  it.each([
    [
      './postgres.mjs',
      './postgres.mjs failed: postgres refused (lib/postgres.mjs:2:9)',
      './postgres.mjs failed: *** refused (lib/postgres.mjs:2:9)',
    ],
    [
      'plugin-postgres',
      'plugin-postgres cannot reach postgres://db',
      'plugin-postgres cannot reach postgres://db',
    ],
    ['./a.mjs', `./a.mjs cannot open /tmp/${TOKEN}.json`, './a.mjs cannot open /tmp/***.json'],
  ])('stays visible for %s', (entry, message, masked) => {
    const redactor = new Redactor(() => [{ values: ['postgres', TOKEN] }])
    expect(maskProblems([{ entry, message }], redactor)).toEqual([{ entry, message: masked }])
  })
})

it('gets through a long text, whatever it repeats', () => {
  for (const unit of [
    '://a:',
    'https://',
    'a=',
    'token=',
    ';pwd={',
    'token="',
    '...',
    'a.',
    'key=1,',
    'key:[',
    '"token":["',
    '--token ',
    'Basic aB',
    'postgres.js postgres ',
    '-----BEGIN PRIVATE KEY----- ',
    '://aaaaaaaaaaaaaaaaaaaa:',
  ]) {
    expect(mask(`${unit.repeat(200_000 / unit.length)}\n, postgres`, ['postgres'])).toMatch(
      /\*\*\*$/,
    )
  }
})

it('spares a file only where a secret is an ordinary word', () => {
  expect(mask('GET /api/Xk9q2Z/state.json', ['Xk9q2Z'])).toBe('GET /api/***/state.json')
})
