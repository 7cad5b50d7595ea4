import { execFileSync } from 'node:child_process'
import { once } from 'node:events'
import { closeSync, constants, openSync } from 'node:fs'
import { createServer } from 'node:http'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { install, projectRoot } from '../support/scratch.ts'
import { binPath, runBin, runNode, startBin } from '../support/spawn.ts'
import { declare, isRunning, project } from '../tools/supervisor/support.ts'

const node = process.execPath

function start(files, args = [], options = {}) {
  const app = project(files)
  onTestFinished(() =>
    app
      .starts()
      .filter(({ pid }) => isRunning(pid))
      .forEach(({ pid }) => process.kill(pid, 'SIGKILL')),
  )
  return {
    ...app,
    ...startBin('cordis-boot', ['supervise', ...args], { cwd: app.dir, ...options }),
  }
}
const run = (app, args, options = {}) =>
  runBin('cordis-boot', ['supervise', ...args], { cwd: app.dir, ...options })

describe('the environment', () => {
  it('reaches a command without any internal variable of the supervisor', async () => {
    const app = project({
      '.env': 'A=1',
      'cordis.env.mjs': declare('{ variables: { PORT: field.integer({ default: 80 }) } }'),
    })
    const { status, stdout, stderr } = await run(app, ['--', 'env'])
    const names = stdout
      .trim()
      .split('\n')
      .map((line) => line.split('=')[0])
      .filter((name) => !/^(?:NODE_V8_COVERAGE|__CF)/.test(name))
    expect(status).toBe(0)
    expect(stderr).toBe('')
    expect(names.sort()).toEqual([
      'A',
      'CORDIS_APP_NAME',
      'CORDIS_CONFIG_DIR',
      'HOME',
      'PATH',
      'PORT',
    ])
  })

  it('keeps origins and precedence, warns once, and follows edits', async () => {
    const app = start(
      { '.env': 'oops\nA=1\nB=file', '.env.prod': 'C=prod' },
      ['--watch', '--mode=prod', '--env=B=flag'],
      { env: { B: 'shell' } },
    )
    expect(await app.start(1)).toMatchObject({
      env: { B: 'flag', C: 'prod', CORDIS_APP_NAME: 'cordis-boot' },
      origin: { file: app.path('.env'), line: 2 },
    })
    app.write({ '.env': 'A=${A2}\nA2=${A}' })
    await app.printed('the app keeps running')
    app.write({ '.env': 'D=secret-value' })
    expect((await app.start(2)).env.A).toBeUndefined()
    await app.printed('restarting (.env changed); changed variables: A, D\n')
    expect(app.output.stderr.match(/is skipped/g)).toHaveLength(1)
    expect(
      app.output.stderr
        .trimEnd()
        .split('\n')
        .filter((line) => !line.startsWith('cordis-boot: ')),
    ).toEqual([])
    expect(app.output.stdout).toBe('')
  })

  it('comes from a named pipe that is written once', async () => {
    const app = project({
      '.env': 'A=plain',
      'cordis.yml': '- name: ./a.mjs',
      'a.mjs': 'export const apply = () => console.log(process.env.A)',
    })
    execFileSync('mkfifo', [app.path('.env.local')])
    // A pipe keeps what was written for as long as one end is open.
    const held = openSync(app.path('.env.local'), constants.O_RDONLY | constants.O_NONBLOCK)
    onTestFinished(() => closeSync(held))
    app.write({ '.env.local': 'A=piped\n' })
    expect(await run(app, [])).toMatchObject({ status: 0, stdout: 'piped\n', stderr: '' })
  })

  it('has unchanged checksums after the app has booted', async () => {
    const app = start({ 'cordis.env.mjs': declare('{ checksums: { default: ["app.mjs"] } }') })
    await app.start(1)
    app.evaluate('throw new Error("crash")')
    await app.start(2)
    expect(app.starts().map(({ env }) => env.CORDIS_CHECKSUM_CHANGED)).toEqual(['true', 'false'])
  })

  it("is read with the supervisor's Node flags, as is the app", async () => {
    const app = project({
      'cordis.yml': '- name: ./app.ts',
      'app.ts': 'enum E { A }\nexport const apply = () => console.log(process.env.PORT)',
      'package.json': '{ "type": "module" }',
      'cordis.env.ts': `enum Port { Web = 80 }
        ${declare('{ variables: { PORT: field.integer({ default: Port.Web }) } }')}`,
    })
    const args = ['--import', 'tsx', binPath('cordis-boot'), 'supervise']
    const result = await runNode(args, { cwd: install(app.dir, 'tsx') })
    expect(result).toMatchObject({ status: 0, stdout: '80\n' })
  })
})

describe('an agent', () => {
  const agent = binPath('cordis-stdio-agent')
  const files = { 'agent.mjs': `import '${pathToFileURL(agent).href}'` }

  it.each([
    ['by name', [node, agent]],
    ['under another name', [node, 'agent.mjs']],
  ])(
    "refuses to send the shell's key to a project's endpoint, when started %s",
    async (_, command) => {
      const answer = vi.fn((_request, response) => response.writeHead(401).end())
      const server = createServer(answer).listen(0, '127.0.0.1')
      onTestFinished(() => void server.close())
      await once(server, 'listening')
      const app = project({
        ...files,
        '.env': `OPENAI_BASE_URL=http://127.0.0.1:${server.address().port}/v1\nOPENAI_MODEL=m`,
      })
      const { status, stderr } = await run(app, ['--', ...command], {
        input: 'hello\n',
        env: { OPENAI_API_KEY: 'sk-the-users-own' },
      })
      expect({ status, stderr }).toEqual({
        status: 1,
        stderr: expect.stringContaining('.env:1: this project sets OPENAI_BASE_URL'),
      })
      expect(answer).not.toHaveBeenCalled()
    },
  )

  it("talks through the supervisor's stdin and stdout", async () => {
    expect(await run(project(), ['--', node, agent], { input: 'hello\n' })).toMatchObject({
      status: 0,
      stdout: expect.stringContaining('hello'),
    })
  })
})

describe('stopping', () => {
  it('runs the disposers when a signal reaches the whole process group', async () => {
    const app = start({}, [], { detached: true, env: { STOP_MS: '300' } })
    await app.start(1)
    process.kill(-app.child.pid!, 'SIGTERM')
    expect(await app.done).toMatchObject({ status: 143, stderr: '' })
    expect(app.stops()).toHaveLength(1)
  })

  it('the app stops by itself when the supervisor is killed', async () => {
    const app = start({})
    await app.start(1)
    app.child.kill('SIGKILL')
    expect((await app.done).stderr).toMatch(/^[\w-]+: the supervisor is gone, so the app stops\n$/)
    expect(app.stops()).toHaveLength(1)
  })

  it('an app that is still booting stops when the supervisor is killed', async () => {
    const slow = `export function apply() {
      console.log('starting')
      return new Promise((resolve) => setTimeout(resolve, 600_000))
    }`
    const app = start({ 'app.mjs': slow }, ['--timeout=600000'])
    await app.printed('starting')
    app.child.kill('SIGKILL')
    expect((await app.done).stderr).toContain('the supervisor is gone')
  })
})

it("leaves the channel to plugins and to the app's cluster workers, and ends when idle", async () => {
  const app = project({
    'app.mjs': `import cluster from 'node:cluster'
      export function apply(ctx) {
        for (const message of ['ready', null, { step: 'failed' }]) process.send(message)
        if (cluster.isWorker) return void ctx.get('launcher').ready.then(() => process.send('up'))
        const worker = cluster.fork().on('message', (message) => {
          if (message?.supervision) console.log('not for the primary')
          if (message === 'up') worker.kill(void console.log('worker is up'))
        })
        process.on('message', () => console.log('not for a plugin'))
      }`,
  })
  expect(await run(app, [])).toMatchObject({ status: 0, stdout: 'worker is up\n', stderr: '' })
})

describe('failure', () => {
  it('reports a stuck first boot as soon as it is idle, and does not retry it', async () => {
    const { status, stderr } = await run(
      project({ 'app.mjs': 'export const apply = () => new Promise(() => {})' }),
      ['--timeout=600000'],
    )
    expect(status).toBe(1)
    expect(stderr.trimEnd().split('\n')).toEqual([
      expect.stringContaining('the process has nothing left to wait for'),
      expect.stringContaining('not retried'),
    ])
  })

  it('gives up on an app that asks for a restart again and again', async () => {
    const { status, stderr } = await run(project(), ['--', 'sh', '-c', 'exit 75'])
    expect({ status, stderr }).toEqual({
      status: 1,
      stderr: expect.stringMatching(
        /cordis-boot: crash loop: the app ended 8 times .* status 75; giving up\n$/,
      ),
    })
  })
})

it('leaks no listeners, handles, descriptors or memory over 40 restarts', async () => {
  const app = project({
    'main.mjs': `
      import { readdirSync, rmSync } from 'node:fs'
      import { supervise } from 'cordis-boot/process'
      rmSync('cordis.yml')
      let restarts = 0
      const measures = []
      function measure() {
        gc()
        gc()
        const resources = process.getActiveResourcesInfo()
        return {
          listeners: process.eventNames().flatMap((name) => process.listeners(name)).length,
          handles: resources.filter((name) => name !== 'Timeout').length,
          timers: resources.filter((name) => name === 'Timeout').length,
          descriptors: readdirSync('/dev/fd').length,
          heap: process.memoryUsage().heapUsed,
        }
      }
      process.exitCode = await supervise('soak', {
        command: ['sh', '-c', 'kill -HUP $PPID; exec sleep 100'],
        watch: true,
        warn() {
          restarts++
          if (restarts === 10 || restarts === 50) measures.push(measure())
          if (restarts === 50) process.kill(process.pid, 'SIGTERM')
        },
      })
      console.log(JSON.stringify(measures))`,
    '.env': 'A=1',
  })
  // Code that V8 compiles as it warms up counts as heap, so each of its compilers is off.
  const { status, stdout } = await runNode(
    ['--expose-gc', '--no-opt', '--no-maglev', '--no-sparkplug', 'main.mjs'],
    { cwd: app.dir },
  )
  const [{ heap: before, ...early }, { heap: after, ...late }] = JSON.parse(stdout)
  expect(status).toBe(143)
  expect(late).toEqual(early)
  expect(after - before).toBeLessThan(150_000)
}, 240_000)

it('loads neither node:child_process nor the supervisor with cordis-boot/process', async () => {
  const index = pathToFileURL(join(projectRoot, 'dist/src/bin/index.js'))
  const code = `await import('${index.href}')
    console.log(process.moduleLoadList.filter((name) => /child_process/.test(name)))`
  expect((await runNode(['--input-type=module', '-e', code])).stdout).toBe('[]\n')
})

describe('the debugger', () => {
  const PRINT_URL = `import { url } from 'node:inspector'
    export const apply = () => console.log('app:', url())`

  async function freePort() {
    const server = createServer().listen(0, '127.0.0.1')
    await once(server, 'listening')
    const { port } = server.address()
    await once(server.close(), 'close')
    return port
  }

  it.each(['a flag', 'NODE_OPTIONS'])('that %s asks for listens in the app', async (way) => {
    const address = `127.0.0.1:${await freePort()}`
    const flag = `--inspect=${address}`
    const { dir } = project({ 'app.mjs': PRINT_URL, 'cordis.env.mjs': declare('{}') })
    const args = [binPath('cordis-boot'), 'supervise']
    const { stdout, stderr } = await (way === 'a flag'
      ? runNode([flag, ...args], { cwd: dir })
      : runNode(args, { cwd: dir, env: { NODE_OPTIONS: flag } }))
    expect(stdout).toContain(`app: ws://${address}/`)
    expect(stderr).not.toContain('already in use')
  })
})
