import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { readOutline } from '../../src/config/outline.ts'
import { formatProblem } from '../../src/report/line.ts'
import { bootApp, project } from '../support/app.ts'
import { runCli } from '../support/cli.ts'
import { scratch } from '../support/scratch.ts'

const SECRET = 'Qv7nR2xL9dT4wZ8c'
const BIG = '1234567890123456789'
const entry = (rest) => `- id: a\n  name: ./a.mjs\n  ${rest}\n`

/** The problems of a config. A patch is the text of `p.yml`, or an object from code. */
function linesOf(config, ...patches) {
  const text = patches.find((patch) => typeof patch === 'string') ?? ''
  const dir = project({ 'cordis.yml': config, 'p.yml': text, 'base.yml': entry('') })
  const { problems } = readOutline({
    config: join(dir, 'cordis.yml'),
    patches: patches.map((patch) => (patch === text ? 'p.yml' : patch)),
    variables: { SHOP_URL: 'x' },
  })
  return problems.map((problem) => formatProblem('', problem).slice(2))
}
const aWarning = (text) => [expect.stringMatching(new RegExp(`: warning: .*${text}`))]
const anError = (text) => [expect.stringMatching(new RegExp(`^(?!.*warning).*${text}`))]

describe('a colon with no space after it', () => {
  const IN_CONFIG = [
    `config: { token:${SECRET} }`,
    `config: {\n    token:${SECRET} # mine\n    }`,
    `config: { url:postgres://me:${SECRET}@db }`,
    `config:\n    token:${SECRET}`,
    `config: # mine\r\n\r\n    # its pin\r\n    pin:${SECRET}\r\n    host:db`,
    `config:\n    port:81\n    password:two ${SECRET}\n    host:db`,
    `config:\n    db:\n      url:postgres://${SECRET}`,
  ]

  it.each([...IN_CONFIG, `merge: { tls: { password:${SECRET}, on: true } }`])(
    'is reported with no value in %j',
    (rest) => {
      const lines = linesOf(entry(''), entry(rest))
      // Below a key it may be meant as text, as `redis:7` is.
      const aLine = rest.includes('{') ? anError : aWarning
      expect(lines).toEqual(aLine('no space after the colon'))
      expect(lines[0]).toMatch(/^p.yml:\d+:\d+: /)
      expect(lines[0]).not.toContain(SECRET)
    },
  )

  it.each([
    ...IN_CONFIG.slice(0, 4).map(entry),
    entry(`config:\n    - token:${SECRET}`),
    entry(`config: { token: { pin:${SECRET} } }`),
    entry(`config:{ token: ${SECRET} }`),
    entry(`token: ${SECRET}`),
    `- { name: ./a.mjs, token:${SECRET} }`,
    `- { name: ./a.mjs, config: null, token:${SECRET} }`,
  ])('does not let the config command show the secret in %j', async (config) => {
    project({ 'cordis.yml': config })
    vi.stubEnv('CORDIS_STATE_DIR', scratch())
    const { stdout, stderr } = await runCli('config')
    expect(stdout + stderr).toContain('./a.mjs')
    expect(stdout + stderr).not.toContain(SECRET)
  })

  it("does not let a plugin's error show the secret in an item of a list", async () => {
    const { lines } = await bootApp({
      'cordis.yml': entry(`config:\n    - token:${SECRET}`),
      'a.mjs': 'export function apply(_, config) { throw new Error(JSON.stringify(config)) }',
    })
    expect(lines).toEqual([expect.stringMatching(/failed to start: .*token:\*\*\*/)])
  })

  it.each([
    ['- { name: ./a.mjs, disabled:true }', 'has no space after "disabled:"'],
    ['- { name:./a.mjs }', 'has no space after "name:"'],
    [entry('config:{ port: 81 }'), 'has no space after "config:"'],
    [entry('config:\n    host:db\n    port: 81'), 'add a space after the colon on line 4'],
    [entry('config:\n    port: 81\n    host:db'), 'add a space after the colon on line 5'],
    ['- name:./a.mjs\n  id: a', 'add a space after the colon on line 1'],
  ])('is named in %j', (config, text) => expect(linesOf(config)).toEqual(anError(text)))

  it.each([
    'config:\n    image: redis:7',
    'config:\n    image:\n      "redis:7"',
    'config:\n    image:\n      !!str redis:7',
    'config:\n    images:\n      - redis:7',
    'config:\n    script: |-\n      port:81',
    'config:\n    script:\n      >-\n      port:81',
    'config:\n    cache: "redis:6379"\n    script: |\n      upstream:\n        redis:6379',
    'config:\n    url:\n      https://example.com',
    'config:\n    role:\n      arn:aws:iam::1:role/a',
    'config: { "user:write" }',
    'config: { user:read: null, user:write: }',
  ])('is taken as meant in %j', (rest) => expect(linesOf(entry(rest))).toEqual([]))

  it('is taken as meant in a patch from code', () => {
    const patch = { id: 'a', config: { image: 'redis:7', 'a:b': null }, merge: { 'c:d': null } }
    expect(linesOf(entry(''), patch)).toEqual([])
  })
})

it.each([`url: !!js process.env.A ? "${SECRET}" : "b"`, `url: {{ ${SECRET} }}`])(
  'refuses %s, which YAML reads as a map',
  (setting) => {
    const lines = linesOf(entry(`config:\n    ${setting}`))
    expect(lines).toEqual(anError('reads as a map \\(at config.url\\)'))
    expect(lines[0]).not.toContain(SECRET)
  },
)

describe('an integer that would be rounded', () => {
  it.each([
    [`config:\n    ids: [1, ${BIG}]`, '4:14', 'config.ids.1'],
    ['config: -1000000000000000001', '3:11', 'config'],
    // A number holds this one, but prints it as ...800.
    ['config: 1234567890123456768', '3:11', 'config'],
    ['config: 4821e37', '3:11', 'config'],
    ['config: 12345e12', '3:11', 'config'],
    ['config: 0x20000000000001', '3:11', 'config'],
    [`config: !!int ${BIG}`, '3:11', 'config'],
    [`config: { roles: { ${BIG}: admin } }`, '3:43', 'config.roles'],
    [`$id: &id ${BIG} # mine\n  config: { a: *id }`, '4:16', 'config.a'],
    [`$base: &base { a: ${BIG} }\n  config: { <<: [{ b: 1 }, *base] }`, '3:21', 'config.a'],
    [`config: [a: ${BIG}]`, '3:15', 'config.0.a'],
    [`intercept: { db: { shard: ${BIG} } }`, '3:29', 'intercept.db.shard'],
  ])('is an error in %j', (rest, place, path) => {
    expect(linesOf(entry(rest))).toEqual([
      `cordis.yml:${place}: ./a.mjs has an integer that is too large for a number, and would be rounded (at ${path}); put quotes around it`,
    ])
  })

  it.each([
    '1e18',
    '1e100',
    '1000000000000000000000',
    '6.02e23',
    '.inf',
    '.nan',
    '9007199254740992',
    '0x20000000000000',
    `"${BIG}"`,
    `{ "${BIG}": 1 }`,
  ])('is not %s', (value) => expect(linesOf(entry(`config: ${value}`))).toEqual([]))

  it('is placed in the patch that gave it', () => {
    const patches = `- { id: a, merge: { n: 1 } }\n- { id: a, merge: { n: ${BIG} } }`
    expect(linesOf(entry('config: { m: 1 }'), patches)).toEqual(anError('p.yml:2:24: '))
    const include = `- name: cordis:include
  config: { path: base.yml, patches: [{ id: a, config: ${BIG} }] }`
    expect(linesOf(include)).toEqual(anError('cordis.yml:2:56: '))
  })

  it('does not count once a patch replaces it or switches it off, nor in code', () => {
    const config = entry(`config: { n: ${BIG} }`)
    expect(linesOf(config, { id: 'a', merge: { n: 2 ** 60 } })).toEqual([])
    expect(linesOf(config, { id: 'a', disabled: true })).toEqual([])
  })

  it('stops the start before any plugin runs', async () => {
    const started = []
    const config = `- name: cordis:first\n- { name: cordis:group, config: [{ name: a, config: ${BIG} }] }`
    const { codes } = await bootApp(
      { 'cordis.yml': config },
      { builtins: { first: () => void started.push('first') } },
    )
    expect(codes).toEqual(['config-integer-rounded'])
    expect(started).toEqual([])
  })

  it('gets five lines, however many there are', () => {
    const lines = linesOf(entry(`config:\n${`    - ${BIG}\n`.repeat(1000)}`))
    expect(lines).toHaveLength(5)
    expect(lines[4]).toMatch(/^cordis.yml:8:7: .*\(and 995 more of this kind\)/)
  })
})

it.each([
  '01234',
  '-007',
  '0755',
  '00',
  '01.5',
  '0e1234',
  '[1, 09]',
  '{"a":01}',
  '{ 01067: Dresden }',
])('refuses %s, which would lose its zero', (value) =>
  expect(linesOf(entry(`config: ${value}`))).toEqual(anError('leading zero')),
)

it('takes the numbers beside a leading zero as meant', () => {
  expect(linesOf(entry('config: ["01234", 0, 0.05, 1.05, 0x0F, 0o755, 1e03, 2024-01-05]'))).toEqual(
    [],
  )
})

describe('an empty key in a patch', () => {
  it.each([
    ['merge:\n    db:\n      # host: prod\n    port: 1', '3:5', 'merge.db'],
    ['merge: { db: { host: } }', '2:18', 'merge.db.host'],
    ['merge: { db }', '2:12', 'merge.db'],
    ['config:\n    # port: 1', '2:3', 'config'],
  ])('is an error in %j', (rest, place, path) => {
    expect(linesOf(entry(''), `- id: a\n  ${rest}`)).toEqual([
      `p.yml:${place}: this patch leaves "${path}" empty, which would delete all that it holds; write null to delete it, or remove the key`,
    ])
  })

  it.each([
    'merge: { db: null, cache: ~, user:read: null }',
    'merge:\n    db:\n      ~',
    'merge:\n    list:\n      - db:',
    'config: null',
  ])('is not in %j', (rest) => expect(linesOf(entry(''), `- id: a\n  ${rest}`)).toEqual([]))
})

describe('a setting outside "config"', () => {
  it('warns beside an empty one', () => {
    expect(linesOf(entry('config:\n  url: postgres://db'))).toEqual([
      'cordis.yml:1:3: warning: ./a.mjs has an empty "config", with "url" beside it; indent what belongs under "config:"',
    ])
  })

  it.each(['config: null, $a: x, label: x', 'url: x', 'config: null, url: x, disabled: true'])(
    'is not in { %s }',
    (keys) => expect(linesOf(`- { name: ./a.mjs, ${keys} }`)).toEqual([]),
  )

  it('is an error in a patch, unless the entry has that key', () => {
    const lines = linesOf(entry(''), `- { id: a, token:${SECRET} }`)
    expect(lines).toEqual(anError('p.yml:1:12: ./a.mjs gets the key "token" from a patch'))
    expect(linesOf(entry('collapse: true'), '- { id: a, collapse: false }')).toEqual([])
  })
})

it.each([
  ['${SHOP_URL}/api', 'SHOP_URL'],
  ['${user} ${SHOP_URL:-none}', 'SHOP_URL'],
  ['${{ env.UNSET }}/api', 'UNSET'],
  ['${SHOP_URL}${UNSET}', 'SHOP_URL'],
])('warns that %s is not expanded', (text, name) => {
  expect(linesOf(entry(`config: ${text}`))).toEqual([
    expect.stringMatching(
      new RegExp(`^cordis.yml:3:11: warning: .*write !!js process.env.${name}$`),
    ),
  ])
})

it.each(['${UNSET}', '"${UNSET}"', '${UNSET:-none}', '${{ env.UNSET }}', '${{env.UNSET}}'])(
  'refuses the whole value %s',
  (text) => expect(linesOf(entry(`config: ${text}`))).toEqual(anError('!!js process.env.UNSET$')),
)

it.each([
  ['confg: {}', 'did you mean "config"'],
  ['options: {}', 'did you mean "config"'],
  ['ID: x', 'did you mean "id"'],
  ['disables: [b]', 'did you mean "disabled"'],
  ['disable: false', 'did you mean "disabled"'],
])('only warns of %s', (rest, text) => {
  expect(linesOf(`- { name: a, ${rest} }`)).toEqual(aWarning(text))
})

it.each(['env.SHOP_URL', '${user}', '${{ user.name }}', '!!js "\'${SHOP_URL}\'"', 'encrypted:no'])(
  'has nothing to say of %s',
  (text) => expect(linesOf(entry(`config: ${text}`))).toEqual([]),
)

it('refuses a value that is still encrypted', () => {
  expect(linesOf(entry(`config: encrypted:BE${SECRET}${SECRET}`))).toEqual(
    anError('still encrypted'),
  )
})

it.each([
  ['- { name: cordis:a, config: { url: process.env.DB_URL } }', [], ['config-misread']],
  ['- { name: cordis:a, config: { url: "process.env.DB_URL" } }', [], []],
  ['- { name: cordis:a, config: { url: !!js process.env.DB_URL } }', [], []],
  ['- { name: cordis:a, config: { url: "${NEVER_SET}" } }', [], ['config-not-expanded']],
  ['- { name: cordis:a, id: a, disabled: true }', ['empty.yml'], ['patch-invalid']],
])('is not misled by %s under %j', async (config, patches, codes) => {
  const files = { 'cordis.yml': config, 'empty.yml': '- id: a\n  disabled:' }
  expect((await bootApp(files, { builtins: { a() {} }, patches, strict: true })).codes).toEqual(
    codes,
  )
})

it('tells how to take an entry out', async () => {
  const options = { builtins: { a() {} }, patches: [{ id: 'a', remove: true }] }
  const { lines } = await bootApp({ 'cordis.yml': '- { name: cordis:a, id: a }' }, options)
  expect(lines).toEqual([expect.stringContaining('write "disabled: true"')])
})
