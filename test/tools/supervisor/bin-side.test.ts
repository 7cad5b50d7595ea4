// What a supervised bin says and does, run inside this process.
import { expect, it, onTestFinished, vi } from 'vitest'
import { ownProcess } from '../../../src/bin/index.ts'
import { boot, loadEnv } from '../../../src/index.ts'
import { fakeProcess } from '../../support/fake-process.ts'
import { enter, eventually, project } from './support.ts'

// A debugger session would reset the coverage counts.
vi.mock('../../../src/system/modules.ts', async (original) => ({
  ...(await original()),
  watchModules: () => () => ['/lib.mjs'],
}))

function supervised(files, start = {}, more = {}) {
  const app = project({ 'app.mjs': 'export function apply() {}', ...files })
  enter(app.dir)
  const fake = fakeProcess()
  const sent = []
  const proc = Object.assign(fake.proc, {
    env: { CORDIS_SUPERVISOR_PID: String(process.ppid), NODE_DISABLE_COMPILE_CACHE: '1' },
    ppid: process.ppid,
    connected: true,
    execArgv: [],
    send: (message, done) => done(void sent.push(message)),
    ...more,
  })
  proc.on('newListener', (event) => {
    if (event === 'message')
      setImmediate(() => {
        proc.emit('message', { from: 'a plugin' })
        proc.emit('message', { supervision: 'start', ...start })
      })
  })
  async function run() {
    const launch = await ownProcess('shop', {}, proc)
    const env = loadEnv('shop', await launch.envOptions(launch.config))
    const ctx = await boot('shop', launch.config, launch.bootOptions(env))
    launch.ready(ctx)
    onTestFinished(() => ctx.fiber.dispose())
    return { ctx, env }
  }
  return { ...app, ...fake, sent, run }
}

it('reports its boot with the files to watch, and leaves a second signal to the supervisor', async () => {
  const bin = supervised({}, { watch: true })
  await bin.run()
  expect(bin.proc.env).not.toHaveProperty('CORDIS_SUPERVISOR_PID')
  expect(bin.sent).toContainEqual({ supervision: 'booting', timeout: 30_000 })
  expect(bin.sent.at(-1)).toEqual({
    supervision: 'ready',
    files: [bin.path('cordis.yml'), '/lib.mjs'],
  })
  bin.proc.emit('message', { supervision: 'stop', signal: 'SIGINT' })
  bin.proc.emit('SIGTERM')
  expect((await bin.exited).status).toBe(130)
})

it('leaves its modules to a plugin-hmr that can reload them', async () => {
  vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, node: '24.0.0' })
  const execArgv = ['--expose-internals']
  const files = {
    'cordis.yml': '- name: plugin-hmr',
    'node_modules/plugin-hmr/index.js': 'exports.apply = () => {}',
  }
  const bin = supervised(files, { watch: true }, { execArgv })
  await bin.run()
  expect(bin.sent.at(-1).files).toEqual([bin.path('cordis.yml')])
})

it.each([true, false])('names the files of a failed boot, if watch is %s', async (watch) => {
  const bin = supervised({ 'cordis.yml': '- name: ./gone.mjs' }, { watch })
  await expect(bin.run()).rejects.toThrow('does not exist')
  bin.proc.emit('exit', 1)
  const [failed, ...more] = bin.sent.filter(({ supervision }) => supervision === 'failed')
  expect([failed.files.includes(bin.path('gone.mjs')), more]).toEqual([watch, []])
})

it('beats until the boot ends, and reports an edit that it saves', async () => {
  const bin = supervised({
    'cordis.yml': '- { id: a, name: ./app.mjs }',
    'app.mjs': `export async function apply(ctx, config) {
      globalThis.editable = ctx
      if (!config?.size) await new Promise((resolve) => ctx.root.on('go', resolve))
    }`,
  })
  const running = bin.run()
  await eventually(() => expect(bin.sent.length > 2 && globalThis.editable).toBeTruthy())
  globalThis.editable.emit('go')
  await running
  await globalThis.editable.fiber.update({ size: 2 })
  await eventually(() =>
    expect(bin.sent.at(-1)).toMatchObject({ supervision: 'wrote', file: bin.path('cordis.yml') }),
  )
})

it('takes the values that it is given in place of broken files', async () => {
  const fileLayers = [{ name: 'project', file: '/.env', values: { A: { value: 'hid', line: 2 } } }]
  const bin = supervised(
    { '.env': 'B=${B2}\nB2=${B}', 'cordis.env.mjs': 'broken' },
    { fileLayers, skipDeclarations: true },
  )
  const { env } = await bin.run()
  expect(env.variables.A).toMatchObject({ value: 'hid', origin: { file: '/.env', line: 2 } })
  expect(env.values.B).toBeUndefined()
})

it('ends by a signal that nothing listens for', async () => {
  const killed = []
  const bin = supervised({}, {}, { pid: 7, kill: (...args) => killed.push(args) })
  await bin.run()
  bin.proc.emit('message', { supervision: 'stop', signal: 'SIGQUIT' })
  expect(killed).toEqual([[7, 'SIGQUIT']])
})

it('stops with one line if the supervisor is gone', async () => {
  const bin = supervised({}, {}, { connected: false })
  await ownProcess('shop', {}, bin.proc)
  bin.proc.emit('disconnect')
  expect(await bin.exited).toMatchObject({
    status: 1,
    stderr: 'cordis-boot: the supervisor is gone, so the app stops\n',
  })
})

it("does not take another parent's channel for the supervisor's", async () => {
  const bin = supervised({}, {}, { ppid: process.pid })
  await bin.run()
  expect(bin.sent).toEqual([])
})
