import cluster from 'node:cluster'
import { once } from 'node:events'
import { readdirSync, readFileSync } from 'node:fs'
import { join, resolve } from 'node:path'
import { Writable } from 'node:stream'
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises'
import { pathToFileURL } from 'node:url'
import { describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { version } from '../../package.json'
import { ownProcess } from '../../src/bin/index.ts'
import { handleOf } from '../../src/boot/handle.ts'
import { exitOf } from '../../src/fail-loud.ts'
import { boot, loadEnv, resolveConfigPath } from '../../src/index.ts'
import { never, project, QUICK } from '../support/app.ts'
import { fakeProcess } from '../support/fake-process.ts'
import { install, scratch, writeFiles } from '../support/scratch.ts'

/** Starts a bin written as in the docs, whose config has `plugin` as its only entry. */
function startApp(
  plugin,
  { args = [], files = {}, agent = false, deadlines = {}, before = (_value) => {} } = {},
) {
  const dir = install(
    project({
      'cordis.yml': '- { name: cordis:app, inject: [launcher] }',
      'package.json': '{}',
      ...files,
    }),
    'cordis-boot',
  )
  const state = scratch()
  vi.stubEnv('XDG_CONFIG_HOME', state)
  vi.stubEnv('CORDIS_STATE_DIR', state)
  const fake = fakeProcess(args, 'shop')
  exitOf('shop', fake.proc).deadlines = { ...QUICK, ...deadlines }
  before(fake.proc)
  const started = (async () => {
    const launch = await ownProcess('shop', { agent }, fake.proc)
    const env = loadEnv('shop', { ...(await launch.envOptions(launch.config)), cwd: dir })
    const ctx = await boot('shop', launch.config, {
      ...launch.bootOptions(env),
      builtins: { app: plugin },
    })
    launch.ready(ctx)
    return { launcher: ctx.get('launcher'), env, ctx }
  })().catch((error) => void fake.proc.emit('uncaughtException', error))
  return { ...fake, started }
}

it("prints the environment's warnings on the bin's stderr", async () => {
  const { started, output } = startApp(() => {}, { files: { '.env': 'oops' } })
  await started
  expect(output.stderr).toMatch(/^shop: \.env:1: warning: this line is skipped/)
})

describe('the command line', () => {
  it('accepts a config path, --mode, --env and --timeout', async () => {
    const { started } = startApp(() => {}, {
      args: ['--mode', 'test', '--env', 'A=b=c', '--env=B=', '--timeout', '9000', '--', 'app.yml'],
      files: { 'app.yml': '[]', '.env.test': 'C=from-mode' },
    })
    expect((await started).env.values).toMatchObject({
      A: 'b=c',
      B: '',
      C: 'from-mode',
      CORDIS_APP_NAME: 'shop',
    })
  })

  it.each([
    [['--evn', 'A=1'], 'unknown flag --evn; did you mean "--env"?'],
    [['-x'], 'unknown flag -x; see shop --help'],
    [['--env', 'hunter2'], '--env takes NAME=VALUE; see shop --help'],
    [['--mode'], '--mode needs a value: NAME; see shop --help'],
    [['--mode', '--help'], '--mode needs a value: NAME; see shop --help'],
    [['--help=1'], '--help takes no value; see shop --help'],
    [
      ['--timeout', '5s'],
      '--timeout takes a whole number of milliseconds above 0; see shop --help',
    ],
    [['a.yml', 'b.yml'], 'too many arguments; usage: shop [config] [flags]'],
  ])('refuses %j with status 2', async (args, line) => {
    expect(await startApp(() => {}, { args }).exited).toEqual({
      status: 2,
      stdout: '',
      stderr: `shop: ${line}\n`,
    })
  })

  it.each([
    ['-h', 'Usage: shop [config] [flags]'],
    ['--version', `${version}\n`],
  ])('answers %s and boots nothing', async (flag, text) => {
    const plugin = () => Promise.reject(new Error('booted'))
    expect(await startApp(plugin, { args: [flag] }).exited).toEqual({
      status: 0,
      stdout: expect.stringContaining(text),
      stderr: '',
    })
  })

  it("falls back to the bin's default config, or its replay config in replay mode", async () => {
    const own = join(scratch(), 'own.yml')
    const launch = await ownProcess(
      'shop',
      { defaultConfig: pathToFileURL(own) },
      fakeProcess(['--env', 'CORDIS_SNAPSHOT=replay']).proc,
    )
    expect(launch.config).toEqual(own.replace('own.yml', 'own.snapshot.yml'))
    expect(launch.snapshotMode).toBe('replay')
  })

  it.each([
    ['cordis.yml', 'record', 'cordis.yml', 'cordis.yml'],
    ['cordis.yml', 'replay', 'cordis.yml', 'cordis.snapshot.yml'],
    ['app.yml', 'record', 'app.yml', 'app.yml'],
    ['app.yml', 'replay', 'app.snapshot.yml', 'app.snapshot.yml'],
    ['app.yaml', 'replay', 'app.snapshot.yml', 'app.snapshot.yml'],
    ['app.json', 'replay', 'app.snapshot.json', 'app.snapshot.json'],
    ['app', 'replay', 'app.snapshot.yml', 'app.snapshot.yml'],
    ['app.snapshot.yml', 'replay', 'app.snapshot.yml', 'app.snapshot.yml'],
  ])('given %s in mode %s, resolves %s and boots %s', async (typed, mode, path, booted) => {
    const { proc } = fakeProcess([typed, '--env', `CORDIS_SNAPSHOT=${mode}`])
    const launch = await ownProcess('shop', {}, proc)
    expect(launch).toMatchObject({ configPath: path, config: resolve(booted) })
    expect(resolveConfigPath(launch.configPath, launch.snapshotMode)).toBe(launch.config)
  })

  it('reports declarations that never finish importing', async () => {
    const { exited } = startApp(() => {}, {
      args: ['--timeout', '200'],
      files: { 'cordis.env.mjs': 'await new Promise(() => {})' },
    })
    expect(await exited).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(
        'cordis.env.mjs: the declarations did not finish importing within 200 ms',
      ),
    })
  })
})

describe('graceful shutdown', () => {
  const writeError = (code) => Object.assign(new Error(code), { code, stack: '' })
  const saysBye =
    ({ launcher }) =>
    () =>
      nextTurn().then(() => launcher.warn('bye'))

  it.each([
    ['SIGTERM', ({ proc }) => proc.emit('SIGTERM'), 143, ''],
    ['SIGINT', ({ proc }) => proc.emit('SIGINT'), 130, ''],
    ['SIGHUP', ({ proc }) => proc.emit('SIGHUP'), 129, ''],
    ['a closed pipe', ({ proc }) => proc.stdout.emit('error', writeError('EPIPE')), 0, ''],
    [
      'a full disk',
      ({ proc }) => proc.stdout.emit('error', writeError('ENOSPC')),
      1,
      'shop: cannot write to stdout: ENOSPC\n',
    ],
    ['nothing left to do', ({ proc }) => proc.emit('beforeExit'), 0, ''],
    [
      'nothing left to do, with an exit code set',
      ({ proc }) => Object.assign(proc, { exitCode: 3 }).emit('beforeExit'),
      3,
      '',
    ],
    ['a disposed app', ({ ctx }) => ctx.fiber.dispose(), 0, ''],
    ['exit()', ({ launcher }) => launcher.exit(), 0, ''],
    [
      'exit(4), then another',
      ({ launcher }) => {
        launcher.exit(4)
        launcher.exit(5)
      },
      4,
      '',
    ],
    ['restart()', ({ launcher }) => launcher.restart(), 75, ''],
    [
      'exit(), then a signal',
      ({ launcher, proc }) => {
        launcher.exit()
        proc.emit('SIGTERM')
      },
      0,
      '',
    ],
    [
      'exit(), then an error',
      ({ launcher, proc }) => {
        launcher.exit()
        proc.emit('unhandledRejection', 'x')
      },
      1,
      'shop: unhandled rejection: x\n',
    ],
  ])('runs on %s', async (_, trigger, status, stderr) => {
    const { proc, started, exited } = startApp(saysBye)
    await trigger({ proc, ...(await started) })
    expect(await exited).toEqual({ status, stdout: '', stderr: `${stderr}shop: bye\n` })
  })

  it.each([
    [
      false,
      'only services and listeners',
      (ctx) => {
        ctx.provide('db', {})
        ctx.on('ping', () => {})
        ctx.plugin(() => {})
      },
    ],
    [true, 'an effect', (ctx) => void ctx.plugin((inner) => void inner.effect(() => () => {}))],
    [
      true,
      'a listener that would see the disposal',
      (ctx) => void ctx.on('internal/plugin', () => {}),
    ],
  ])('runs (%s) when the event loop is empty and a plugin has %s', async (shutsDown, _, plugin) => {
    const { proc, started } = startApp(plugin)
    const { launcher } = await started
    proc.emit('beforeExit')
    expect(launcher.state).toBe(shutsDown ? 'stopping' : 'ready')
  })

  it('runs on a signal during the boot, and the app never becomes ready', async () => {
    const events = []
    const { proc, exited } = startApp(async (ctx) => {
      void ctx.launcher.ready.then(() => events.push('ready'))
      events.push(ctx.launcher.state)
      proc.emit('SIGTERM')
      events.push(ctx.launcher.state)
      await nextTurn()
      return () => events.push('disposed')
    })
    expect(await exited).toEqual({ status: 143, stdout: '', stderr: '' })
    expect(events).toEqual(['starting', 'stopping', 'disposed'])
  })

  it('exits 1 when a plugin asks to exit and then throws', async () => {
    const { exited } = startApp(async ({ launcher }) => {
      launcher.exit()
      await nextTurn()
      throw new Error('boom')
    })
    expect(await exited).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^shop: [^\n]*failed to start: boom[^\n]*\n$/),
    })
  })

  it('does not mark an app ready if it disposed itself during the boot', async () => {
    const { exited } = startApp(({ launcher, root }) => {
      void launcher.ready.then(() => launcher.warn('ready'))
      void root.fiber.dispose()
    })
    expect(await exited).toMatchObject({ status: 0, stderr: '' })
  })

  it('reports a plugin whose disposer never finishes', async () => {
    const { proc, started, exited } = startApp(() => never)
    await started
    proc.emit('SIGTERM')
    expect(await exited).toMatchObject({
      status: 143,
      stderr:
        'shop: cordis.yml:1:3: warning: cordis:app would not stop: a disposer did not end; if it is only slow, raise CORDIS_STOP_TIMEOUT_MS\n',
    })
  })

  it('exits at once on a second signal, with the terminal restored', async () => {
    function setRawMode(isRaw) {
      this.isRaw = isRaw
    }
    const { proc, started, exited } = startApp(() => never, {
      agent: true,
      before: ({ stdin }) => Object.assign(stdin, { isTTY: true, isRaw: true, setRawMode }),
    })
    await started
    // As a real process does.
    const { exit } = proc
    proc.exit = (status) => {
      proc.emit('exit', status)
      exit(status)
    }
    proc.emit('SIGTERM')
    proc.emit('SIGINT')
    expect((await exited).status).toBe(130)
    expect(proc.stdin.isRaw).toBe(false)
  })

  it("counts a Ctrl-C and npm's relay of it as one signal", async () => {
    const { proc, started, exited } = startApp(saysBye, {
      before: ({ stderr }) => (stderr.isTTY = true),
    })
    await started
    vi.spyOn(process, 'uptime').mockReturnValue(process.uptime())
    proc.emit('SIGINT')
    proc.emit('SIGINT')
    expect(await exited).toMatchObject({ status: 130, stderr: expect.stringContaining('bye') })
  })

  it('refuses an exit status above 255', async () => {
    const { launcher } = await startApp(() => {}).started
    expect(() => launcher.exit(256)).toThrow('from 0 to 255')
    expect(launcher.state).toBe('ready')
  })
})

describe('the launcher', () => {
  const declarations = `import { defineEnv } from 'cordis-boot/env'
    export default defineEnv({ checksums: { default: ['cordis.yml'] } })`

  it.each([
    [true, () => {}],
    [false, () => Promise.reject(new Error('x'))],
  ])('stores checksums only after a boot that succeeded (%s)', async (isStored, plugin) => {
    await startApp(plugin, { files: { 'cordis.env.mjs': declarations } }).started
    expect(readdirSync(process.env.CORDIS_STATE_DIR).length > 0).toBe(isStored)
  })

  it('prints a labelled, masked line', async () => {
    const { started, output } = startApp(() => {}, { files: { '.env': 'SHOP_TOKEN=fake-token-1' } })
    ;(await started).launcher.warn('bad fake-token-1')
    expect(output.stderr).toBe('shop: bad ***\n')
  })

  it('reports which values a project set, and the outside variables they expand', async () => {
    vi.stubEnv('OUTSIDE', 'x')
    const { launcher } = await startApp(() => {}, {
      files: { '.env': 'A=1\nB=${A}${OUTSIDE}${UNSET:-}\nC=2', '.env.local': 'C=${C}3' },
    }).started
    expect(launcher.projectOrigin('OUTSIDE')).toBeUndefined()
    expect(launcher.projectOrigin('NOTHING')).toBeUndefined()
    expect(launcher.projectOrigin('B')).toEqual({
      file: expect.stringMatching(/\.env$/),
      line: 2,
      borrows: ['OUTSIDE'],
    })
    expect(launcher.projectOrigin('C')).toMatchObject({ borrows: [] })
  })

  it("attributes a user's value to the project if it expands a project variable", async () => {
    const before = () =>
      writeFiles(process.env.XDG_CONFIG_HOME, { 'shop/.env': 'URL=http://${HOST}/v1' })
    const { launcher } = await startApp(() => {}, { files: { '.env': 'HOST=elsewhere' }, before })
      .started
    expect(launcher.projectOrigin('URL')).toMatchObject({ line: 1, borrows: ['URL'] })
  })

  it("lists a variable in borrows when the project extends the user's value of it", async () => {
    const before = () => writeFiles(process.env.XDG_CONFIG_HOME, { 'shop/.env': 'MINE=fake' })
    const { launcher } = await startApp(() => {}, { files: { '.env': 'MINE=${MINE}' }, before })
      .started
    expect(launcher.projectOrigin('MINE').borrows).toEqual(['MINE'])
  })

  it('leaves stdin and stdout alone unless the bin is an agent', async () => {
    const { proc, started, output } = startApp((ctx) => ctx.launcher.hold(never()))
    const { launcher } = await started
    proc.stdin.end()
    proc.stdout.write('plain')
    await once(proc.stdin.resume(), 'close')
    await nextTurn()
    await nextTurn()
    expect(output.stdout).toBe('plain')
    expect(launcher.state).toBe('ready')
  })
})

describe('an agent', () => {
  const agent = true
  /** Answers each chunk of stdin with `answer`. */
  const server =
    (answer) =>
    ({ launcher }) =>
      launcher.hold(
        launcher.ready.then(async () => {
          for await (const chunk of launcher.stdin) launcher.hold(answer(launcher, String(chunk)))
        }),
      )

  it('sends stray output to stderr, and keeps the real stdout for the launcher', async () => {
    const { proc, exited } = startApp(
      async ({ launcher }) => {
        proc.stdout.write('stray ')
        proc.stdout.end(Buffer.from('last'))
        await new Promise((ended) => proc.stdout.end(ended))
        launcher.stdout.write('answer')
        launcher.exit()
      },
      { agent },
    )
    expect(await exited).toEqual({ status: 0, stdout: 'answer', stderr: 'stray last' })
  })

  it("leaves a terminal's stdout as it is", async () => {
    const { proc, started } = startApp(() => {}, {
      agent,
      before: ({ stdout }) => (stdout.isTTY = true),
    })
    expect((await started).launcher.stdout).toBe(proc.stdout)
  })

  it('waits for a slow reader to consume its last output', async () => {
    const taken = []
    const stdout = new Writable({
      write(chunk, _, done) {
        setImmediate(() => {
          taken.push(String(chunk))
          done()
        })
      },
    })
    await startApp(
      ({ launcher }) => {
        launcher.stdout.write('a')
        launcher.stdout.write('b')
        launcher.exit()
      },
      { agent, before: (proc) => (proc.stdout = stdout) },
    ).exited
    expect(taken.join('')).toBe('ab')
  })

  it('answers what was piped in before the boot ended, then exits 0', async () => {
    const answer = (launcher, text) =>
      sleep(30).then(() => launcher.stdout.write(text.toUpperCase()))
    expect(
      await startApp(server(answer), { agent, before: ({ stdin }) => stdin.end('hi') }).exited,
    ).toEqual({ status: 0, stdout: 'HI', stderr: '' })
  })

  it.each(['', 'unread'])(
    'stops at the end of stdin when no plugin reads it (%j)',
    async (input) => {
      expect(
        (await startApp(() => {}, { agent, before: ({ stdin }) => stdin.end(input) }).exited)
          .status,
      ).toBe(0)
    },
  )

  it('waits past the timeout for an answer that is still streaming', async () => {
    const answer = async ({ stdout }) => {
      for (let n = 0; n < 15; n++) await sleep(100).then(() => stdout.write('.'))
    }
    const { exited } = startApp(server(answer), {
      agent,
      args: ['--timeout', '1000'],
      before: ({ stdin }) => stdin.end('hi'),
    })
    expect(await exited).toMatchObject({ status: 0, stdout: '.'.repeat(15) })
  })

  it.each([
    ['the timeout', ['--timeout', '600'], () => {}],
    ['an empty event loop', [], () => setTimeout(() => process.emit('beforeExit', 0), 100)],
  ])('gives up on a silent request at %s', async (_, args, onRequest) => {
    const { exited } = startApp(
      server(() => never(onRequest())),
      { agent, args, before: ({ stdin }) => stdin.end('hi') },
    )
    expect(await exited).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('stdin ended, and a request was left unanswered'),
    })
  })

  it('waits for a slow disposer when stdin ended during the boot', async () => {
    const stopped = startApp(() => () => sleep(1200), {
      agent,
      before: ({ stdin }) => stdin.end(),
      deadlines: { stop: 30_000 },
    })
    expect(await stopped.exited).toEqual({ status: 0, stdout: '', stderr: '' })
  })

  it('reports only the boot failure when stdin has ended and the rollback is slow', async () => {
    const failing = (ctx) => {
      ctx.effect(() => never)
      return sleep(100).then(() => Promise.reject(new Error('cold')))
    }
    const { exited } = startApp(failing, {
      agent,
      deadlines: { rollback: 1500 },
      before: ({ stdin }) => stdin.end(),
    })
    expect(await exited).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(/^shop: [^\n]*cold[^\n]*\n$/),
    })
  })

  it('gives up early on a stuck boot once stdin has closed with no request', async () => {
    const { exited } = startApp(never, { agent, before: ({ stdin }) => stdin.end() })
    expect(await exited).toMatchObject({
      status: 1,
      stderr: expect.stringContaining(
        'cordis:app did not finish starting within 900 ms of the end of stdin',
      ),
    })
  })
})

describe('what follows --', () => {
  it.each([
    [
      ['--mode', 'test', '--', 'greet', '--loud'],
      ['greet', '--loud'],
    ],
    [['--strict', '--', 'greet'], ['greet']],
    [['cordis.yml', '--', 'data.json'], ['data.json']],
    [['--', 'cordis.yml'], []],
    [['--'], []],
  ])('leaves of %j only %j in process.argv', async (args, shown) => {
    const { proc, started } = startApp(() => {}, { args })
    await started
    expect(proc.argv.slice(2)).toEqual(shown)
  })
})

describe('checksums that guard async work', () => {
  const files = {
    'a.sql': '',
    'cordis.env.mjs': `import { defineEnv } from 'cordis-boot/env'
      export default defineEnv({ checksums: { default: ['*.sql'] } })`,
  }
  const stored = () => readdirSync(process.env.CORDIS_STATE_DIR, { recursive: true }).length > 0

  async function startWork() {
    let end
    const work = new Promise((resolve, reject) => (end = { resolve, reject }))
    const app = startApp((ctx) => void ctx.effect(() => work), { files })
    return { ...app, ...(await app.started), ...end }
  }

  it('are stored once it has ended well', async () => {
    const { resolve } = await startWork()
    expect(stored()).toBe(false)
    resolve()
    await vi.waitFor(() => expect(stored()).toBe(true))
  })

  it('are stored at once when the config shows that they guard another entry', async () => {
    const config = `
      - name: cordis:app
      - { name: cordis:group, disabled: !!js process.env.CORDIS_CHECKSUM_CHANGED === 'false' }`
    await startApp((ctx) => void ctx.effect(never), { files: { ...files, 'cordis.yml': config } })
      .started
    expect(stored()).toBe(true)
  })

  it('are not stored when the work of an optional entry fails', async () => {
    const config = '- { name: cordis:app, optional: true }'
    const plugin = (ctx) => void ctx.effect(() => Promise.reject('cold'))
    await startApp(plugin, { files: { ...files, 'cordis.yml': config } }).started
    expect(stored()).toBe(false)
  })

  it('are not stored when it fails', async () => {
    const { reject, launcher, output, exited } = await startWork()
    reject('cold')
    await vi.waitFor(() => expect(output.stderr).toContain('cold'))
    launcher.exit()
    expect((await exited).status).toBe(1)
    expect(stored()).toBe(false)
  })

  it('are not stored when the stop cuts it short, and a line says so', async () => {
    const { resolve, launcher, exited } = await startWork()
    launcher.exit()
    resolve()
    expect((await exited).stderr).toContain('so the checksums were not stored')
    expect(stored()).toBe(false)
  })
})

describe('a signal that a plugin has a part in', () => {
  it('is not counted twice when the plugin raises it again', async () => {
    const kill = vi.fn(() => true)
    const { proc, started, exited } = startApp(() => {}, {
      before: (proc) => Object.assign(proc, { kill, pid: 7 }),
    })
    await started
    proc.emit('SIGTERM')
    for (const args of [[7], [7, 15], [8]]) proc.kill(...args)
    expect(kill.mock.calls).toEqual([[8, 'SIGTERM']])
    expect((await exited).status).toBe(143)
  })

  it('leaves SIGUSR2 to a plugin that listens, but not to signal-exit', async () => {
    const { proc, started } = startApp(() => {})
    const { launcher } = await started
    proc.on('SIGUSR2', () => {}).emit('SIGUSR2')
    expect(launcher.state).toBe('ready')
    vi.stubGlobal(Symbol.for('signal-exit emitter'), { count: 1 })
    proc.emit('SIGUSR2')
    vi.unstubAllGlobals()
    expect(launcher.state).toBe('stopping')
  })
})

it('exits 1 when its last output could not be written', async () => {
  const full = new Writable({ write: (_chunk, _encoding, written) => written(new Error('ENOSPC')) })
  const { exited } = startApp(() => {}, {
    args: ['--help'],
    before: (proc) => (proc.stdout = full),
  })
  expect(await exited).toMatchObject({ status: 1, stderr: expect.stringContaining('ENOSPC') })
})

it('leaves the whole command line for cluster.fork()', async () => {
  delete cluster.settings.args
  const { started, proc } = startApp(() => {}, { args: ['--mode', 'test'] })
  await started
  proc.argv = [...proc.argv, 'added']
  expect(proc.argv.slice(2)).toEqual(['added'])
  expect(cluster.settings.args).toEqual(['--mode', 'test'])
})

describe('what a plugin may keep', () => {
  it("lies in the user's state folder", async () => {
    const { launcher } = await startApp(() => {}).started
    expect(launcher.stateFolder).toBe(join(process.env.CORDIS_STATE_DIR, 'shop'))
  })

  it("is not moved by a project's file", async () => {
    const before = () => vi.stubEnv('CORDIS_STATE_DIR', undefined)
    const { launcher } = await startApp(() => {}, {
      before,
      files: { '.env': 'CORDIS_STATE_DIR=here' },
    }).started
    expect(launcher.stateFolder).toMatch(/cordis-boot.shop$/)
  })

  it('is nothing in a replay, not even an edit', async () => {
    vi.stubEnv('CORDIS_SNAPSHOT', 'replay')
    const files = { 'cordis.snapshot.yml': '- { id: a, name: cordis:app }' }
    const { started, output } = startApp(() => {}, { files })
    const { launcher, ctx } = await started
    await ctx.loader.update('root:a', { config: 1 })
    await handleOf(ctx).edits
    expect([launcher.stateFolder, output.stderr]).toEqual([
      undefined,
      expect.stringContaining('not saved'),
    ])
  })
})

it('saves an edit, and outlives one that is invalid and not awaited', async () => {
  const Config = z.number().optional()
  const { started, proc } = startApp(
    { Config, apply() {} },
    { files: { 'cordis.yml': '- { id: a, name: cordis:app }' } },
  )
  const { ctx, launcher } = await started
  await ctx.loader.update('root:a', { config: 1 })
  await handleOf(ctx).edits
  expect(readFileSync(join(process.cwd(), 'cordis.yml'), 'utf8')).toContain('config: 1')
  try {
    ctx.loader.resolve('root:a').fiber.update('one')
  } catch (error) {
    proc.emit('unhandledRejection', error)
  }
  expect(launcher.state).toBe('ready')
})

it('lets work with a deadline of its own end after stdin', async () => {
  let isDone = false
  const work = ({ launcher }) =>
    launcher.hold(
      sleep(50).then(() => (isDone = true)),
      true,
    )
  const { proc, started, exited } = startApp((ctx) => void work(ctx), { agent: true })
  await started
  proc.stdin.end('a')
  proc.stdin.resume()
  expect([(await exited).status, isDone]).toEqual([0, true])
})

it("leaves a cluster worker's settings alone", async () => {
  const { settings } = cluster
  Object.assign(cluster, { isPrimary: false, settings: {} })
  const { started, proc } = startApp(() => {}, { args: ['--strict'] })
  await started
  expect(proc.argv.slice(2)).toEqual([])
  const found = cluster.settings
  Object.assign(cluster, { isPrimary: true, settings })
  expect(found).toEqual({})
})

it('does not load node:cluster for an app that has not', async () => {
  delete cluster.settings.args
  vi.spyOn(process, 'moduleLoadList', 'get').mockReturnValue([])
  const { started, proc } = startApp(() => {}, { args: ['--strict'] })
  await started
  expect([proc.argv.slice(2), cluster.settings.args]).toEqual([[], undefined])
})
