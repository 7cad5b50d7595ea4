import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { quoteValue } from '../../src/env/declarations/describe.ts'
import { parseDotenv } from '../../src/env/dotenv/parse.ts'
import { resolveEnv } from '../../src/env/index.ts'
import { codesOf } from './support.ts'

const parse = (text) => parseDotenv('/app/.env', Buffer.from(text))
const valuesOf = ({ assignments }) =>
  Object.fromEntries([...assignments].map(([name, { value }]) => [name, value]))
const seeded = { seed: 20_19, numRuns: 500 }
const syntax = fc.constantFrom(
  ...'"\'`\\$#{}=: \t\r\nnrA[]é🌍\u2028'.match(/./gsu),
  '${A}',
  '\nB=',
  'C:\\',
  'export ',
  '\\u0000',
  '-----BEGIN K-----\n',
)

describe('a value', () => {
  it.each([
    ['a comment right after its quote', 'A="x"#note', 'x'],
    ['JSON with a # inside bare quotes', 'A="{"c":"#fff"}"', '{"c":"#fff"}'],
    ['JSON whose own escapes must survive', String.raw`A="{"k":"a\nb"}"`, String.raw`{"k":"a\nb"}`],
    ['JSON over several lines', 'A="{\n  "a": [1]\n}"', '{\n  "a": [1]\n}'],
    ['a JSON list over several lines', 'A="[\n"a"\n]"', '[\n"a"\n]'],
    ['an apostrophe', "A='it's'", "it's"],
    ["a shell's apostrophe", String.raw`A='it'\''s'`, "it's"],
    ['a path that ends in a backslash', 'A="C:\\new\\"', 'C:\\new\\'],
    ['a path with doubled backslashes', String.raw`A="C:\\new\\repo"`, String.raw`C:\new\repo`],
    ['a network path', String.raw`A="\\nas\reports"`, String.raw`\\nas\reports`],
    ['a relative Windows path', String.raw`A=".\node_modules"`, String.raw`.\node_modules`],
    ['a regular expression', String.raw`A="^\d+\.\d+$"`, String.raw`^\d+\.\d+$`],
    ['a character by its number', String.raw`A="caf\u00e9\n\u0024{B}"`, 'café\n${B}'],
    ['an escaped dollar', String.raw`A=\${B}`, '${B}'],
    ['a key block with CRLF', 'A="x\r\nAQAB="', 'x\nAQAB='],
    ['a no-break space around it', 'A\u00a0=\u00a0x\u00a0', 'x'],
    ['a BOM left by joining two files', '# one\n\ufeffA=x', 'x'],
    ['old Mac line ends', '# one\rA=x\r', 'x'],
  ])('may have %s', (_, text, value) => {
    const read = parse(`${text}\nZ=1`)
    expect(valuesOf(read)).toEqual({ A: value, Z: '1' })
    expect(read.problems).toEqual([])
  })

  it.each([
    ['text after the quote', 'A="hunter2";', 'env-quote'],
    ['no closing quote', "A='hunter2", 'env-quote'],
    ['JSON that never closes', 'A="{hunter2', 'env-quote'],
    ['two variables on a line', 'A="hunter2" B="x"', 'env-quote'],
    [
      'a key block that is never closed',
      'A="-----BEGIN K-----\nhunter2=\n-----END K-----',
      'env-quote',
    ],
    ['backslashes of two kinds', String.raw`A="hunter2\bin\node"`, 'env-backslash'],
    ['a colour after a space', 'A = #ff8800', 'env-hash'],
  ])(
    'with %s is reported at its line, hides the value, and keeps the other variables',
    (_, text, code) => {
      const read = parse(`Y=1\n${text}\nZ="1"`)
      expect(Object.keys(valuesOf(read))).toEqual(['Y', 'A', 'Z'])
      expect(read.problems).toMatchObject([{ code, position: { file: '/app/.env', line: 2 } }])
      expect(JSON.stringify(read.problems)).not.toContain('hunter2')
    },
  )

  it('is reported when its quotes enclose what looks like a variable', () => {
    expect(parse('A="x\nB=1\nend"').problems[0].message).toBe(
      'A runs to line 3, over what looks like another variable',
    )
  })

  it('with no closing quote leaves the next multi-line value alone', () => {
    expect(valuesOf(parse('A="x\nAPP_TEXT="\none\n"')).APP_TEXT).toBe('\none\n')
  })
})

describe('a line that is skipped', () => {
  it.each([
    ['set A=1', 'A'],
    ['SET "A=1"', 'A'],
    ['$env:A = "1"', 'A'],
    ['- A=1', 'A'],
    ['"A"=1', 'A'],
    ['A += 1', 'A'],
    ['A := 1', 'A'],
    ['declare -x A="x=y"', 'A'],
    ['CAFÉ=1', 'CAFÉ'],
    ['  "A": "1",', 'A'],
    ['PORT: 80', 'PORT'],
    ['db_host: a b', 'db_host'],
    ['setenv A 1', 'A'],
    ['set -gx A 1', 'A'],
    ['DB_HOST localhost', 'DB_HOST'],
    ['PORT 80', 'PORT'],
    ['A\0=\x001\0', 'A'],
    ['<<<<<<< HEAD', undefined],
    ['source ./other.env', undefined],
    ['-----BEGIN K-----\nbm90\n-----END K-----', undefined],
  ])('is an error if it was meant to set something: %j', (line, name) => {
    const affects = name ? [name] : []
    expect(parse(line).problems).toMatchObject([{ severity: 'error', affects }])
  })

  it.each([
    'Database settings',
    'DATABASE SETTINGS',
    'Database:',
    'Database: local',
    '[database]',
    '==========',
    '=== Mail ===',
    'Mail ====',
    '--- Mail ---',
    '// A=1',
    '; A=1',
    'REM set A=1',
    'TODO: rotate',
    '```',
    'PASSED_ON',
    '#\0 \0A\0=\x001\0',
  ])('only warns if it is a title or a comment: %j', (line) => {
    expect(parse(line).problems.filter(({ severity }) => severity === 'error')).toEqual([])
  })
})

it('reads no variables from an unquoted PEM block', () => {
  expect(
    valuesOf(parse('A=\n-----BEGIN K-----\nbm90=\n-----END K-----\nZ=1\n-----BEGIN K-----')),
  ).toEqual({ A: '', Z: '1' })
})

it('refuses more variables than the limit', () => {
  const file = (count) => Array.from({ length: count }, (_, n) => `V${n}=1\n`).join('')
  expect(parse(file(10_000)).assignments.size).toBe(10_000)
  expect(parse(file(10_001)).problems).toMatchObject([
    { code: 'env-file-too-large', message: expect.stringContaining('10000 variables') },
  ])
})

it('reads back any values that were written out, also after expansion', () => {
  const value = fc.oneof(
    fc.string({ unit: syntax }),
    fc.string({ unit: 'binary' }).filter((text) => !text.includes('\0')),
  )
  fc.assert(
    fc.property(
      fc.dictionary(fc.stringMatching(/^[A-Z]\w{0,8}$/), value),
      fc.constantFrom('\n', '\r\n'),
      (values, end) => {
        const read = parse(
          Object.entries(values)
            .map(([name, text]) => `${name}=${quoteValue(text)}${end}`)
            .join(''),
        )
        expect(valuesOf(read)).toEqual({ ...values })
        expect(codesOf(read)).toEqual([])
        expect(
          resolveEnv([{ name: 'file', values: Object.fromEntries(read.assignments) }]).values,
        ).toEqual({ ...values })
      },
    ),
    seeded,
  )
})

it('yields only names and values that process.env can hold, from any bytes', () => {
  fc.assert(
    fc.property(
      fc.oneof(fc.uint8Array({ maxLength: 60 }), fc.string({ unit: syntax, maxLength: 40 })),
      (input) => {
        for (const [name, { value }] of parse(input).assignments)
          expect(`${name}=${value}`).toMatch(/^[\w.-]+=[^\0]*$/)
      },
    ),
    seeded,
  )
})

it('never lets one bad line change another variable', () => {
  fc.assert(
    fc.property(fc.string({ unit: syntax }), (noise) => {
      expect(valuesOf(parse(`Y=1\n${noise.replace(/[\r\n]/g, '')}\nZ="2"\nX='3'\n`))).toMatchObject(
        { Y: '1', Z: '2', X: '3' },
      )
    }),
    seeded,
  )
})

// At this size, work that grows with the square of the input would not finish.
it('parses a large file, whatever it repeats', () => {
  const openings = fc.constantFrom(
    '',
    'A=',
    'A="',
    "A='",
    'A="{',
    'A="x" ',
    'export',
    'A=-----BEGIN K-----\n',
  )
  const examples = [
    ['', ' '],
    ['', 'A'],
    ['A=', ' '],
    ['A="', '" '],
    ['', 'A="{\n'],
    ['A=', '-----BEGIN '],
    ['A="', '\\'],
    ['A="x"y', ' '],
    ['', 'a b '],
  ]
  fc.assert(
    fc.property(
      openings,
      fc.string({ unit: syntax, minLength: 1, maxLength: 4 }),
      (opening, unit) => {
        const { assignments } = parse(`Y=1\n${opening}${unit.repeat((256 << 10) / unit.length)}!`)
        expect(assignments.get('Y').value).toBe('1')
      },
    ),
    { ...seeded, numRuns: 20, examples, endOnFailure: true },
  )
})
