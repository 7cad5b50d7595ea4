// What was given and cannot be used stops the start, unless it can harm nothing.
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it } from 'vitest'
import { z } from 'zod'
import { defineEnv, field } from '../../src/env/index.ts'
import { readNoFile } from '../../src/env/layers/file-layers.ts'
import { gatherIn, linesOf } from './support.ts'

const declaring = (variables, more) => ({ declarations: defineEnv({ variables, ...more }) })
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

  it('is replaced by a later line, and not by an earlier one', () => {
    expect(errorsIn({ '.env': 'A=a#b\nA=1' })).toEqual([])
    expect(errorsIn({ '.env': 'A=1\nset A=2' })).toEqual(['env-line-skipped'])
  })

  it.each(['A="x\nB=1\nend"', 'A="x" B="1"'])('counts for what it swallows: %j', (text) => {
    expect(errorsIn({ '.env': text }, { launch: { A: '1' } })).toEqual(['env-quote'])
    expect(errorsIn({ '.env': text }, { launch: { A: '1', B: '1' } })).toEqual([])
  })

  it('needs no second line for the variable that it leaves unset', () => {
    const options = declaring({ A: field.text() })
    expect(errorsIn({ '.env': 'set A=1' }, options)).toEqual(['env-line-skipped'])
  })

  it('is listed, however many warnings come first', () => {
    const { lines } = gatherIn({ '.env': `${'a title\n'.repeat(30)}set A=1` })
    expect(lines.slice(-2)).toEqual([
      expect.stringContaining('.env:31: this line is skipped'),
      'shop: warning: and 10 more like these',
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
    'THEIRS="x\nOPENAI_MODEL=m\nend"',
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

describe('an undeclared name', () => {
  const options = declaring(
    { SHOP_DRY_RUN: field.flag({ default: false }), SHOP_PORT: field.integer({ default: 80 }) },
    { prefix: 'SHOP_' },
  )

  it.each([
    ['SHOP_DRYRUN=1', 'error'],
    ['SHOP_PROT=81', 'error'],
    ['SHOP_PROT=81\nSHOP_PORT=82', 'warning'],
    ['SHOP_PROT=', 'warning'],
    ['SHOP_HOST=a', 'warning'],
    ['SHOP_COLOUR=red', 'warning'],
  ])('in %j is an error only where a default would run in its place', (text, severity) => {
    expect(gatherIn({ '.env': text }, options).env.problems).toMatchObject([
      { code: 'env-undeclared', severity },
    ])
  })
})

describe("a missing variable's line", () => {
  const options = { ...declaring({ A: field.text(), B: field.text() }), cwd: 'app' }

  it.each([['app/.env.local'], ['app/.git/HEAD']])('names the .env above %s', (file) => {
    expect(gatherIn({ '.env': 'A=1\nB=', [file]: '' }, options).lines).toEqual([
      expect.stringMatching(/A is not set, but is required; \.env has it, but is not read; set it/),
      expect.stringMatching(/B is not set, but is required; set it/),
    ])
  })
})

describe('a mode', () => {
  const CONFIG = { 'cordis.yml': '[]' }
  const linesFor = (mode, files, options) =>
    gatherIn({ ...CONFIG, ...files }, { mode, ...options }).lines

  it.each([
    ['prod', 'prod.env', 'name it .env.prod'],
    ['prod', '.env-prod', 'name it .env.prod'],
    ['prod', '.env.prod.txt', 'name it .env.prod'],
    ['prod', '.env.local.prod', 'name it .env.prod'],
    ['production', '.env.prod', 'name it .env.production, or did you mean the mode "prod"?'],
    [
      'stagign',
      '.env.staging.local',
      'name it .env.stagign, or did you mean the mode "staging"? If neither, create an empty .env.stagign',
    ],
    ['prod', 'cordis.prod.yml', 'name it cordis.prod.patch.yml'],
    ['prod', 'cordis.patch.prod.json', 'name it cordis.prod.patch.yml'],
    ['prod', 'cordis.prod.patch', 'name it cordis.prod.patch.yml'],
    ['prod', 'prod.patch.yaml', 'name it cordis.prod.patch.yml'],
    ['eu-west', 'cordis.eu_west.patch.yml', 'name it cordis.eu-west.patch.yml'],
  ])('%s stops beside %s', (mode, file, hint) => {
    expect(linesFor(mode, { [file]: '' })).toEqual([
      `shop: ${file}: this file is not read in the mode "${mode}"; ${hint}`,
    ])
  })

  it('stops for a misnamed patch, though its .env file is there', () => {
    expect(linesFor('prod', { '.env.prod': '', 'cordis.prod.yml': '' })).toHaveLength(1)
  })

  it.each([
    ['prod', []],
    ['prod', ['.env.prod.example', '.env.test', 'docker-compose.prod.yml', 'prod.yml']],
    ['prod', ['other.prod.patch.yml', 'cordis.prod.md', 'prod.env/x', 'cordis.env.mjs']],
    ['prod', ['.env.prod.local', '.env.production']],
    ['prod', ['cordis.prod.patch.json', 'cordis.prod.yml']],
    ['eu1', ['.env.eu1', 'cordis.eu2.patch.yml']],
    ['local', ['.env.example']],
  ])('%s starts beside %j', (mode, names) => {
    expect(linesFor(mode, Object.fromEntries(names.map((name) => [name, ''])))).toEqual([])
  })

  it('starts if the file is read in another way, or would not be under any name', () => {
    const include = "- { name: 'cordis:include', config: { path: ./cordis.prod.yml } }"
    expect(linesFor('prod', { 'cordis.prod.yml': '[]', 'cordis.yml': include })).toEqual([])
    const patched = { lastPatches: ['cordis.prod.yml'] }
    expect(linesFor('prod', { 'cordis.prod.yml': '[]' }, patched)).toEqual([])
    expect(linesFor('prod', { 'prod.env': '' }, { readFile: readNoFile })).toEqual([])
    expect(linesFor('prod', { 'prod.env': '' }, { projectEnv: false })).toEqual([])
  })

  it('stops in a folder with no config', () => {
    const { env, dir } = gatherIn({ 'cordis.prod.yml': '' }, { mode: 'prod' })
    expect(linesOf(env.problems, dir)).toEqual([expect.stringContaining('cordis.prod.yml: this')])
  })
})
