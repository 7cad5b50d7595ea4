import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { defineEnv, field } from '../../src/env/index.ts'
import { secretsOf } from '../../src/env/loaded.ts'
import { Redactor } from '../../src/report/secrets/redactor.ts'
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

it('judges no name until a secret must be masked', () => {
  const A = {
    ...field.text(),
    get secret() {
      return expect.unreachable()
    },
  }
  expect(gatherIn({ '.env': 'A=1' }, declaring({ A })).env.problems).toEqual([])
})

it('masks a secret as its type or its list spells it', () => {
  const { env } = gatherIn(
    { '.env': 'PIN=00482913\nAPI_TOKENS=tokaaa1111,tokbbb2222' },
    declaring({ PIN: field.integer({ secret: true }) }),
  )
  expect(new Redactor(() => [secretsOf(env)]).mask('482913 tokbbb2222')).toBe('*** ***')
})
