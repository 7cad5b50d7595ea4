import { inspect } from 'node:util'
import { describe, expect, it, vi } from 'vitest'
import { maskProblems, Redactor } from '../../src/report/redactor.ts'
import { isSecretName } from '../../src/report/secrets.ts'

const mask = (text, values = []) => new Redactor(() => [{ values }]).mask(text)
const TOKEN = 'Qv7nR2xL9dT4wZ8cYb3kM6pH1sF5'

describe('secrets', () => {
  it.each([
    'SHOP_API_KEY',
    'apiKey',
    'api-key',
    'APIKEY',
    'token',
    'PGPASSWORD',
    'DB_PASS',
    'MYSQL_PWD',
    'JWT_SECRET_V2',
    'apiKeys',
    'pwd',
    'DBPASS',
    'GH_PAT',
    'BASIC_AUTH',
    'SENTRY_DSN',
    'SLACK_WEBHOOK_URL',
  ])('treats %s as a secret name', (name) => {
    expect(isSecretName(name)).toBe(true)
  })

  it.each([
    'PWD',
    'OLDPWD',
    'MAX_TOKENS',
    'KEYBOARD',
    'MONKEY',
    'BYPASS',
    'COMPASS',
    'PATH',
    'AUTH_URL',
    'AUTHOR',
    'SECRETARY',
    'TLS_KEY_FILE',
  ])('does not treat %s as a secret name', (name) => {
    expect(isSecretName(name)).toBe(false)
  })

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

  it('masks the password in a URL', () => {
    expect(mask('pg://db/x?user=ada&password=fake#top')).toBe('pg://db/x?user=ada&password=***#top')
    expect(mask('pg://me@corp:pw@h pg://u:pa/ss@h/db http://[::1]:80/a@b')).toBe(
      'pg://me@corp:***@h pg://u:***@h/db http://[::1]:80/a@b',
    )
    expect(mask('pg://ada:p@ss@db:5432/x redis://:pw@h http://h:80/a@b')).toBe(
      'pg://ada:***@db:5432/x redis://:***@h http://h:80/a@b',
    )
  })
})

describe('text that is secret by its form', () => {
  it.each([
    [`https://${TOKEN}@git.test/a.git`, 'https://***@git.test/a.git'],
    [`ssh://${TOKEN}:x-oauth@git.test`, 'ssh://***:***@git.test'],
    ['Server=db;Password=two words;Port=1', 'Server=db;Password=***;Port=1'],
    ['Password=first;Server=db', 'Password=***;Server=db'],
    ['UID=me; PWD={a;b}; Port=1', 'UID=me; PWD=***; Port=1'],
    ['host=db password="a token=b" port=1', 'host=db password=*** port=1'],
    ['https://h/?key=abc&sig=def&page=2', 'https://h/?key=***&sig=***&page=2'],
    ['deploy --api-key=abc --level=2', 'deploy --api-key=*** --level=2'],
    ['it failed; token=abc was refused', 'it failed; token=*** was refused'],
  ])('%s is masked', (text, masked) => expect(mask(text)).toBe(masked))

  it.each([
    'ssh://git@host/a',
    'https://ada@host/',
    'PWD=/srv',
    '<li key={id}>',
    'if (token===null)',
    '--token= --level=2',
  ])('%s is left alone', (text) => expect(mask(text)).toBe(text))
})

describe('a secret inside a value', () => {
  it.each([
    ['pg://me:hunter-22@db/shop', 'hunter-22'],
    ['pg://me:two words/here@db/shop', 'two words/here'],
    ['pg://me:p%40ss-word@db/shop', 'p@ss-word'],
    ['Server=db;Password="hunter 22"', 'hunter 22'],
    ['https://h/?token=hunter-22&a=1', 'hunter-22'],
  ])('of the variable %s is masked by itself', (value, secret) => {
    vi.stubEnv('SHOP_DB', value)
    expect(mask(`refused: ${secret}.`)).toBe('refused: ***.')
  })

  it('of a config is masked by itself', () => {
    const redactor = new Redactor()
    redactor.addConfig({ urls: ['pg://me:hunter-22@db/shop'] })
    expect(redactor.mask('refused: hunter-22')).toBe('refused: ***')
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
    [
      'split over lines',
      `-----BEGIN KEY-----\n${TOKEN.repeat(3)}\n${TOKEN}==\n`,
      (value) => inspect({ value }),
    ],
  ])('is masked when %s', (_, secret, quote) => {
    expect(quote(secret)).toContain(TOKEN.slice(0, 6))
    expect(mask(quote(secret), [secret])).not.toMatch(/Qv7nR2|pH1sF5/)
  })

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
    '://aaaaaaaaaaaaaaaaaaaa:',
  ]) {
    expect(mask(`${unit.repeat(200_000 / unit.length)} postgres`, ['postgres'])).toMatch(/\*\*\*$/)
  }
})

it.each([
  'f(primary_key=True, null=False)',
  'def f(signature=None): return 1',
  'use pass=2',
  'https://MyOrg@dev.azure.com',
  'a=1; partition_key=id is not a column',
])('leaves the ordinary text %s alone', (text) => {
  expect(mask(text)).toBe(text)
})

it.each([
  ['f(token=abc123, n=1)', [], 'f(token=***, n=1)'],
  ['a=1;Password=my pw (db.mjs:1:36)', [], 'a=1;Password=*** (db.mjs:1:36)'],
  ['me:hunter2@tcp(db:3306)/shop', [], 'me:***@tcp(db:3306)/shop'],
  ['jdbc:oracle:thin:me/hunter2@db:1521:x', [], 'jdbc:oracle:thin:me/***@db:1521:x'],
  ['Bearer authentication, as Bearer abc123def', [], 'Bearer authentication, as Bearer ***'],
  ['GET /api/Xk9q2Z/state.json', ['Xk9q2Z'], 'GET /api/***/state.json'],
])('masks no more and no less than the secret in %s', (text, values, masked) => {
  expect(mask(text, values)).toBe(masked)
})

it('takes an AUTH variable for a secret unless it is one plain word', () => {
  vi.stubEnv('PROXY_AUTH', 'basic')
  vi.stubEnv('BASIC_AUTH', 'me:hunter2')
  expect(mask('basic me:hunter2')).toBe('basic ***')
})
