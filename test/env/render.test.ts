import * as v from 'valibot'
import { expect, it } from 'vitest'
import { z } from 'zod'
import { renderDeclarations } from '../../src/env/declarations/describe.ts'
import { defineEnv, field } from '../../src/env/index.ts'
import { gatherIn } from './support.ts'

const declarations = defineEnv({
  variables: {
    PORT: field.integer({ min: 1, default: 8080, description: 'Port\nEVIL=1 | <b>' }),
    MOTTO: field.text({ default: 'it\'s "${PORT}" #1\n' }),
    SEED: field.text({ secret: true, default: 'hunter2' }),
    API_KEY: z
      .string()
      .default('hunter2')
      .meta({ examples: ['hunter2'] }),
    DB: field.url({ default: 'pg://app:hunter2@db/app' }),
    STATE: field.path({ default: (env) => env.HOME }),
    LEVEL: z.enum(['info', 'debug']).default('info'),
    NAME: v.string(),
    HOOK: z
      .string()
      .optional()
      .meta({ examples: ['https://h/?token=hunter2'] }),
  },
})

it.each(['json-schema', 'example', 'markdown'])("keeps a secret's default out of %s", (format) => {
  expect(renderDeclarations(declarations, format)).not.toContain('hunter2')
})

it('renders JSON Schema', () => {
  expect(JSON.parse(renderDeclarations(declarations, 'json-schema'))).toMatchObject({
    type: 'object',
    required: ['NAME'],
    properties: {
      PORT: { type: 'integer', minimum: 1, default: 8080 },
      SEED: { writeOnly: true },
      LEVEL: { enum: ['info', 'debug'], default: 'info' },
      NAME: { type: 'string' },
    },
  })
})

it('renders an example that sets only what is required', () => {
  const { env, lines } = gatherIn({ '.env': renderDeclarations(declarations, 'example') })
  const setByFile = Object.keys(env.values).filter(
    (name) => env.variables[name].origin.layer === 'project',
  )
  expect(setByFile).toEqual(['NAME'])
  expect(lines).toEqual([])
})

it('renders an example whose defaults read back', () => {
  const { env, lines } = gatherIn({
    '.env': renderDeclarations(declarations, 'example').replace(/^# (PORT|MOTTO)=/gm, '$1='),
  })
  expect(env.values).toMatchObject({ PORT: '8080', MOTTO: 'it\'s "${PORT}" #1\n' })
  expect(lines).toEqual([])
})

it('renders a Markdown table with its text escaped', () => {
  const rows = renderDeclarations(declarations, 'markdown').split('\n')
  expect(rows[2]).toBe(
    '| `PORT` | a whole number of at least 1 | no | 8080 | Port EVIL=1 \\| \\<b> |',
  )
  expect(rows[4]).toBe('| `SEED` | text, secret | no | (not shown) |  |')
  expect(rows[9]).toBe('| `NAME` | valibot | yes |  |  |')
})
