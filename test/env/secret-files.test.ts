import { join } from 'node:path'
import { expect, it } from 'vitest'
import { defineEnv, field } from '../../src/env/index.ts'
import { gatherEnv } from '../../src/env/layered.ts'
import { project } from '../support/app.ts'
import { gatherIn } from './support.ts'

const declarations = defineEnv({
  prefix: 'SHOP_',
  variables: {
    SHOP_CODE: field.text({ secret: true }),
    SHOP_NAME: field.text({ optional: true }),
    SHOP_KEY: field.text({ optional: true }),
    SHOP_KEY_FILE: field.text({ optional: true }),
  },
})

function gather(launch, files = {}) {
  const dir = project({ 'run/code': 'mounted\r\n', ...files })
  const env = gatherEnv({ name: 'shop', declarations, launch: { HOME: dir, ...launch } })
  return { ...env, dir, codes: env.problems.map(({ code }) => code) }
}

it('gives a declared secret the text of its file, and shows that origin', () => {
  const env = gather({ SHOP_CODE_FILE: 'run/code' }, { '.env': 'SHOP_CODE=low\nURL=x${SHOP_CODE}' })
  expect(env.variables.SHOP_CODE).toMatchObject({
    value: 'mounted',
    origin: { file: join(env.dir, 'run/code') },
    shadowed: [{ value: 'low' }],
  })
  expect(env).toMatchObject({ codes: [], values: { URL: 'xmounted' } })
})

it.each([
  ['the same layer', { SHOP_CODE: 'direct', SHOP_CODE_FILE: 'gone' }, '', 'direct'],
  ['a higher layer', { SHOP_CODE: 'direct' }, 'SHOP_CODE_FILE=gone', 'direct'],
  ['nowhere, when it is blank', { SHOP_CODE: '' }, 'SHOP_CODE_FILE=run/code', 'mounted'],
])('lets the variable itself win from %s', (_, launch, text, value) => {
  expect(gather(launch, { '.env': text })).toMatchObject({
    codes: [],
    values: { SHOP_CODE: value },
  })
})

it.each([
  ['run/gone', 'run/gone does not exist'],
  ['run/binary', 'run/binary is not text'],
  ['hunter2', 'the file that it names does not exist'],
])('is one error when %s cannot be read', (file, text) => {
  const { problems } = gather({ SHOP_CODE_FILE: file }, { 'run/binary': Buffer.from([0, 255]) })
  expect(problems).toMatchObject([
    { code: 'env-secret-file', severity: 'error', message: expect.stringContaining(text) },
  ])
})

it.each(['', '\n', ' \r\n'])('stops for the empty file %j, though there is a default', (text) => {
  const variables = { KEY: field.text({ secret: true, default: 'dev-key' }) }
  const { env, dir, lines } = gatherIn(
    { key: text },
    { launch: { KEY_FILE: './key' }, declarations: defineEnv({ variables }) },
  )
  expect(lines).toEqual(['shop: KEY_FILE cannot give KEY its value: key is empty'])
  expect(env.secretFiles).toEqual([join(dir, 'key')])
})

it('expands ~ in the name of the file', () => {
  expect(gather({ SHOP_CODE_FILE: '~/run/code' }).values.SHOP_CODE).toBe('mounted')
})

it('reads no file for a plain variable, or for a name that the app has declared', () => {
  const env = gather({ SHOP_CODE: 'x', SHOP_NAME_FILE: 'run/code', SHOP_KEY_FILE: 'run/code' })
  expect(env.declared.values).toEqual({ SHOP_CODE: 'x', SHOP_KEY_FILE: 'run/code' })
})

it('stops for a file that is gone, though the shell has a blank value', () => {
  const variables = { KEY: field.text({ secret: true, default: 'dev-key' }) }
  const { env } = gatherIn(
    { '.env': 'KEY_FILE=./gone' },
    { launch: { KEY: '' }, declarations: defineEnv({ variables }) },
  )
  expect(env.problems).toMatchObject([{ code: 'env-secret-file', severity: 'error' }])
})

it('takes a blank name of a file for none', () => {
  expect(gather({ SHOP_CODE_FILE: ' ' }).codes).toEqual(['env-missing'])
})
