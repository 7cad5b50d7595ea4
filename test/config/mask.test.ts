import { expect, it } from 'vitest'
import { maskComposed } from '../../src/config/composed.ts'

it("masks a secret's default in a schema, and no setting that is called default", () => {
  const schema = {
    properties: {
      token: { anyOf: [{ default: 'open-sesame' }] },
      default: { type: 'string', default: 'red' },
    },
  }
  const [masked] = maskComposed(
    [{ options: { name: 'a' }, specifier: 'a', schema }],
    (text) => text,
  )
  expect(masked.schema).toEqual({
    properties: { token: { anyOf: [{ default: '***' }] }, default: schema.properties.default },
  })
})
