import { describe, expect, it } from 'vitest'
import { envDelta, resolveEnv } from '../../src/env/index.ts'
import { gatherIn } from './support.ts'

describe('resolveEnv', () => {
  it.each([
    ['a higher layer beats a lower one', 'high', 'high'],
    ['an empty string beats a lower value', '', ''],
    ['a lower value beats undefined', undefined, 'low'],
  ])('%s', (_, high, winner) => {
    expect(
      resolveEnv([
        { name: 'low', values: { A: 'low' } },
        { name: 'high', values: () => ({ A: high }) },
      ]).values.A,
    ).toBe(winner)
  })

  it('keeps the origin and what was shadowed, frozen', () => {
    const env = resolveEnv([
      { name: 'one', values: { A: '1' } },
      { name: 'two', file: '/two', values: { A: { value: '2', line: 7 } } },
      { name: 'three', file: '/three', values: { A: { value: '3', line: 9 } } },
    ])
    expect(env.variables.A).toEqual({
      value: '3',
      origin: { layer: 'three', file: '/three', line: 9 },
      shadowed: [
        { layer: 'two', file: '/two', line: 7, value: '2' },
        { layer: 'one', value: '1' },
      ],
      uses: [],
    })
    expect(
      [env, env.values, env.variables, env.variables.A, env.variables.A.origin].every(
        Object.isFrozen,
      ),
    ).toBe(true)
  })

  it.each([
    [
      () => {
        throw new Error('sealed')
      },
      'sealed',
    ],
    [{ B: '1', A: 5 }, 'A must be text with no zero byte'],
    [{ A: 'a\0' }, 'A must be text with no zero byte'],
  ])('reports a layer that fails, and keeps the others', (values, cause) => {
    const env = resolveEnv([
      { name: 'base', values: { A: 'base' } },
      { name: 'vault', values },
    ])
    expect(env.problems).toMatchObject([
      { code: 'env-layer-failed', message: `the "vault" layer failed: ${cause}` },
    ])
    expect(env.values).toEqual({ A: 'base' })
  })
})

describe('expansion', () => {
  it.each([
    ['A=${B}/x\nB=b', 'b/x'],
    ['A="${SHELL_SET}"\nSHELL_SET=file', 'shell'],
    ['A=${NONE:-x}', 'x'],
    ['A=${B:-x}\nB=', 'x'],
    ['A=${B:-${NONE} ${ }\nB=b', 'b'],
    ['A=${NONE:-${NEITHER:-${B}}}}\nB=b', 'b}'],
    ['A=${A:-3000}', '3000'],
    ['A=${NONE-x}|${B-x}|${SHELL_SET-x}\nB=', 'x||shell'],
    ['A=${NONE:+x}|${B:+x}|${SHELL_SET:+x}\nB=', '||x'],
    ['A=${NONE+x}|${B+x}|${SHELL_SET+<${SHELL_SET}>}\nB=', '|x|<shell>'],
    ['A=${B?why}|${SHELL_SET:?${NONE}}\nB=', '|shell'],
    ['A=${NONE:+${NONE:?not needed}}${SHELL_SET-${NONE?nor this}}', 'shell'],
    ['A=\\$2b\\$10\\${B}', '$2b$10${B}'],
    ['A=C:\\$Recycle.Bin', 'C:\\$Recycle.Bin'],
    ['A=--skip=C:\\$Recycle.Bin', '--skip=C:\\$Recycle.Bin'],
    ['A=\\\\host\\c$\\$data', '\\\\host\\c$\\$data'],
    ['A=${B}\\$Recycle.Bin\\old\nB=D:', 'D:\\$Recycle.Bin\\old'],
    ['A=C:\\Users\\${SHELL_SET}', 'C:\\Users\\shell'],
    ['A=^\\d+\\$ \\${B}', '^\\d+\\$ ${B}'],
    ['A=${constructor:-x}', 'x'],
    ["A='${B}'\nB=b", '${B}'],
    ['A="\\${B} ${B} $5"\nB=b', '${B} b $5'],
    ["A=${B}\nB='${C}'", '${C}'],
    ['A=${SHELL_TEXT}', '${NONE}'],
  ])('of %j gives %j', (text, value) => {
    const { env } = gatherIn(
      { '.env': text },
      { launch: { SHELL_SET: 'shell', SHELL_TEXT: '${NONE}' } },
    )
    expect(env.values.A).toBe(value)
    expect(env.problems).toEqual([])
  })

  it("resolves a variable's reference to itself to the value that it shadows", () => {
    expect(gatherIn({ '.env': 'A=one', '.env.local': 'A=${A},two,${A}' }).env.values.A).toBe(
      'one,two,one',
    )
  })

  it('records the variables that a value refers to, directly or not', () => {
    const { env } = gatherIn(
      { '.env': 'A=${B}\nB=${OUTSIDE}', '.env.local': 'A=${A}!' },
      { launch: { OUTSIDE: 'x' } },
    )
    expect(env.variables.A.uses).toEqual(['B', 'OUTSIDE'])
  })

  it.each([
    [
      'A=x${NONE}',
      'x',
      'shop: .env:1: A refers to NONE, which is not set; set it, or write ${NONE:-fallback}',
    ],
    ['A=${A},more', ',more', '.env:1: warning: A refers to A, which is not set'],
    ['A=${B:=no}', '${B:=no}', 'A holds a "${" that stays as written'],
    ['A=${B:-open', '${B:-open', 'A holds a "${" that stays as written'],
    ['A=${B}\nB=${A}', '', 'shop: .env:2: B depends on itself: B -> A -> B'],
  ])('reports %j', (text, value, line) => {
    const { env, lines } = gatherIn({ '.env': text })
    expect(env.values.A).toBe(value)
    expect(lines).toEqual([expect.stringContaining(line)])
  })

  it('does not warn about a value that is shadowed', () => {
    expect(gatherIn({ '.env': 'A=${NONE}' }, { launch: { A: '1' } }).lines).toEqual([])
  })

  const chain = (length, link) =>
    Array.from({ length }, (_, n) => `V${n}=${link(`\${V${n + 1}}`)}\n`).join('') + `V${length}=x`
  it.each([
    [chain(40, (next) => next + next), '4 MiB in all'],
    [chain(5000, (next) => next), '64 references in a chain'],
  ])('stops at a limit, and reports it once', (text, limit) => {
    expect(gatherIn({ '.env': text }).lines).toEqual([
      expect.stringContaining(`expands past the limit of ${limit}`),
    ])
  })

  it('follows a chain as long as the limit', () => {
    expect(gatherIn({ '.env': chain(64, (next) => next) }).env.values.V0).toBe('x')
  })

  it('lists an error of another kind, however many come before it', () => {
    const { env } = gatherIn({ '.env': `A=${'${NONE}'.repeat(30)}\nB=\${C}\nC=\${B}` })
    expect(env.problems.at(-1)).toMatchObject({ code: 'env-reference-cycle', severity: 'error' })
  })
})

describe('envDelta', () => {
  it('sorts the names that were added, changed or removed', () => {
    expect(
      envDelta({ SAME: '1', Z: '1', M: '1', U: undefined }, { SAME: '1', M: '2', A: '' }),
    ).toEqual(['A', 'M', 'Z'])
  })

  it('is empty for a first start', () => {
    expect(envDelta(undefined, { A: '1' })).toEqual([])
  })
})
