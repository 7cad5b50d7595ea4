import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { inspect } from 'node:util'
import editDistance from 'damerau-levenshtein'
import fc from 'fast-check'
import { describe, expect, it, vi } from 'vitest'
import { describeCause, describeThrow, errorCode } from '../../src/report/cause.ts'
import { displayPath, formatLine, formatProblem } from '../../src/report/line.ts'
import { BootError, problemsIn } from '../../src/report/reporter.ts'
import { didYouMean, nearest } from '../../src/report/suggest.ts'
import { bootApp } from '../support/app.ts'

const problem = (more) => ({ code: 'sample', severity: 'error', message: 'broke', ...more })
const here = (name) => join(process.cwd(), name)

describe('a problem line', () => {
  it.each([
    [{}, 'shop: broke'],
    [
      { position: { file: here('a.yml'), line: 8, column: 3 }, hint: 'fix it' },
      'shop: a.yml:8:3: broke; fix it',
    ],
    [
      { position: { file: here('.env'), line: 4 }, severity: 'warning' },
      'shop: .env:4: warning: broke',
    ],
  ])('shows %j', (more, line) => expect(formatProblem('shop', problem(more))).toBe(line))

  it('keeps a path outside the working directory absolute', () => {
    expect(displayPath(here('../a.yml'))).toBe(here('../a.yml'))
    expect(displayPath(here('..a.yml'))).toBe('..a.yml')
  })

  it('keeps a path absolute when the working directory is gone', () => {
    const file = here('a.yml')
    vi.spyOn(process, 'cwd').mockImplementation(() => {
      throw new Error('ENOENT')
    })
    expect(displayPath(file)).toBe(file)
  })

  it('joins lines and escapes terminal control characters', () => {
    expect(formatLine('shop', 'a\r\n\n  b\tc\x1b[2J\rd\x9b\u202e')).toBe(
      'shop: a b c\\u001b[2J\\u000dd\\u009b\\u202e',
    )
  })

  it('goes to stderr by default', async () => {
    let stderr = ''
    vi.spyOn(process.stderr, 'write').mockImplementation((text) => Boolean((stderr += text)))
    await bootApp({ 'cordis.yml': '- { name: ./gone.mjs, optional: true }' }, { warn: undefined })
    expect(stderr).toMatch(/^shop: cordis.yml:1:3: warning: .*\n$/)
  })
})

describe('did you mean', () => {
  it.each([
    ['nmae', ['id', 'name'], 'did you mean "name"?'],
    ['warehuose', ['warehouses', 'warehouse', 'warehorse'], 'did you mean "warehouse"?'],
    ['Name', ['name'], 'did you mean "name"?'],
    ['c', ['a'], undefined],
    ['x'.repeat(300), ['x'.repeat(301)], undefined],
    ['label', ['name', 'label'], undefined],
  ])('answers %s among %j', (word, candidates, hint) =>
    expect(didYouMean(word, candidates)).toBe(hint),
  )

  it('finds what measuring every candidate would', () => {
    const name = fc.string({
      unit: fc.constantFrom('a', 'b', 'c', 'A'),
      minLength: 2,
      maxLength: 8,
    })
    fc.assert(
      fc.property(name, fc.array(name, { maxLength: 40, size: 'max' }), (word, candidates) => {
        const steps = (other) => editDistance(word.toLowerCase(), other.toLowerCase()).steps
        const [best] = candidates
          .filter((other) => other !== word && steps(other) <= (word.length < 6 ? 1 : 2))
          .sort((a, b) => steps(a) - steps(b))
        expect(nearest(word, candidates)).toBe(best)
      }),
      { seed: 1, numRuns: 200 },
    )
  })
})

describe('a cause', () => {
  const cyclic = new Error('round')
  cyclic.cause = cyclic

  it.each([
    [new Error('outer', { cause: new Error('inner', { cause: 7 }) }), 'outer: inner: 7'],
    [new Error('load failed: inner', { cause: new Error('inner') }), 'load failed: inner'],
    [new AggregateError([new Error('a'), 'b'], 'all failed'), 'all failed: [a, b]'],
    [new AggregateError([new Error('a')]), '[a]'],
    [cyclic, 'round'],
    [new RangeError(), 'RangeError'],
    [Object.assign(new Error(), { code: 'EPIPE' }), 'EPIPE'],
    [
      { status: 401, headers: { authorization: 'fake' } },
      '{"status":401,"headers":{"authorization":"***"}}',
    ],
    [
      { name: 'YAMLException', message: 'bad indentation (4:3)\n 3 | password: fake' },
      'bad indentation (4:3)',
    ],
    [undefined, 'no reason given'],
    [
      {
        get message() {
          throw new Error('no')
        },
      },
      'an error that cannot be read',
    ],
  ])('reads as text %#', (thrown, text) => expect(describeCause(thrown)).toBe(text))

  it.each([
    [
      [
        'Error: x',
        '    at a (node:fs:1:1)',
        '    at b (/p/node_modules/cordis/lib/index.js:1:1)',
        `    at c (${pathToFileURL(here('a b (1).mjs')).href}:3:9)`,
      ].join('\n'),
      'x (a b (1).mjs:3:9)',
    ],
    [`Error: x\n    at async ${here('a.cjs')}:3:9`, 'x (a.cjs:3:9)'],
    [`${here('a.cjs')}:2\nconst = 1\n\nSyntaxError: x`, 'x (a.cjs:2)'],
    [undefined, 'x'],
  ])('is located at the first stack frame in user code %#', (stack, text) =>
    expect(describeThrow({ message: 'x', stack })).toBe(text),
  )

  it("is esbuild's first complaint, at its place", () => {
    const message = `Transform failed with 1 error:\n${here('a.ts')}:4:6: ERROR: Unexpected "="`
    expect(describeThrow(new Error(message))).toBe('Unexpected "=" (a.ts:4:7)')
  })

  it('has an error code only if the thrown value has one', () => {
    expect(errorCode({ code: 'E' })).toBe('E')
    expect(errorCode(undefined)).toBeUndefined()
  })
})

describe('BootError', () => {
  it('shows no secret when printed whole, yet keeps the cause', () => {
    vi.stubEnv('SHOP_TOKEN', 'fake-token-123')
    const cause = new Error('bad fake-token-123')
    const error = new BootError('shop', [
      problem({ message: cause.message, hint: 'drop fake-token-123', cause }),
      problem({}),
    ])
    expect(error.message).toBe('shop: bad ***; drop ***\nshop: broke')
    expect(inspect(error, { depth: 9 }) + JSON.stringify(error)).not.toContain('fake-token')
    expect(error.problems[0].cause).toBe(cause)
  })

  it('is recognised by its shape', () => {
    expect(problemsIn(new BootError('shop', []))).toEqual([])
    expect(problemsIn(Object.assign(new Error('x'), { name: 'BootError' }))).toBeUndefined()
    expect(problemsIn(new Error('x'))).toBeUndefined()
    expect(problemsIn(undefined)).toBeUndefined()
  })
})
