import { expect, it } from 'vitest'
import { fingerprint, shortFingerprint } from '../../src/system/hash.ts'

it.each([
  ['', 'cbf29ce484222325', 0x811c9dc5],
  ['a', 'af63dc4c8601ec8c', 0xe40c292c],
  ['foobar', '85944171f73967e8', 0xbf9cf968],
])('gives the FNV-1a values of "%s"', (text, long, short) => {
  expect([fingerprint(text), shortFingerprint(text)]).toEqual([long, short.toString(36)])
})

it('gives the stored mark of text beyond ASCII', () => {
  expect(shortFingerprint('é😀')).toBe('j37d7l')
})
