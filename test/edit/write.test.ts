import fc from 'fast-check'
import { describe, expect, it, vi } from 'vitest'
import { Parser } from 'yaml'
import { parseYaml } from '../../src/config/read/yaml.ts'
import { changed, valueAt } from '../../src/edit/write/data.ts'
import { changeText } from '../../src/edit/write/text.ts'

function edit(text, path, value, isInsert = false, isJson = false) {
  const data = parseYaml(text)[0] ?? []
  const wanted = isInsert ? data.toSpliced(path[0], 0, value) : changed(data, { path, value })
  return changeText(text, wanted, isJson)
}

describe('a change to a text touches nothing else', () => {
  it.each([
    ['-   a:    1   # one\n    b: "x"\n', [0, 'a'], 2, '-   a: 2   # one\n    b: "x"\n'],
    ['- {a: 1,b: !!js x}\n', [0, 'c'], 'no', '- {a: 1,b: !!js x, c: "no"}\n'],
    [
      '- a: 1 # one\r\n# end\r\n',
      [0, 'b', 'c'],
      2,
      '- a: 1 # one\r\n  b:\r\n    c: 2\r\n# end\r\n',
    ],
    ['- a:\n  b: 1', [0, 'a'], [1], '- a:\n    - 1\n  b: 1'],
    ['- a: [1]\n', [0, 'a'], [1, { __jsExpr: 'f(a, b)' }], '- a: [1, !!js "f(a, b)"]\n'],
    ['- a: |\n    # text\n  b: 1\n', [0, 'a'], 'x', '- a: x\n  b: 1\n'],
    ['- a: 1 # one\n  b: 2\n', [0, 'a'], undefined, '# one\n- b: 2\n'],
    ['- a: 1\n  b: 2 # two\n- c\n', [0, 'b'], undefined, '- a: 1\n  # two\n- c\n'],
    ['- { a: 1, b: 2 }\n', [0, 'b'], undefined, '- { a: 1 }\n'],
    ['# top\n- a: 1\n', [0], undefined, '# top\n[]\n'],
    ['- &a { x: 1, y: 1 }\n- *a\n', [1, 'x'], 2, '- &a { x: 1, y: 1 }\n- { <<: *a, x: 2 }\n'],
    ['- &a { x: 1, y: 1 }\n- *a\n', [0, 'x'], 2, '- &a { x: 2, y: 1 }\n- { <<: *a, x: 1 }\n'],
    ['- a: &p 80\n- b: *p\n', [0, 'a'], 81, '- a: &p 81\n- b: 80\n'],
    ['- k: &a { x: !!js y }\n- *a\n', [0], undefined, '- { x: !!js y }\n'],
    ['- - a # 1\n  - b # 2\n', [0], ['a', 'c'], '- - a # 1\n  - c # 2\n'],
    ['- - a # 1\n  - b # 2\n', [0], ['a', 'x', 'y', 'b'], '- - a # 1\n  - x\n  - y\n  - b # 2\n'],
    ['- - a\n  - x\n  - y\n  # 2\n  - b\n', [0], ['a', 'b'], '- - a\n  # 2\n  - b\n'],
    ['- - { p: 1,q: 2 } # 1\n', [0], [{ p: 1, q: 3 }], '- - { p: 1,q: 3 } # 1\n'],
    [
      '- { a: 1 }\n- &a { x: 1, y: 1 }\n- { <<: *a, z: 1 }\n',
      [2],
      { x: 1 },
      '- { a: 1 }\n- &a { x: 1, y: 1 }\n- { x: 1 }\n',
    ],
    ['- &a { x: 1 }\n- { <<: *a, y: 2 }\n', [0], undefined, '- { <<: { x: 1 }, y: 2 }\n'],
    ['- a\n- b', [1], undefined, '- a\n'],
    ['- [a, b, c, d]\n', [0], ['a'], '- [a]\n'],
  ])('%j at %j', (before, path, value, after) => {
    expect(edit(before, path, value)).toBe(after)
  })

  it.each([
    ['# mine\n[]\n', 0, '# mine\n- id: a\n'],
    ['# mine', 0, '# mine\n- id: a\n'],
    ['', 0, '- id: a\n'],
    ['- b\n\n# about c\n- c\n', 1, '- b\n- id: a\n\n# about c\n- c\n'],
    ['  - b\n', 0, '  - id: a\n  - b\n'],
  ])('adds an item to %j', (before, index, after) => {
    expect(edit(before, [index], { id: 'a' }, true)).toBe(after)
  })

  it('reads the text as often for an anchor with 400 users as for one with 4', () => {
    const parses = (users) => {
      const parse = vi.spyOn(Parser.prototype, 'parse')
      const text = edit(`- &a { x: 1 }\n${'- *a # user\n'.repeat(users)}`, [0, 'x'], 2)
      expect(text).toBe(`- &a { x: 2 }\n${'- { <<: *a, x: 1 } # user\n'.repeat(users)}`)
      const { length } = parse.mock.calls
      parse.mockRestore()
      return length
    }
    expect(parses(400)).toBe(parses(4))
  })

  it('keeps JSON JSON', () => {
    const text = edit('[\n\t{\n\t\t"a": 1\n\t}\n]\n', [0, 'b'], ['x'], false, true)
    expect(text).toBe('[\n\t{\n\t\t"a": 1,\n\t\t"b": ["x"]\n\t}\n]\n')
    expect(edit('[]', [0], { id: 'a' }, true, true)).toBe('[{"id":"a"}]')
  })

  it('refuses a value that would not read back the same', () => {
    expect(() => edit('- a: 1', [0, 'a'], new Date(0))).toThrow('not understood')
  })

  it('refuses a layout that it would damage', () => {
    expect(() => edit('- a: 1\r  b: 1\r- c', [0, 'b'], 2)).toThrow(/./)
  })
})

it('gives the wanted data and keeps every comment, for any series of changes', () => {
  const START = `# c1
- id: a # c2
  config: &base
    # c3
    port: &port 80
    hosts:
    - x # c4
    - "y # no comment"
    text: >
      folded

    empty:   # c5
    code: !!js env.A
# c6

- { id: b, config: *base, list: [ 1, &two 2, { k: v } ] } # c7
-
  id: c
  config:
    <<: *base
    port: *port
    more: [
      *two, # c8
      3
    ]
# c9
`
  const scalar = fc.constantFrom(
    1,
    -0.5,
    true,
    null,
    '',
    'no',
    'a: b',
    '# x',
    '*a',
    'é\n"',
    '1',
    '<<',
    { __jsExpr: 'a ? [b] : c' },
  )
  const value = fc.oneof(
    scalar,
    scalar,
    fc.array(scalar, { maxLength: 2 }),
    fc.record({ k: fc.array(scalar, { maxLength: 2 }) }, { noNullPrototype: true }),
    fc.constant({}),
    fc.array(fc.constantFrom(1, 2, 3, 'x', { k: 'v' }, { k: 2, j: [1] }), { maxLength: 5 }),
    fc
      .subarray([
        ['port', 80],
        ['hosts', ['x', 'z']],
        ['code', 1],
        ['z', {}],
      ])
      .map(Object.fromEntries),
  )
  const step = fc.record({ at: fc.nat(), kind: fc.constantFrom('set', 'delete', 'add'), value })
  const pathsOf = (data, path = []) =>
    typeof data !== 'object' || data === null || data.__jsExpr
      ? []
      : Object.entries(data).flatMap(([key, inner]) => {
          const here = [...path, Array.isArray(data) ? Number(key) : key]
          return [here, ...pathsOf(inner, here)]
        })

  fc.assert(
    fc.property(fc.array(step, { maxLength: 6 }), fc.boolean(), (steps, isCrlf) => {
      let text = isCrlf ? START.replaceAll('\n', '\r\n') : START
      let [data] = parseYaml(text)
      for (const { at, kind, value: given } of steps) {
        const paths = pathsOf(data)
        const path = paths[at % paths.length] ?? [0]
        const isInsert = paths.length === 0 || (kind === 'add' && typeof path.at(-1) === 'number')
        const above = path.slice(0, -1)
        const change = isInsert
          ? { path: above, value: valueAt(data, above).toSpliced(path.at(-1), 0, given) }
          : {
              path: kind === 'add' ? [...above, `new${at % 3}`] : path,
              value: kind === 'delete' ? undefined : given,
            }
        data = changed(data, change)
        text = changeText(text, data, false)
        expect(parseYaml(text)).toEqual([data])
      }
      expect(text.match(/# c\d/g).sort()).toEqual(START.match(/# c\d/g))
      expect(isCrlf ? /(?<!\r)\n/.test(text) : text.includes('\r')).toBe(false)
    }),
    { seed: 22, numRuns: Number(process.env.RUNS ?? 120) },
  )
})
