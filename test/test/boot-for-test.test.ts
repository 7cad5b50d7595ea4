import { readdirSync } from 'node:fs'
import { join } from 'node:path'
import { text } from 'node:stream/consumers'
import { pathToFileURL } from 'node:url'
import { expect, it, vi } from 'vitest'
import { defineEnv, field } from '../../src/env/index.ts'
import { bootForTest } from '../../src/test/index.ts'
import { project } from '../support/app.ts'
import { install, scratch } from '../support/scratch.ts'

const FILES = {
  '.env': 'SHOP_PORT=1',
  'cordis.env.mjs': `import { defineEnv, field } from 'cordis-boot/env'
    export default defineEnv({
      variables: {
        SHOP_PORT: field.integer({ default: 80 }),
        SHOP_NAME: field.text(),
        SHOP_CODE: field.text({ secret: true, optional: true }),
      },
      checksums: { default: ['*.yml'] },
    })`,
  'cordis.yml': `- id: api
  name: ./api.mjs
  inject: [launcher]
  config: { port: !!js process.env.SHOP_PORT, cwd: !!js process.cwd() }`,
  'cordis.prod.patch.yml': '- { id: api, merge: { port: prod, tls: true } }',
  'api.mjs': 'export const apply = (ctx, config) => void ctx.provide("api", config)',
}
const configOf = (files = {}) =>
  join(install(project({ ...FILES, ...files }), 'cordis-boot'), 'cordis.yml')
const env = { SHOP_NAME: 'shop' }
const using = (use) => [{ id: 'api', use }]

it('runs trees side by side, and touches neither the environment nor the disk', async () => {
  const state = scratch()
  vi.stubEnv('SHOP_PORT', '2')
  const before = { ...process.env }
  const config = pathToFileURL(configOf())
  const [usual, other] = await Promise.all([
    bootForTest(config, { env: { ...env, CORDIS_STATE_DIR: state } }),
    bootForTest(config, { env: { ...env, SHOP_PORT: '81' } }),
  ])
  expect(usual.ctx.api.port).toBe('80')
  expect(other.ctx.api.port).toBe('81')
  expect(other.launcher).toMatchObject({ state: 'ready', env: { SHOP_PORT: '81' } })
  expect(usual.launcher.variables.SHOP_PORT.origin.layer).toBe('default')
  await Promise.all([usual.stop(), other[Symbol.asyncDispose](), other.stop()])
  expect(other.launcher.state).toBe('stopping')
  expect({ ...process.env }).toEqual(before)
  expect(readdirSync(state)).toEqual([])
})

it("lays the test's patches over the mode's", async () => {
  const patches = [{ id: 'api', merge: { port: 5 } }]
  await using app = await bootForTest(configOf(), { env, mode: 'prod', patches })
  expect(app.ctx.api).toMatchObject({ port: 5, tls: true })
  expect(app.warnings).toEqual([])
})

it('gives a plugin streams, a command and a way to ask for an exit', async () => {
  const shout = ({ launcher }) =>
    launcher.hold(
      launcher.ready.then(async () => {
        launcher.stdout.write(`${launcher.command} ${await text(launcher.stdin)}`)
        launcher.warn('done')
        launcher.exit(3)
        launcher.restart()
      }),
    )
  await using app = await bootForTest(configOf(), { env, command: 'say', patches: using(shout) })
  app.launcher.stdin.end('hello')
  expect(await app.launcher.exited).toBe(3)
  expect(app.launcher).toMatchObject({ exitStatus: 3, state: 'stopping' })
  expect(app.launcher.stdout.read()).toBe('say hello')
  expect(app.warnings).toEqual(['test: done'])
})

it('gives warnings as lines and as problems', async () => {
  await using app = await bootForTest(configOf(), { env: { ...env, CORDIS_OTHER: 'x' } })
  expect(app.warnings).toEqual([expect.stringContaining('warning: CORDIS_OTHER')])
  expect(app.problems()).toMatchObject([{ code: 'env-undeclared' }])
})

it.each([
  ['env-missing', {}, {}],
  ['env-invalid', {}, { env: { ...env, SHOP_PORT: 'x' } }],
  ['env-undeclared', {}, { env: { ...env, CORDIS_OTHER: 'x' }, strict: true }],
  ['env-declarations-failed', { 'cordis.env.mjs': 'throw 1' }, {}],
])('rejects with %s', async (code, files, options) => {
  await expect(bootForTest(configOf(files), options)).rejects.toMatchObject({
    problems: [{ code }],
  })
})

it('masks a secret of its own environment', async () => {
  const leak = ({ launcher }) => Promise.reject(`bad ${launcher.env.SHOP_CODE}`)
  const options = { env: { ...env, SHOP_CODE: 'hunter2-x' }, patches: using(leak) }
  await expect(bootForTest(configOf(), options)).rejects.toThrow(
    'the plugin given for "api" failed to start: bad ***',
  )
})

it('masks a secret flag', async () => {
  const leak = ({ launcher }) => Promise.reject(`bad ${launcher.flags.password} of ann`)
  const options = { env, flags: { password: 'hunter2-x', user: 'ann' }, patches: using(leak) }
  await expect(bootForTest(configOf(), options)).rejects.toThrow('bad *** of ann')
})

it("follows its own settings, and not the shell's", async () => {
  vi.stubEnv('CORDIS_LOG_FORMAT', 'json')
  vi.stubEnv('CORDIS_SNAPSHOT', 'record')
  await using app = await bootForTest(configOf(), { env })
  app.launcher.warn('plain')
  expect(app.warnings).toEqual(['test: plain'])
  expect(app.launcher.env.CORDIS_SNAPSHOT).toBeUndefined()
})

it('lets the caller import the declarations and the plugins', async () => {
  const loaded = []
  const load = (url) => {
    loaded.push(url.split('/').at(-1))
    return import(url)
  }
  await using app = await bootForTest(configOf(), { env, import: load })
  expect(loaded).toEqual(['cordis.env.mjs', 'api.mjs'])
  expect(app.warnings).toEqual([])
})

it.each([
  [{ patchs: [] }, 'did you mean "patches"?'],
  [{ fakes: [] }, 'it takes env, argv, patches'],
  [{ env: { UNSET: undefined, SHOP_PORT: 0 } }, 'whose values are text'],
  [{ timeout: '5s' }, '"timeout" of bootForTest() must be a number of milliseconds'],
  [{ patches: () => [] }, 'must be a list of patches'],
])('refuses the options %j', async (options, text) => {
  await expect(bootForTest(configOf(), options)).rejects.toThrow(text)
})

it('names its import option for TypeScript that Node cannot load, unless it was given', async () => {
  const config = configOf({
    'cordis.yml': '- name: ./page.tsx\n- name: ./gone.mjs',
    'page.tsx': '',
  })
  const { problems } = await bootForTest(config, { env }).catch((error) => error)
  expect(problems).toMatchObject([
    { hint: expect.stringMatching(/tsx.*; under vitest, .* import:/), cause: expect.any(Error) },
    { code: 'module-missing' },
  ])
  await expect(bootForTest(config, { env, import: (url) => import(url) })).rejects.not.toThrow(
    'under vitest',
  )
})

it('takes a lone patch, and says where a missing variable goes', async () => {
  const patches = { id: 'api', merge: { port: 1 } }
  await using app = await bootForTest(configOf(), { env, patches })
  expect(app.ctx.api.port).toBe(1)
  await expect(bootForTest(configOf())).rejects.toThrow('is required; set it in the env option')
})

it('refuses fake timers, under which it would hang', async () => {
  vi.useFakeTimers()
  const booting = bootForTest(configOf())
  vi.useRealTimers()
  await expect(booting).rejects.toThrow('needs real timers')
})

it('takes declarations in place of those beside the config', async () => {
  const declarations = defineEnv({ variables: { SHOP_PORT: field.text({ default: 'mine' }) } })
  const config = configOf()
  await using app = await bootForTest(config, { declarations })
  expect(app.ctx.api.port).toBe('mine')
})
