import { expect, it } from 'vitest'
import { parseSetting, withChange, withSetting } from '../../../src/tools/plugin/settings.ts'

const port = { __jsExpr: 'env.ACME_PORT' }
const config = {
  text: 'a',
  size: 1,
  list: [{}, { port: 1 }],
  port,
  server: { port },
  now: { __jsExpr: 'Date.now()' },
}
const set = (pair) => withSetting({ config }, parseSetting(pair)).config

it.each([
  '1.10',
  '+15550100',
  'Rule: be brief',
  '{text}',
  '5',
  'true',
  '[a, b]',
  '',
  ' #x',
  '"a" or "b"',
])('keeps %j as text over text', (text) => expect(set(`text=${text}`).text).toBe(text))

it.each([
  ...[
    '1.10',
    '+1',
    '007',
    '1e3',
    '0x1f',
    '.inf',
    '12345678901234567000',
    'a: b',
    '- a',
    '{text}',
    'a #b',
    '#fff',
    '*a',
    '[',
    '~',
    'True',
  ].map((text) => [text, text]),
  ['-1.5', -1.5],
  ['false', false],
  ['[a, 1]', ['a', 1]],
  ['{ a: 1 }', { a: 1 }],
  ['{}', {}],
  ['"5"', '5'],
  ['!!js a ? b : c', { __jsExpr: 'a ? b : c' }],
  ['!!js "env.A"', { __jsExpr: 'env.A' }],
])('reads %j for a new key', (text, value) => {
  expect(set(`new=${text}`).new).toEqual(value)
})

it('takes a padded number over a number, an index in brackets, null, and a new expression', () => {
  expect([set('size=0.50').size, set('size=2.0').size, set('size=100').size]).toEqual([0.5, 2, 100])
  expect(set('list[1].port=2').list).toEqual([{}, { port: 2 }])
  expect(set('text=null')).not.toHaveProperty('text')
  expect(set('port=!!js 1').port).toEqual({ __jsExpr: '1' })
})

it.each([
  ['port=1', '"port" is set by a !!js expression; set the variable ACME_PORT instead'],
  ['port=null', 'ACME_PORT'],
  ['port.x=1', 'ACME_PORT'],
  ['server={ host: a }', 'ACME_PORT'],
  ['now=1', 'edit the expression instead'],
  ['list.x=1', '"list" is a list, and has no item "x"'],
  ['list.-1=1', 'has no item'],
  ['list[3]=1', 'has no item'],
  ['new=[a]]', 'put quotes around it'],
])('refuses %s', (pair, text) => {
  expect(() => set(pair)).toThrow(text)
})

it('does not replace an expression that disables an entry', () => {
  expect(() => withChange({ disabled: port }, { path: ['disabled'], value: true })).toThrow(
    '"disabled" is set by',
  )
})
