// What was given and cannot be used stops the start, unless it can harm nothing.
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { defineEnv, field } from '../../src/env/index.ts'
import { unavailable } from '../../src/tools/inspect/snapshot.ts'
import { environmentTier, withoutDeclarations } from '../../src/tools/inspect/tiers/environment.ts'
import { codesOf, gatherIn } from './support.ts'

const declaring = (variables) => ({ declarations: defineEnv({ variables }) })
const errorsOf = ({ problems }) =>
  problems.filter(({ severity }) => severity === 'error').map(({ code }) => code)
const errorsIn = (files, options) => errorsOf(gatherIn(files, options).env)
const latin1 = (text) => Buffer.from(text, 'latin1')

describe('an invalid value', () => {
  const files = { '.env': 'A=ture' }

  it.each([
    field.flag({ default: false }),
    field.flag({ optional: true }),
    field.flag({ lenient: true }),
    z.stringbool().default(true),
  ])('stops the start, and has no typed value %#', (A) => {
    const { env } = gatherIn(files, declaring({ A }))
    expect(errorsOf(env)).toEqual(['env-invalid'])
    expect(env.declared.values).toEqual({})
  })

  it.each([
    [field.flag({ default: true, lenient: true }), 'true', 'so its default is used'],
    [field.flag({ optional: true, lenient: true }), undefined, 'so it is left unset'],
    [field.schema(z.stringbool().default(true), { lenient: true }), 'true', 'its default is used'],
  ])('of a lenient field only warns %#', (A, value, outcome) => {
    const { env, lines } = gatherIn(files, declaring({ A }))
    expect(env.values.A).toBe(value)
    expect(lines).toEqual([expect.stringMatching(`warning: A .*${outcome}`)])
  })

  it('does not count where a higher layer replaces it', () => {
    const options = { ...declaring({ A: field.flag() }), launch: { A: 'on' } }
    expect(gatherIn(files, options).lines).toEqual([])
  })

  it.each(['"80"', "'80'"])('names the quotes that Docker left on %s', (PIN_TOKEN) => {
    const options = { ...declaring({ PIN_TOKEN: field.integer() }), launch: { PIN_TOKEN } }
    expect(gatherIn({}, options).lines).toEqual([
      expect.stringMatching(/must be a whole number; remove the quotes .* Docker/),
    ])
  })
})

describe('an assignment that is skipped or may be misread', () => {
  const FAULTS = [
    [latin1('A=M\xe1laga'), 'env-encoding'],
    [latin1('set A=\xe1'), 'env-encoding'],
    [Buffer.from('A=1', 'utf16le'), 'env-encoding'],
    ['set A=1', 'env-line-skipped'],
    ['A="open', 'env-quote'],
    ['A=“curly”', 'env-quote'],
    ['A=abc#123', 'env-hash'],
    [String.raw`A="tools\bin\node"`, 'env-backslash'],
    ['A=$HOME/shop', 'env-not-expanded'],
    ['low=1\nA=v$low', 'env-not-expanded'],
    ['A=$(cat key)', 'env-not-expanded'],
    ['A=#general', 'env-hash'],
    ['A=${B:=x}', 'env-not-expanded'],
    ['A=pg://${HOST}/shop', 'env-reference-unset'],
  ]

  it.each(FAULTS)('stops the start: %s', (text, code) => {
    expect(errorsIn({ '.env': text })).toEqual([code])
    expect(errorsIn({ '.env.local': text, '.env': 'A=lower' })).toEqual([code])
    expect(errorsIn({ '.env': text, '.env.local': 'A=${A},more' })).toEqual([code])
  })

  it.each(FAULTS)('is harmless once it is replaced: %s', (text) => {
    expect(errorsIn({ '.env': text }, { launch: { A: 'shell' } })).toEqual([])
    expect(errorsIn({ '.env': text, '.env.local': 'A=${AB:-local}' })).toEqual([])
  })

  it.each(['A=x!$ECRET', 'A=echo $(date)', 'A="x\nB=1\nend"'])('is not %j, which warns', (text) => {
    expect(gatherIn({ '.env': text }).env.problems).toMatchObject([{ severity: 'warning' }])
  })

  it.each([
    ['A=# a comment', ''],
    ['A=## a comment', ''],
    ['A=pa$word', 'pa$word'],
    ['A=a$$HOME$_', 'a$$HOME$_'],
    ["A='$HOME'", '$HOME'],
    ['A=\\$HOME', '$HOME'],
    ['A=“Hello” she said', '“Hello” she said'],
  ])('is not %j', (text, A) => {
    const { env } = gatherIn({ '.env': text }, { launch: { _: 'node' } })
    expect(env).toMatchObject({ values: { A }, problems: [] })
  })

  it('may name a variable that is declared and unset, and gets one line', () => {
    const options = declaring({ A: field.integer(), port: field.text({ optional: true }) })
    expect(gatherIn({ '.env': 'A=$port' }, options).lines).toEqual([
      expect.stringMatching(/^shop: .env:1: A holds .*write \$\{port\} to expand/),
    ])
  })

  it('is not replaced by an override that is undefined', () => {
    expect(errorsIn({ '.env': 'A=a#b' }, { overrides: { A: undefined } })).toEqual(['env-hash'])
  })

  it('is replaced by a later line, and not by an earlier one', () => {
    expect(errorsIn({ '.env': 'A=a#b\nA=1' })).toEqual([])
    expect(errorsIn({ '.env': 'A=1\nset A=2' })).toEqual(['env-line-skipped'])
  })

  it('counts for what it swallows', () => {
    const text = 'A="x" B="1"'
    expect(errorsIn({ '.env': text }, { launch: { A: '1' } })).toEqual(['env-quote'])
    expect(errorsIn({ '.env': text }, { launch: { A: '1', B: '1' } })).toEqual([])
  })

  it('needs no second line for the variable that it leaves unset', () => {
    const options = declaring({ A: field.text() })
    expect(errorsIn({ '.env': 'set A=1' }, options)).toEqual(['env-line-skipped'])
  })

  it('is listed, however many warnings come first', () => {
    const { lines } = gatherIn({ '.env': `${'a title\n'.repeat(30)}set A=1` })
    expect(lines.slice(4)).toEqual([
      expect.stringContaining('.env:5: warning: this line is skipped (and 25 more of this kind)'),
      expect.stringContaining('.env:31: this line is skipped'),
    ])
  })

  it('is not a title, a comment, a whole key block or a folder', () => {
    const text = latin1('Caf\xe9 settings\n# \xe9\nK=-----BEGIN K-----\nbm90\n-----END K-----')
    expect(errorsIn({ '.env.local': text, '.env/bin/python': '' })).toEqual([])
  })

  it('may be in a file that cannot be read', () => {
    const { dir, again } = gatherIn({})
    symlinkSync('nowhere', join(dir, '.env'))
    expect(errorsOf(again())).toEqual(['env-file-unreadable'])
    expect(errorsOf(again({ usedVariables: [] }))).toEqual([])
  })
})

describe("among other people's files", () => {
  const options = { ...declaring({ OURS: field.text({ optional: true }) }) }
  const usedVariables = ['OPENAI_*', 'NAMED']

  it.each([
    'OPENAI_API_KEY=abc#123',
    'set NAMED=1',
    'OURS="open',
    'CORDIS_DEBUG=perhaps',
    'THEIRS=a#b\nMIDDLE=${THEIRS}\nNAMED=${MIDDLE}',
    'THEIRS="x" OPENAI_MODEL="m"',
  ])('%j stops the start', (text) => {
    expect(errorsIn({ '.env': text }, { ...options, usedVariables })).toHaveLength(1)
  })

  it.each([
    'THEIRS=abc#123',
    'set NAMED_TOO=1',
    'THEIRS=${UNSET:?why}',
    'A=${B}\nB=${A}',
    '#'.repeat(2 << 20),
  ])('a fault in what the app does not use only warns %#', (text) => {
    const { env } = gatherIn({ '.env': text }, { ...options, usedVariables })
    expect(env.problems).toMatchObject([{ severity: 'warning' }])
  })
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

it.each([
  ['S_LIST=["a","b"]', 'no quotes or brackets'],
  ['S_LIST="a","b"', 'no quotes or brackets'],
  ["S_LIST=a,'b c'", 'no quotes or brackets'],
  [`S_LIST='"a,b"'`, 'no quotes or brackets'],
  ['S_LIST=a \\\n  b', 'does not join lines'],
])('stops for %j', (line, text) => {
  const declarations = defineEnv({
    prefix: 'S_',
    variables: { S_LIST: field.list({ default: [] }) },
  })
  const { problems } = gatherIn({ '.env': line }, { declarations }).env
  expect(problems[0]).toMatchObject({ severity: 'error', hint: expect.any(String) })
  expect(problems[0].message + problems[0].hint).toContain(text)
})

it.each(["rock,rollin'", '5",6"', "'tis,so", '[::1],[::2]'])('takes the list %s', (text) => {
  const { parse } = defineEnv({ variables: { A: field.list() } })
  expect(parse({ A: text }).values).toEqual({ A: text.split(',') })
})

const inspected = (env) =>
  environmentTier(withoutDeclarations(env, unavailable('not cached')), (text) => text)

describe('a required reference', () => {
  it.each([
    ['A=${B:?set the host}/x', 'A requires B, which is not set; set the host'],
    ['A=${B:?}\nB=', 'A requires B, which is empty; set B'],
    ['A=${A?ask Ann}', 'A requires a value, which is not set; ask Ann'],
    ['A=${B?not ${C}}\nC=open-sesame', 'A requires B, which is not set; not ${C}'],
  ])('in %j stops the start', (text, line) => {
    const { env, lines } = gatherIn({ '.env': text })
    expect(env.problems).toMatchObject([{ code: 'env-reference-required', severity: 'error' }])
    expect(lines).toEqual([`shop: .env:1: ${line}`].map((start) => expect.stringContaining(start)))
  })

  it('does not count in a value that is shadowed', () => {
    expect(gatherIn({ '.env': 'A=${B:?why}' }, { launch: { A: 'shell' } }).lines).toEqual([])
  })

  it('is not reported while a declared default may meet it', () => {
    expect(inspected(gatherIn({ '.env': 'A=${B:?why}' }).env).problems).toEqual([])
  })
})

describe('a value that is still encrypted', () => {
  const files = { '.env': 'A="encrypted:BEQv7nR2"' }

  it('warns, and is not shown', () => {
    const { env, lines } = gatherIn(files)
    expect(env.problems).toMatchObject([{ code: 'env-encrypted', position: { line: 1 } }])
    expect(lines.join()).not.toContain('BEQv7nR2')
  })

  it('stops the start in a declared variable, or in one that it refers to', () => {
    const secret = `A="encrypted:${'BEQv7nR2'.repeat(16)}"`
    expect(errorsIn({ '.env': secret })).toEqual([])
    expect(errorsIn({ '.env': secret }, declaring({ A: field.url() }))).toEqual(['env-encrypted'])
    const options = declaring({ B: field.text(), UNSET: field.text({ optional: true }) })
    expect(errorsIn({ '.env': `${secret}\nB=pg://me:\${A}@db` }, options)).toEqual([
      'env-encrypted',
    ])
    expect(errorsIn({ '.env': 'B=encrypted:no' }, options)).toEqual([])
  })

  it('warns unless the launch environment has decrypted it', () => {
    expect(codesOf(gatherIn(files, { launch: { A: 'plain' } }).env)).toEqual([])
    expect(codesOf(gatherIn(files, { launch: { A: 'encrypted:BE' } }).env)).toEqual([
      'env-encrypted',
    ])
  })
})

it('warns that NODE_USE_ENV_PROXY comes too late in a file', () => {
  expect(codesOf(gatherIn({ '.env': 'NODE_USE_ENV_PROXY=1' }).env)).toEqual(['env-too-late'])
  expect(codesOf(gatherIn({ '.env': 'NODE_COMPILE_CACHE=x' }).env)).toEqual(['env-too-late'])
})

it.each([
  [{}, /^set it in \.env or in the environment$/],
  [{ projectEnv: false }, /^set it in \S+home.\.config.shop.\.env or in the environment$/],
  [{ isBuiltIn: true }, /^set it in \S+home.\.config.shop.\.env or in the environment$/],
  [{ launch: { CORDIS_SNAPSHOT: 'replay' } }, /^set it in the environment$/],
])('with %j, names only places that are read for a missing variable', (options, hint) => {
  const declarations = defineEnv({ variables: { NAME: field.text() } })
  expect(gatherIn({}, { declarations, ...options }).env.problems[0].hint).toMatch(hint)
})

it('gives each missing variable a line, however many there are', () => {
  const names = 'ABCDEFGH'.split('')
  const { env } = gatherIn(
    {},
    declaring(Object.fromEntries(names.map((name) => [name, field.text()]))),
  )
  expect(env.problems.map(({ variable }) => variable)).toEqual(names)
})

it('lets a command do without a required variable, and declares no other', () => {
  const { env } = gatherIn({}, { ...declaring({ A: field.text() }), optional: ['A', 'B'] })
  expect(env).toMatchObject({ problems: [], declaredNames: ['A'] })
})
