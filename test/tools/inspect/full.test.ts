import { existsSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { createApp } from '../../../src/app/app.ts'
import { DEADLINES } from '../../../src/system/wait.ts'
import { findInWorker, snapshotOf } from '../../../src/tools/inspect/resolve.ts'
import { serveJob } from '../../../src/tools/worker/serve.ts'
import { nodeArguments, runWorker } from '../../../src/tools/worker/spawn.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { fakeProcess } from '../../support/fake-process.ts'
import { binPath } from '../../support/spawn.ts'
import {
  codesOf,
  declare,
  enterProject,
  SHOP,
  startJob,
  stateFiles,
  variablesOf,
} from './support.ts'

// A debugger session would reset the coverage counts. The cache tests run the real module,
// in a child process.
vi.mock('../../../src/system/modules.ts', () => ({ loadedModules: () => [import.meta.filename] }))

isolateProcessEnv()

const enterWithPlugin = (source, more = {}) =>
  enterProject({ 'cordis.yml': '- name: ./a.mjs', 'a.mjs': source, ...more })
const trialBoot = () => startJob({ kind: 'boot' }).done
const statesOf = ({ lastBoot }) => lastBoot.value.entries.map(({ state }) => state)

describe('the worker of a full resolution', () => {
  it('announces each step, answers and exits', async () => {
    enterProject()
    const { done, messages, exited } = startJob({ timeout: 20_000 })
    expect(variablesOf(await done).SHOP_HOST.value).toBe('default-host')
    expect(messages.flatMap(({ step }) => step ?? [])).toEqual([
      { doing: 'importing the declarations', ms: 20_000 },
      { doing: 'importing the plugins', ms: 20_000 },
    ])
    expect((await exited).status).toBe(0)
  })

  it('imports no plugin at kind "declarations", and writes no cache unless asked', async () => {
    enterWithPlugin('throw new Error("imported")')
    expect(await startJob({ kind: 'declarations', writesCache: false }).done).toMatchObject({
      problems: [],
      plugins: { status: 'unavailable' },
    })
    expect(stateFiles()).toEqual({})
  })

  it("finds a package's version above a nested package.json that has none", async () => {
    enterProject({
      'cordis.yml': [
        '- name: "@acme/pkg"',
        '- name: ./a.mjs',
        '- name: "data:text/javascript,export function apply() {}"',
      ].join('\n'),
      'a.mjs': 'export const inject = ["x"]; export default function () {}',
      'node_modules/@acme/pkg/package.json': '{ "version": "3.1.4", "main": "esm/index.js" }',
      'node_modules/@acme/pkg/esm/package.json': '{ "type": "module" }',
      'node_modules/@acme/pkg/esm/index.js': 'export function apply() {}',
    })
    const { entries } = (await startJob().done).plugins.value
    expect(entries.map(({ version }) => version?.value)).toEqual(['3.1.4', undefined, undefined])
    expect(entries[1].problem).toEqual({ code: 'export-hidden', severity: 'warning' })
  })

  it.each([
    ['throw new Error("broken")', 'failed to load: broken'],
    ['await new Promise(() => {})', 'did not finish importing'],
  ])('reports declarations that run %s', async (source, text) => {
    enterWithPlugin('', { 'cordis.env.mjs': source })
    process.env.CORDIS_BOOT_TIMEOUT_MS = source.startsWith('await') ? '50' : '30000'
    expect((await startJob().done).problems).toMatchObject([
      { code: 'env-declarations-failed', message: expect.stringContaining(text) },
    ])
  })

  it('warns once when the cache cannot be written', async () => {
    process.env.CORDIS_STATE_DIR = join(enterWithPlugin('export function apply() {}'), 'a.mjs')
    expect((await startJob().done).problems).toMatchObject([
      { code: 'cache-not-written', severity: 'warning' },
    ])
  })

  it('reports a cordis that fails to import', async () => {
    enterWithPlugin('')
    vi.doMock('../../../src/tools/check/check.ts', () =>
      Promise.reject(new Error('no such export')),
    )
    const snapshot = await startJob().done
    vi.doUnmock('../../../src/tools/check/check.ts')
    expect(codesOf(snapshot)).toEqual(['cordis-unusable'])
  })

  it.each([
    ['check', 'EADDRINUSE', []],
    ['check', 'EIO', ['uncaught']],
    ['boot', 'EADDRINUSE', ['uncaught']],
  ])('in a %s job, takes an uncaught %s for %j', async (kind, code, codes) => {
    enterWithPlugin('process.emit("imported"); export function apply() {}')
    const { proc, done } = startJob({ kind })
    process.once('imported', () =>
      proc.emit('uncaughtException', Object.assign(new Error(code), { code })),
    )
    expect(codesOf(await done)).toEqual(codes)
  })

  it('reports a working directory that is gone', async () => {
    enterWithPlugin('')
    const { proc, exited } = fakeProcess()
    const messages = []
    proc.stdin.end(JSON.stringify({ kind: 'declarations', app: createApp({ name: 'shop' }) }))
    vi.spyOn(process, 'cwd').mockImplementationOnce(() => {
      throw new Error('uv_cwd')
    })
    await serveJob(proc, {}, (line) => messages.push(JSON.parse(line)))
    expect(messages.at(-1).failure.message).toContain('uncaught exception: uv_cwd')
    expect((await exited).status).toBe(0)
  })

  it('takes a finished environment as it is, and masks the secrets that it is told of', async () => {
    enterWithPlugin('throw new Error(`${process.env.PLAIN} ${process.env.A}`)', { '.env': 'A=1' })
    const { proc } = fakeProcess()
    const messages = []
    const app = createApp({ name: 'shop', launch: { PLAIN: 'open-sesame' } })
    proc.stdin.end(JSON.stringify({ kind: 'check', app, resolved: { secrets: ['PLAIN'] } }))
    await serveJob(proc, {}, (line) => messages.push(JSON.parse(line)))
    expect(messages.at(-1).result.problems).toMatchObject([
      { message: expect.stringContaining('failed to import: *** undefined') },
    ])
  })

  it('reports an uncaught error, and disposes what had started', async () => {
    enterWithPlugin(
      `export async function apply(ctx) {
      ctx.effect(() => () => { process.env.DISPOSED = 'yes' })
      process.env.STARTED = 'yes'
      await new Promise(() => {})
    }`,
    )
    const { proc, messages, done } = startJob({ kind: 'boot' })
    await vi.waitFor(() => expect(process.env.STARTED).toBe('yes'), 30_000)
    proc.emit('unhandledRejection', 'lost')
    await done
    expect(messages.at(-1).failure).toMatchObject({
      code: 'uncaught',
      message: 'unhandled rejection: lost',
    })
    expect(process.env.DISPOSED).toBe('yes')
  })
})

describe('the trial boot of check --boot', () => {
  it('keeps the states and times, and stores no checksum', async () => {
    enterProject()
    const snapshot = await trialBoot()
    expect(snapshot.lastBoot.value).toMatchObject({ ok: true, ms: expect.any(Number) })
    expect(snapshot.lastBoot.value.entries[3]).toMatchObject({
      specifier: './cache.mjs',
      provides: ['cache'],
      startMs: expect.any(Number),
    })
    expect(statesOf(snapshot)).toEqual(['active', 'active', 'active', 'active', 'disabled'])
    expect(Object.keys(stateFiles()).join()).not.toContain('checksums')
  })

  it('keeps the states that a failed boot ended with', async () => {
    enterProject({
      ...SHOP,
      'cache.mjs': 'export function apply(ctx) { ctx.plugin(() => { throw new Error("full") }) }',
    })
    const snapshot = await trialBoot()
    expect(codesOf(snapshot)).toEqual(['child-failed', 'service-unmet'])
    expect(statesOf(snapshot)).toEqual(['active', 'active', 'waiting', 'active', 'disabled'])
    expect(snapshot.lastBoot.value).toMatchObject({
      ok: false,
      entries: { 3: { problem: { code: 'child-failed' } } },
    })
  })

  it('provides a launcher that is never ready, and prints logs but not problems', async () => {
    const dir = enterWithPlugin(
      `export const inject = ['launcher']
      export function apply(ctx) {
        const { launcher } = ctx
        launcher.ready.then(() => launcher.warn('ready'))
        launcher.hold(Promise.resolve())
        launcher.warn(launcher.state + ' ' + launcher.projectOrigin('A').file)
        ctx.logger.warn('logged')
        ctx.effect(() => () => launcher.warn(launcher.state))
      }`,
      { '.env': 'A=1', 'cordis.yml': '- name: ./a.mjs\n- { name: ./gone.mjs, optional: true }' },
    )
    const stderr = vi.spyOn(process.stderr, 'write').mockReturnValue(true)
    expect(await trialBoot()).toMatchObject({
      lastBoot: { value: { ok: true } },
      problems: [{ code: 'module-missing', severity: 'warning' }],
    })
    expect(stderr.mock.calls.flat()).toEqual([
      `shop: starting ${join(dir, '.env')}\n`,
      'shop: ./a.mjs logged a warning: logged\n',
      'shop: stopping\n',
    ])
  })

  it.each([
    ['ctx.launcher.exit()', [{ code: 'check-cut-short', severity: 'warning' }]],
    ['ctx.launcher.restart()', [{ code: 'check-cut-short', severity: 'error' }]],
    ['process.emit("SIGHUP")', [{ code: 'aborted', severity: 'error' }]],
    ['ctx.root.fiber.dispose()', []],
  ])('ends when a plugin calls %s', async (call, expected) => {
    enterWithPlugin(
      `export const inject = ['launcher']; export function apply(ctx) { void ${call} }`,
    )
    expect((await trialBoot()).problems).toMatchObject(expected)
  })

  it('has a duration but no entries for an unreadable config, and caches no plugins', async () => {
    enterProject({ 'cordis.yml': '- name: [' })
    const { config, plugins, lastBoot } = await trialBoot()
    expect({ config, plugins, lastBoot }).toMatchObject({
      config: { status: 'unavailable' },
      plugins: { status: 'unavailable' },
      lastBoot: { value: { ok: false } },
    })
    expect(lastBoot.value.ms).toBeGreaterThan(0)
    expect(Object.keys(stateFiles()).join()).not.toContain('plugins.json')
  })

  it('saves no edit that a plugin makes, and does not warn of that', async () => {
    enterWithPlugin(`export function apply(ctx, config) {
      if (!config) ctx.fiber.entry.parent.tree.update(ctx.fiber.entry.options.id, { config: { a: 1 } })
    }`)
    expect((await trialBoot()).problems).toEqual([])
    expect(readFileSync('cordis.yml', 'utf8')).toBe('- name: ./a.mjs')
  })

  it('starts nothing when the environment is invalid', async () => {
    enterWithPlugin(
      'export function apply() { process.getBuiltinModule("fs").writeFileSync("ran", "") }',
      { 'cordis.env.mjs': declare('{ variables: { NEEDED: field.text() } }') },
    )
    expect(codesOf(await trialBoot())).toEqual(['env-missing'])
    expect(existsSync('ran')).toBe(false)
  })
})

describe('the parent of a full resolution', () => {
  function ask(options = {}) {
    const app = createApp({ name: 'shop', ...options })
    return snapshotOf(app, () => findInWorker(app, { writesCache: false }))
  }

  it.each([
    [
      'process.exit(0)',
      'check-cut-short',
      'the process ended with status 0 while importing the plugins',
    ],
    [
      'process.getBuiltinModule("fs").writeSync(3, "{ half"); process.kill(process.pid, "SIGKILL")',
      'check-cut-short',
      'the process ended with SIGKILL',
    ],
    [
      `setTimeout(() => { throw new Error('late') })
      await new Promise((done) => setTimeout(done, 60_000))`,
      'uncaught',
      'uncaught exception in ./a.mjs: late',
    ],
  ])(
    'gives a fast snapshot and a problem for a module that runs %s',
    async (source, code, message) => {
      enterWithPlugin(source)
      expect(await ask()).toMatchObject({
        config: { status: 'resolved' },
        problems: [{ code, severity: 'error', message: expect.stringContaining(message) }],
      })
    },
  )

  it('kills a child that blocks its event loop', async () => {
    enterWithPlugin('', { 'cordis.env.mjs': 'for (;;);' })
    const { problems } = await ask({ timeout: 300, deadlines: { ...DEADLINES, worker: 200 } })
    expect(problems[0].message).toBe(
      'project code blocked the process for over 300 ms while importing the declarations',
    )
  })

  it('reports a child that cannot be started', async () => {
    expect((await ask({ cwd: join(enterWithPlugin(''), 'gone') })).problems[0].message).toMatch(
      /^the check failed .* while starting$/,
    )
  })

  it('reports a variable that no process can be given', async () => {
    enterWithPlugin('')
    const { problems } = await ask({ launch: { ODD: 'a\0b' } })
    expect(problems[0].message).toMatch(/^the check failed: .*null bytes/)
  })

  it('reports a child that exits before it has read its job', async () => {
    enterWithPlugin('')
    const { problems } = await ask({
      launch: { NODE_OPTIONS: '--no-such-flag' },
      overrides: { LARGE: 'x'.repeat(4 << 20) },
    })
    expect(problems[0].message).toMatch(
      /^the process ended with status 9 while starting: .*such-flag/,
    )
  })

  it('passes on only the Node flags that affect module loading', () => {
    const flags = [
      '-e',
      'code',
      '--import',
      'tsx',
      '--inspect-brk=0',
      '--env-file',
      '.env',
      '--conditions=dev',
      '--watch',
    ]
    vi.spyOn(process, 'execArgv', 'get').mockReturnValue(flags)
    expect(nodeArguments('worker')).toEqual([
      '--import',
      'tsx',
      '--conditions=dev',
      binPath('worker'),
    ])
  })
})

describe('the evaluated tree', () => {
  it('has what each plugin would get, and no secret', async () => {
    const plugin = (Config) => `export const Config = ${Config}; export const apply = () => {}`
    enterProject({
      '.env': 'DB_URL=pg://me:hunter2-x@db\nAPI_KEY=sk-123456789',
      'cordis.yml': `
- { name: cordis:group, config: [{ name: ./plain.mjs, disabled: true, config: 1 }] }
- name: ./plain.mjs
  config:
    url: !!js process.env.DB_URL
    basic: !!js btoa(process.env.API_KEY)
    unset: !!js process.env.UNSET
    odd: !!js "[/a/, () => {}, NaN, 1n, 2, null]"
- { name: ./typed.mjs, config: { late: !!js ctx.loader.name } }
- { name: ./typed.mjs, config: {} }
- { name: ./gone.mjs, config: !!js 1 + 1 }`,
      'plain.mjs': plugin(),
      'typed.mjs': plugin(`{ '~standard': {
        validate: (value) => ({ value: { port: 80, ...value } }),
        jsonSchema: { input: () => ({ type: 'object' }) },
      } }`),
    })
    const entries = (await startJob({ withTree: true }).found).tree
    expect(entries.slice(1).map(({ options }) => options.config)).toEqual([
      {
        url: 'pg://me:***@db',
        basic: '***',
        odd: ['(an instance of RegExp)', '(a function)', '(NaN)', '(1)', 2, null],
      },
      { late: { __jsExpr: 'ctx.loader.name' } },
      { port: 80 },
      { __jsExpr: '1 + 1' },
    ])
    expect(entries[3].schema).toEqual({ type: 'object' })
  })
})

it('a worker says who ends it', async () => {
  enterWithPlugin('globalThis.endWorker(); export function apply() {}')
  const { proc, messages, done } = startJob()
  globalThis.endWorker = () => proc.emit('exit', 3)
  await done.catch(() => {})
  expect(messages.find(({ failure }) => failure).failure).toMatchObject({
    message: expect.stringContaining('status 3 while importing the plugins'),
    position: { line: expect.any(Number) },
  })
})

it('a worker blames the config for an exit that has no caller in the project', async () => {
  const dir = enterWithPlugin('globalThis.endWorker(); export function apply() {}')
  const { proc, done } = startJob()
  globalThis.endWorker = () => {
    const { stackTraceLimit } = Error
    Error.stackTraceLimit = 0
    proc.emit('exit', 13)
    Error.stackTraceLimit = stackTraceLimit
  }
  expect((await done).problems[0].position).toEqual({ file: join(dir, 'cordis.yml') })
})

it("a worker's stderr is shown only for why it died", async () => {
  const dir = enterProject({
    'bin.mjs': 'console.error("noise"); throw new TypeError("no licence")',
  })
  const write = vi.spyOn(process.stderr, 'write')
  const app = createApp({ name: 'shop', bin: [join(dir, 'bin.mjs')] })
  expect((await runWorker({ kind: 'check', app })).failure.message).toMatch(/: no licence$/)
  expect(write).not.toHaveBeenCalled()
})
