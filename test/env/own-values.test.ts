// The values that we put into the environment ourselves.
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { secretsOf } from '../../src/env/gather.ts'
import { defineEnv, field } from '../../src/env/index.ts'
import { loadEnv } from '../../src/load-env.ts'
import { Redactor } from '../../src/report/secrets/redactor.ts'
import { bootApp, project } from '../support/app.ts'
import { install } from '../support/scratch.ts'
import { gatherIn } from './support.ts'

const declaring = (variables) => ({ declarations: defineEnv({ variables }) })

describe('a default of false', () => {
  it.each([
    [field.flag({ default: false }), ''],
    [field.flag({ default: false }), 'A=" "'],
    [field.flag({ default: () => false }), ''],
    [field.flag({ default: false, lenient: true }), 'A=perhaps'],
    [z.stringbool().default(false), ''],
  ])('sets no variable, and is still typed %#', (A, text) => {
    const { env } = gatherIn({ '.env': text }, declaring({ A }))
    expect(env.values).not.toHaveProperty('A')
    expect(env.declared).toMatchObject({ values: { A: false }, summary: { defaulted: ['A'] } })
  })

  it('is unset to a reference, which is no fault', () => {
    const files = { '.env': 'B=${A}\nC=${A:+--verbose}' }
    const { env, lines } = gatherIn(files, declaring({ A: field.flag({ default: false }) }))
    expect({ ...env.values, lines }).toMatchObject({ B: '', C: '', lines: [] })
  })

  it('leaves what was given as it is', () => {
    const { env } = gatherIn({ '.env': 'A=off' }, declaring({ A: field.flag({ default: false }) }))
    expect([env.values.A, env.declared.values.A]).toEqual(['off', false])
  })
})

describe('a path', () => {
  it.each([
    [{ default: '~/data' }, '', 'home/data'],
    [{ default: () => 'data' }, '', 'app/data'],
    [{}, 'A=../data', 'data'],
  ])("is absolute, from the app's own folders %#", (options, text, path) => {
    const { env, dir } = gatherIn(
      { '.env': `${text}\nB=\${A}` },
      { ...declaring({ A: field.path(options) }), cwd: 'app' },
    )
    const { A, B } = env.values
    expect([A, B, env.declared.values.A]).toEqual(Array(3).fill(join(dir, path)))
  })

  it('takes its home from what parse is given', () => {
    const { parse } = defineEnv({ variables: { A: field.path() } })
    expect(parse({ HOME: '/home/ada', A: '~/x' }).values.A).toBe('/home/ada/x')
    expect(parse({ A: '~bob/x' }).problems).toMatchObject([{ code: 'env-invalid' }])
  })
})

it('lets a declaration say either way what is secret, and else the name', () => {
  const optional = true
  const variables = {
    SEED: field.text({ secret: true, optional }),
    SHOP_TOKEN: field.text({ optional }),
    PAGE_TOKEN: field.text({ secret: false, optional }),
    NAME: field.text({ optional }),
  }
  const { env } = gatherIn({ '.env': 'OTHER_TOKEN=x' }, declaring(variables))
  expect(secretsOf(env)).toMatchObject({
    names: ['SEED', 'SHOP_TOKEN', 'OTHER_TOKEN'],
    publicNames: ['PAGE_TOKEN', 'NAME'],
  })
})

describe('with @cordisjs/plugin-env', () => {
  const FILES = {
    'cordis.yml': "- name: '@cordisjs/plugin-env'",
    '.env': 'A=general',
    '.env.development': 'A=development',
    '.env.production': 'A=production',
    '.env.eu': 'A=eu',
  }

  it.each([
    [{}, 'development'],
    [{ launch: { NODE_ENV: 'production' } }, 'production'],
    [{ launch: { NODE_ENV: 'test' } }, 'general'],
    [{ launch: { NODE_ENV: 'production' }, mode: 'eu' }, 'eu'],
    [{ launch: { NODE_ENV: 'production' }, mode: 'prod' }, 'production'],
  ])('NODE_ENV chooses files too: %j', (options, A) => {
    const { env, lines } = gatherIn(FILES, options)
    expect({ A: env.values.A, lines }).toEqual({ A, lines: [] })
  })

  it('$NAME is a reference', () => {
    const files = { 'cordis.yml': FILES['cordis.yml'], '.env': 'HOST=db\nA=pg://$HOST/\\$X' }
    expect(gatherIn(files).env).toMatchObject({ values: { A: 'pg://db/$X' }, problems: [] })
  })

  it.each([
    '[]',
    "# - name: '@cordisjs/plugin-env'\n[]",
    `${FILES['cordis.yml']}\n  disabled: true`,
  ])('not mounted, NODE_ENV chooses nothing: %j', (config) => {
    expect(gatherIn({ ...FILES, 'cordis.yml': config }).env.values.A).toBe('general')
  })
})

it("takes back what the one-file form loaded, so that plugin-env's own order holds", async () => {
  const dir = install(
    project({
      'cordis.yml': "- name: '@cordisjs/plugin-env'",
      '.env': 'OWN_A=general',
      '.env.eu': 'OWN_A=eu',
    }),
    '@cordisjs/plugin-env',
  )
  vi.stubEnv('NODE_ENV', 'eu')
  vi.stubEnv('OWN_A', undefined)
  loadEnv('shop', dir)
  await bootApp(dir)
  expect(process.env.OWN_A).toBe('eu')
})

it('stops for a fault in a variable that only `!!js` reads', () => {
  const files = {
    'cordis.yml': '- { name: ./a.mjs, config: !!js process.env.A }',
    '.env': 'A=a#1\nB=b#1',
  }
  const { problems } = gatherIn(files, { usedVariables: [] }).env
  expect(problems.filter(({ severity }) => severity === 'error')).toMatchObject([
    { position: { line: 1 } },
  ])
})

it('finds no misnamed mode beside a config whose folder is gone', () => {
  expect(gatherIn({}, { mode: 'prod', config: '/no/such/cordis.yml' }).lines).toEqual([])
})

it.each([
  ['S_LIST=["a","b"]', 'no quotes or brackets'],
  ['S_LIST="a","b"', 'no quotes or brackets'],
  ['s_list=a', 'did you mean "S_LIST"'],
  ['S_LIST=a \\\n  b', 'joins no lines'],
])('stops for %j', (line, text) => {
  const declarations = defineEnv({
    prefix: 'S_',
    variables: { S_LIST: field.list({ default: [] }) },
  })
  const { problems } = gatherIn({ '.env': line }, { declarations }).env
  expect(problems[0]).toMatchObject({ severity: 'error', hint: expect.any(String) })
  expect(problems[0].message + problems[0].hint).toContain(text)
})

it('masks a secret as its type or its list spells it', () => {
  const { env } = gatherIn(
    { '.env': 'PIN=00482913\nAPI_TOKENS=tokaaa1111,tokbbb2222' },
    declaring({ PIN: field.integer({ secret: true }) }),
  )
  expect(new Redactor(() => [secretsOf(env)]).mask('482913 tokbbb2222')).toBe('*** ***')
})
