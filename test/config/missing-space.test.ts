// YAML needs a space after a colon. Without it, a key and its value are read as one text.

import { expect, it, vi } from 'vitest'
import { bootApp, project } from '../support/app.ts'
import { runCli } from '../support/cli.ts'
import { scratch } from '../support/scratch.ts'

const SECRET = 'Qv7nR2xL9dT4wZ8c'
const IDLE = 'export const apply = () => {}'
const QUOTING = 'export function apply(_, config) { throw new Error(JSON.stringify(config)) }'
const entry = (rest) => `- id: a\n  name: ./a.mjs\n  ${rest}\n`

const IN_CONFIG = [
  `config: { token:${SECRET} }`,
  `config: { url:postgres://me:${SECRET}@db }`,
  `config:\n    token:${SECRET}`,
  `config:\n    port:81\n    password:two ${SECRET}\n    host:db`,
  `config:\n    db:\n      password:${SECRET}`,
  `config:\n    - token:${SECRET}`,
]

it.each(IN_CONFIG)("a plugin's error does not show the secret in %j", async (rest) => {
  const { lines } = await bootApp({ 'cordis.yml': entry(rest), 'a.mjs': QUOTING })
  expect(lines[0]).toMatch(/failed to start: .*\*\*\*/)
  expect(lines.join()).not.toContain(SECRET)
})

it.each([
  ...IN_CONFIG.map(entry),
  entry(`config: { token: { pin:${SECRET} } }`),
  entry(`config:{ token: ${SECRET} }`),
  entry(`token: ${SECRET}`),
  `- { name: ./a.mjs, token:${SECRET} }`,
])('the config command does not show the secret in %j', async (config) => {
  project({ 'cordis.yml': config, 'a.mjs': IDLE })
  vi.stubEnv('CORDIS_STATE_DIR', scratch())
  const { stdout, stderr } = await runCli('config')
  expect(stdout + stderr).toContain('./a.mjs')
  expect(stdout + stderr).not.toContain(SECRET)
})

it("quotes no value in a patch's stray key", async () => {
  const files = { 'cordis.yml': entry(''), 'a.mjs': IDLE, 'p.yml': `- { id: a, token:${SECRET} }` }
  const { warnings } = await bootApp(files, { patches: ['p.yml'] })
  expect(warnings).toEqual([expect.stringContaining('gets the key "token" from a patch')])
})

it.each([
  ['- { name: ./a.mjs, disabled:true }', 'has no space after "disabled:"'],
  ['- { name:./a.mjs }', 'has no space after "name:"'],
  [entry('config:{ port: 81 }'), 'has no space after "config:"'],
  [entry('config:\n    host:db\n    port: 81'), 'add a space after the colon on line 4'],
  [entry('config:\n    port: 81\n    host:db'), 'add a space after the colon on line 5'],
  ['- name:./a.mjs\n  id: a', 'add a space after the colon on line 1'],
])('%j does not start', async (config, text) => {
  const { lines } = await bootApp({ 'cordis.yml': config, 'a.mjs': IDLE })
  expect(lines).toEqual([expect.stringContaining(text)])
})

it.each([
  ['config:\n    port:81', 'config'],
  ['config: # mine\r\n\r\n    # its port\r\n    port:81\r\n    host:db', 'config'],
  ['config:\n    db:\n      url:postgres://db', 'config.db'],
])('%j gets a warning', async (rest, path) => {
  const { warnings } = await bootApp({ 'cordis.yml': entry(rest), 'a.mjs': IDLE })
  expect(warnings).toEqual([expect.stringContaining(`which YAML reads as text (at ${path})`)])
})

it.each([
  'config:\n    image: redis:7',
  'config:\n    image:\n      "redis:7"',
  'config:\n    images:\n      - redis:7',
  'config:\n    script: |-\n      port:81',
  'config:\n    url:\n      https://example.com',
  'config:\n    role:\n      arn:aws:iam::1:role/a',
  'config: { "user:write" }',
])('%j is taken as meant', async (rest) => {
  const { lines, warnings } = await bootApp({ 'cordis.yml': entry(rest), 'a.mjs': IDLE })
  expect([...(lines ?? []), ...warnings]).toEqual([])
})

it('takes the text of a patch in code as meant', async () => {
  const patches = [{ id: 'a', merge: { image: 'redis:7' } }]
  const files = { 'cordis.yml': entry(''), 'a.mjs': IDLE }
  const { lines, warnings } = await bootApp(files, { patches })
  expect([...lines, ...warnings]).toEqual([])
})
