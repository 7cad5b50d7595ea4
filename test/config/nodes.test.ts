import fc from 'fast-check'
import { dump } from 'js-yaml'
import { expect, it } from 'vitest'
import { inside, positionOf, spellingOf } from '../../src/config/place.ts'
import { parseYaml, placeOfFile } from '../../src/config/read/yaml.ts'

function leavesOf(value, path = []) {
  if (typeof value !== 'object' || value === null) return [[path, value]]
  return Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, [...path, key]))
}

it('finds the place and the spelling of every value, in any style', () => {
  const word = fc.constantFrom('a', 'b:1', '- c', '# d', '*e', 'f g', '')
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.oneof(word, fc.integer(), fc.constant(null)),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(word, tie('value'), { maxKeys: 3 }),
    ),
  }))
  const style = fc.record({
    flowLevel: fc.integer({ min: -1, max: 3 }),
    noArrayIndent: fc.boolean(),
  })
  const property = fc.property(
    value,
    style,
    fc.constantFrom('\n', '\r\n', ' # note\n\n'),
    (item, options, end) => {
      // An item that is there twice is written with an anchor and an alias.
      const text = dump([item, { again: item }], options)
        .trimEnd()
        .replaceAll('\n', end)
      const top = placeOfFile('cordis.yml', text)
      for (const [path, leaf] of leavesOf(parseYaml(text)[0])) {
        const written = spellingOf(inside(top, ...path)).value
        const { line, column } = positionOf(inside(top, ...path))
        expect(parseYaml(`- ${written}`)).toEqual([[leaf]])
        expect(
          text
            .split('\n')
            [line - 1].slice(column - 1)
            .startsWith(written),
        ).toBe(true)
      }
    },
  )
  fc.assert(property, { seed: 19, numRuns: 300 })
})

it.each([
  ['&self [*self]', [0], '1:1'],
  ['&self [a, *self]', [1], '1:11'],
  ['- a\n-\n-\n- ~\n-', [2], '3:1'],
  ['- a\n-\n-\n- ~\n-', [3], '4:3'],
  ['- [? a, b: 1, c]', [0, 2], '1:15'],
  ['- { { toString: 1 }: a }\n- b', [1], '2:3'],
  ['- { <<: [{}, { a: 2 }] }', [0, 'a'], '1:19'],
  ['- { a }', [0, 'a', 'b'], '1:5'],
  ['- { a: 1, <<: { a: 2 } }', [0, 'a'], '1:8'],
])('places in %j the path %j', (text, path, place) => {
  const { line, column } = positionOf(inside(placeOfFile('cordis.yml', text), ...path))
  expect(`${line}:${column}`).toBe(place)
})

it('has no spelling for what the file does not hold', () => {
  expect(spellingOf(inside(placeOfFile('a.yml', '- name: a'), 0, 'config'))).toBeUndefined()
})
