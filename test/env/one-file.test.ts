// The three-line bin treats our own variables as every other bin does.
import { join } from 'node:path'
import { expect, it } from 'vitest'
import { boot, loadEnv } from '../../src/index.ts'
import { scratch } from '../support/scratch.ts'
import { isolateProcessEnv } from './support.ts'

isolateProcessEnv()

function warningsOf(text) {
  const warnings = []
  loadEnv('shop', scratch({ '.env': text }), (line) => warnings.push(line))
  return warnings
}

it.each(['CORDIS_MODE', 'CORDIS_SNAPSHOT', 'CORDIS_HTTP_HOST'])('takes no %s from .env', (name) => {
  expect(warningsOf(`${name}=replay\nA=1`)).toEqual([
    expect.stringContaining(`.env:1: warning: ${name} cannot be set in a .env file`),
  ])
  expect([process.env[name], process.env.A]).toEqual([undefined, '1'])
})

it('warns of the $name of a variable, and of no other', () => {
  expect(warningsOf('port=1\nA=db:$port\nB=pa$word')).toEqual([
    expect.stringContaining('.env:2: warning: A holds a "$" that stays as written'),
  ])
})

it.each([
  ['CORDIS_SNAPSHOT', 'Replay', 'did you mean "replay"?'],
  ['CORDIS_MODE', '../x', 'must be text that matches'],
  ['CORDIS_STRICT', 'ture', 'must be true or false'],
])('starts nothing under %s=%s', async (name, value, text) => {
  process.env[name] = value
  const started = []
  const builtins = { live: () => void started.push('live') }
  const config = join(scratch({ 'cordis.yml': '- name: cordis:live' }), 'cordis.yml')
  await expect(boot('shop', config, { builtins })).rejects.toMatchObject({
    message: expect.stringContaining(text),
    problems: [{ code: 'env-invalid' }],
  })
  expect(started).toEqual([])
})

it('says that `env` in an expression needs the declarations', async () => {
  const config = join(
    scratch({ 'cordis.yml': '- { name: cordis:a, config: !!js env.A }' }),
    'cordis.yml',
  )
  await expect(boot('shop', config, { builtins: { a() {} } })).rejects.toThrow(
    'give loadEnv the declarations, or write process.env.A',
  )
})
