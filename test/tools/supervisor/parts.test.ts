import { EventEmitter } from 'node:events'
import { readdirSync, statSync, writeFileSync } from 'node:fs'
import { isatty } from 'node:tty'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { inputsOf } from '../../../src/diagnose/inputs.ts'
import { Family, signalAll } from '../../../src/system/processes.ts'
import { stampOf } from '../../../src/system/state.ts'
import { Child } from '../../../src/tools/supervisor/child.ts'
import { Requests } from '../../../src/tools/supervisor/requests.ts'
import { Target } from '../../../src/tools/supervisor/target.ts'
import { Watcher } from '../../../src/tools/supervisor/watcher.ts'
import { enter, eventually, foreign, project } from './support.ts'

vi.mock('node:tty', { spy: true })
vi.mock('node:fs', { spy: true })

describe('signals', () => {
  function listen(hasTerminal) {
    const proc = new EventEmitter()
    const handlers = { wake: vi.fn(), forward: vi.fn(), kill: vi.fn() }
    vi.mocked(isatty).mockImplementation(() => hasTerminal())
    return { proc, handlers, requests: new Requests(proc, handlers) }
  }

  it("kills on a second Ctrl-C, but not on a wrapper's relay of the first", () => {
    const now = vi.spyOn(performance, 'now').mockReturnValue(0)
    const { proc, handlers } = listen(() => true)
    proc.emit('SIGINT')
    proc.emit('SIGINT')
    expect(handlers.kill).not.toHaveBeenCalled()
    now.mockReturnValue(300)
    proc.emit('SIGINT')
    expect(handlers.kill).toHaveBeenCalledOnce()
  })

  it('treats SIGHUP as a stop once the terminal is gone', () => {
    const { proc, requests, handlers } = listen(vi.fn().mockReturnValueOnce(true))
    proc.emit('SIGHUP')
    proc.emit('SIGHUP')
    expect(requests).toMatchObject({ wantsRestart: false, stop: { status: 129 } })
    expect(handlers.kill).not.toHaveBeenCalled()
  })

  it('stops on SIGQUIT, and signals the app if the process exits first', () => {
    const { proc, requests, handlers } = listen(() => false)
    proc.emit('SIGQUIT')
    proc.emit('exit')
    expect(requests.stop.status).toBe(131)
    expect(handlers.forward).toHaveBeenCalledExactlyOnceWith('SIGTERM')
  })

  it('does not send a second SIGINT to a program that is already stopping', async () => {
    const app = project()
    enter(app.dir)
    const code = `
      setInterval(() => {}, 1000)
      process.on('SIGINT', () => {
        log({ stopped: true })
        setTimeout(process.exit, 200)
      })`
    const child = new Child(foreign(code), process.env, undefined, () => {})
    onTestFinished(() => child.kill())
    const { pid } = await app.start(1)
    process.kill(pid, 'SIGINT')
    await eventually(() => expect(app.stops()).toHaveLength(1))
    expect(await child.stop('SIGINT', 50_000, true)).toBe(true)
    expect(app.stops()).toHaveLength(1)
    expect(() => signalAll([pid], 'SIGCONT')).not.toThrow()
  })

  it('finds no descendants on a system that does not list processes', () => {
    vi.mocked(readdirSync).mockImplementationOnce(() => {
      throw new Error('ENOENT')
    })
    const family = new Family(process.ppid)
    family.update()
    expect(family.living()).not.toContain(process.pid)
  })
})

it('watches an include added while files are listed, and tolerates a bad path', () => {
  const app = project()
  const list = vi
    .fn(() => [app.path('cordis.yml'), app.path('more.yml'), app.path('x'.repeat(300))])
    .mockReturnValueOnce([app.path('cordis.yml')])
  const watcher = new Watcher(list, () => {})
  watcher.mark()
  watcher.close()
  app.write({ 'more.yml': '[]' })
  expect(watcher.changed()).toEqual([app.path('more.yml')])
})

it('counts a module as changed by its text, or by an edit before it was known', async () => {
  const app = project({ 'same.mjs': '1', 'edited.mjs': '1' })
  const watcher = new Watcher(
    () => [],
    () => {},
  )
  watcher.close()
  // A file's times are coarser than the clock.
  const changedAt = (name) => statSync(app.path(name)).ctimeMs
  await eventually(() => expect(Date.now()).toBeGreaterThan(changedAt('same.mjs')))
  watcher.mark()
  const markedAt = Date.now()
  await eventually(() => {
    app.write({ 'edited.mjs': '2' })
    expect(changedAt('edited.mjs')).toBeGreaterThan(markedAt + 1)
  })
  watcher.addInputs(['same.mjs', 'edited.mjs'].map(app.path))
  watcher.add([app.path('new.yml')])
  app.write({ 'same.mjs': '1', 'new.yml': '' })
  expect(watcher.changed()).toEqual(['edited.mjs', 'new.yml'].map(app.path))
})

it.each([
  [
    'it is on',
    'false',
    ['node', '--expose-internals'],
    parseInt(process.versions.node) < 22 ? 1 : 0,
  ],
  ['it is disabled', '!!js "true"', ['node', '--expose-internals'], 1],
  ['another command may lack the flag', 'false', ['./shop'], 1],
  ['it has no --expose-internals', 'false', undefined, 1],
])("leaves a running app's code to plugin-hmr, or not: %s", async (_, off, command, count) => {
  const app = project({
    'cordis.yml': `- name: ./app.mjs\n- { name: plugin-hmr, disabled: ${off} }`,
    'node_modules/plugin-hmr/index.js': 'exports.apply = () => {}',
  })
  const target = new Target('shop', { config: app.path('cordis.yml'), command })
  expect(target.inputs(true)).toEqual([])
  await target.check({ values: {}, secrets: [] }, new AbortController().signal)
  expect(target.inputs(true)).toHaveLength(count)
})

it("takes no edit that the app has saved for a change, unless it was made on top of another's", () => {
  const app = project({ 'a.yml': '[]', 'b.yml': '[]' })
  const files = [app.path('a.yml'), app.path('b.yml')]
  const writes = []
  const watcher = new Watcher(
    () => files,
    () => {},
    () => writes,
  )
  watcher.mark()
  watcher.close()
  app.write({ 'b.yml': '[] # by hand' })
  for (const file of files) {
    const from = stampOf(file)
    writeFileSync(file, '[] # by the app')
    writes.push({ file, from, to: stampOf(file) })
  }
  expect(watcher.changed()).toEqual([files[1]])
})

it('watches where a missing package or file may turn up', () => {
  const position = { file: '/shop/cordis.yml' }
  const cause = Object.assign(new Error('gone'), { code: 'ENOENT', path: '/shop/key.pem' })
  expect(
    inputsOf([
      { code: 'package-missing', entry: '@acme/db/pool', position },
      { code: 'package-missing', entry: 'late', position },
      { code: 'start-failed', cause },
    ]),
  ).toEqual(
    expect.arrayContaining([
      '/shop/node_modules/@acme/db/package.json',
      '/node_modules/late/index.js',
      '/shop/key.pem',
    ]),
  )
})

it('stops a child that could not be started', async () => {
  const child = new Child(['no-such-program'], {}, undefined, () => {})
  expect(await child.stop('SIGTERM', 5000)).toBe(true)
})
