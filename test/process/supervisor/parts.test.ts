import { EventEmitter } from 'node:events'
import { closeSync, openSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { Child } from '../../../src/process/supervisor/child.ts'
import { familyOf, signalAll } from '../../../src/process/supervisor/family.ts'
import { serveProbe } from '../../../src/process/supervisor/probe-answer.ts'
import { nodeArguments, probe } from '../../../src/process/supervisor/probe.ts'
import { Requests } from '../../../src/process/supervisor/requests.ts'
import { Watcher } from '../../../src/process/supervisor/watcher.ts'
import { projectRoot, scratch } from '../../support/scratch.ts'
import { declare, enter, eventually, foreign, project } from './support.ts'

describe('signals', () => {
  function listen(hasTerminal) {
    const proc = new EventEmitter()
    const handlers = { wake: vi.fn(), forward: vi.fn(), kill: vi.fn() }
    return { proc, handlers, requests: new Requests(proc, handlers, hasTerminal) }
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
    expect(familyOf([process.ppid], join(scratch(), 'proc')).has(process.pid)).toBe(false)
  })
})

it("passes Node's flags to children, except for --inspect, -e and --watch-path", () => {
  const flags = [
    '--import',
    'tsx',
    '--inspect=9229',
    '-e',
    'code',
    '--no-warnings',
    '--watch-path',
    'src',
  ]
  expect(nodeArguments('x.js', flags)).toEqual([
    '--import',
    'tsx',
    '--no-warnings',
    join(projectRoot, 'dist/x.js'),
  ])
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

describe('the probe', () => {
  async function ask(files, request, during = (_proc) => {}) {
    const app = project(files)
    app.write({
      request: JSON.stringify({
        binName: 'shop',
        config: app.path('cordis.yml'),
        cwd: app.dir,
        launch: {},
        secrets: [],
        timeout: 30_000,
        ...request,
      }),
    })
    const proc = Object.assign(new EventEmitter(), { exit: vi.fn() })
    const fds = [openSync(app.path('request'), 'r'), openSync(app.path('reply'), 'w')]
    const served = serveProbe(proc, ...fds)
    during(proc)
    await served
    fds.forEach((fd) => closeSync(fd))
    expect(proc.exit).toHaveBeenCalledWith(0)
    return JSON.parse(readFileSync(app.path('reply'), 'utf8'))
  }

  it('answers with the environment, or with what is wrong in the declarations', async () => {
    const declarations = declare('{ variables: { PORT: field.integer({ default: 1 }) } }')
    expect(await ask({ 'cordis.env.mjs': declarations }, { job: 'declarations' })).toMatchObject({
      answer: { values: { PORT: '1' } },
    })
    expect(await ask({ 'cordis.env.mjs': '' }, { job: 'declarations' })).toMatchObject({
      problems: [{ code: 'env-declarations-invalid' }],
    })
  })

  it('masks a declared secret in what a plugin throws', async () => {
    vi.stubEnv('PLAIN_NAME', 'open-sesame')
    const { answer } = await ask(
      { 'app.mjs': 'throw new Error(process.env.PLAIN_NAME)' },
      { job: 'config', secrets: ['PLAIN_NAME'] },
    )
    expect(answer.problems[0].message).toContain('failed to import: ***')
  })

  it.each([
    ['EADDRINUSE', undefined],
    ['EIO', 'probe-failed'],
  ])('classifies an uncaught %s', async (code, expected) => {
    const reply = await ask({}, { job: 'config' }, (proc) =>
      proc.emit('uncaughtException', Object.assign(new Error(code), { code })),
    )
    expect(reply.problems?.[0].code).toBe(expected)
  })

  it('reports a child that exits before it has read the request', async () => {
    const request = {
      job: 'config',
      binName: 'shop',
      config: '/cordis.yml',
      timeout: 30_000,
      secrets: ['x'.repeat(1 << 22)],
    }
    expect((await probe(request, { NODE_OPTIONS: '--no-such-flag' })).problems[0].message).toBe(
      'importing the plugins ended the process (status 9)',
    )
  })

  it('is served on stdin and descriptor 3', async () => {
    const serve = vi.fn()
    vi.doMock('../../../src/process/supervisor/probe-answer.ts', () => ({ serveProbe: serve }))
    await import('../../../src/process/supervisor/probe-main.ts')
    const [proc, ...descriptors] = serve.mock.calls[0]
    expect(proc).toBe(process)
    expect(descriptors).toEqual([0, 3])
  })
})
