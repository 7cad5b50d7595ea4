import { expect, it } from 'vitest'
import { satisfies } from '../../src/inspect/tiers/version-range.ts'

it.each([
  ['20.19.0', '>=20.19', true],
  ['20.18.9', '>= 20.19', false],
  ['20.19.5', '>20.19', false],
  ['20.19.5', '<=20.19', true],
  ['22.1.0', '^20 || ^22', true],
  ['21.0.0', '^20 || ^22', false],
  ['21.0.0', '>=20 <21', false],
  ['22.9.0', '20 - 22', true],
  ['20.3.1', '20.x', true],
  ['20.3.1', '', true],
  ['1.3.0', '~1.2.3', false],
  ['0.3.0', '^0.2.3', false],
  ['0.0.4', '^0.0', true],
  ['4.0.0-rc.11', '^4.0.0-rc.9', true],
  ['4.0.0-rc.11', '^4.0.0-rc.12', false],
  ['4.0.0-rc.11', '4.0.0-rc.11', true],
  ['4.0.0', '^4.0.0-rc.11', true],
  ['4.0.0-rc.11', '^4.0.0', false],
  ['4.1.0-rc.1', '^4.0.0-rc.11', false],
  ['4.0.0-rc.11', '*', false],
  ['4.0.0', 'workspace:*', undefined],
  ['4.0.0', 'latest', undefined],
  ['next', '*', undefined],
])('%s in "%s" is %s', (version, range, expected) => {
  expect(satisfies(version, range)).toBe(expected)
})
