// The official boilerplate, and plugins that act on the process, under the real bin.
import { openSync } from 'node:fs'
import { describe, expect, it } from 'vitest'
import { install, scratch } from '../support/scratch.ts'
import { runBin, runNode, startBin } from '../support/spawn.ts'

const CLI = "- { name: '@cordisjs/plugin-cli', config: { name: cordis } }\n"
const LAUNCHER = `${CLI}- name: '@cordisjs/plugin-cli-cordis'
  config:
    path: ./app.yml
    daemon: { enabled: true }
    prelude:
      - name: '@cordisjs/plugin-logger-console'
      - name: ./first.mjs
`
const FILES = {
  'app.yml': '- { name: ./a.mjs, config: { word: !!js process.env.WORD } }',
  'first.mjs': `export const apply = async () => {
    await new Promise((done) => setTimeout(done, 100))
    process.env.WORD = 'prelude'
  }`,
  'a.mjs': 'export const apply = (ctx, { word }) => console.log("app after", word)',
  'greet.mjs': `export const inject = ['cli']
    export const apply = (ctx) => void ctx.cli.command('greet <who>').action(({ args }) => 'hi ' + args)`,
}
const PACKAGES = ['cli', 'cli-cordis', 'logger-console'].map((name) => `@cordisjs/plugin-${name}`)
const folder = (files) => install(scratch({ ...FILES, ...files }), ...PACKAGES)
const cli = (files, ...args) => runBin('cordis-boot', args, { cwd: folder(files) })
const only = (plugin) => ({ 'cordis.yml': '- name: ./a.mjs', 'a.mjs': plugin })

describe('the official boilerplate', () => {
  it.each([['run'], ['run', 'cordis.yml'], ['check', '--boot']])(
    'boots its prelude and then its app under %s %s',
    async (...args) => {
      expect(await cli({ 'cordis.yml': LAUNCHER }, ...args)).toMatchObject({
        status: 0,
        stdout: expect.stringContaining('app after prelude'),
        stderr: '',
      })
    },
  )

  it.each([['run'], ['check'], ['check', '--boot']])('fails %s %s on a fault', async (...args) => {
    const files = { 'cordis.yml': LAUNCHER, 'app.yml': '- name: ./gone.mjs' }
    expect(await cli(files, ...args)).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('app.yml:1:3: ./gone.mjs does not exist'),
    })
  })

  it.each([undefined, 'production'])(
    'gets the values that cordis gives it through plugin-env, with NODE_ENV=%s',
    async (NODE_ENV) => {
      const cwd = folder({
        'cordis.yml': `${LAUNCHER.replace('true', 'false')}      - name: '@cordisjs/plugin-env'`,
        'package.json': '{}',
        'a.mjs': 'export const apply = () => console.log("got", process.env.DB, process.env.URL)',
        '.env': 'DB=plain\nURL=pg://$DB/shop',
        '.env.development': 'DB=dev',
        '.env.production': 'DB=prod',
      })
      install(cwd, 'cordis', '@cordisjs/plugin-env', '@cordisjs/plugin-include')
      const options = { cwd, env: { NODE_ENV } }
      const theirs = await runNode(['node_modules/cordis/bin.js', 'run'], options)
      const ours = await runBin('cordis-boot', ['run'], options)
      const db = NODE_ENV ? 'prod' : 'dev'
      for (const { stdout } of [theirs, ours]) expect(stdout).toContain(`got ${db} pg://${db}/shop`)
    },
  )

  it('gives its logger a failure without the password', async () => {
    const a = 'export const apply = () => { throw new Error("no pg://me:hunter2-x@db") }'
    const { stdout, stderr } = await cli({ 'cordis.yml': LAUNCHER, 'a.mjs': a }, 'run')
    expect(stdout).toContain('pg://me:***@db')
    expect(stdout + stderr).not.toContain('hunter2')
  })

  it('runs a command of its own only when one is given', async () => {
    const files = { 'cordis.yml': `${LAUNCHER}- name: ./greet.mjs` }
    expect(await cli(files, 'run')).toMatchObject({ status: 0, stderr: '' })
    expect((await cli(files, 'run', '--', 'greet', 'ann')).stdout).toContain('hi ann')
  })
})

describe('process.argv', () => {
  it('brings a plugin-cli command what follows --', async () => {
    const files = { 'cordis.yml': `${CLI}- name: ./greet.mjs` }
    expect(await cli(files, 'run', '--mode', 'test', '--', 'greet', 'ann')).toMatchObject({
      status: 0,
      stdout: 'hi ann\n',
    })
  })

  it('still gives a cluster worker the same app', async () => {
    const plugin = `import cluster from 'node:cluster'
      export const apply = () => {
        console.log(cluster.isPrimary, process.argv.slice(2))
        Error.stackTraceLimit = 0
        cluster.setupPrimary({ silent: false })
        if (cluster.isPrimary) cluster.fork()
        else process.disconnect()
      }`
    const files = { 'other.yml': '- name: ./a.mjs', 'a.mjs': plugin }
    expect(await cli(files, 'run', 'other.yml', '--', 'x')).toMatchObject({
      status: 0,
      stdout: "true [ 'x' ]\nfalse [ 'x' ]\n",
    })
  })
})

describe('signals', () => {
  const serving = (code) => `export const apply = (ctx) => {
    ${code}
    const timer = setInterval(() => {}, 1000)
    ctx.effect(() => async () => {
      await new Promise((done) => setTimeout(done, 200))
      clearInterval(timer)
      console.log('drained')
    })
    setTimeout(() => console.log('up'), 100)
  }`

  it.each([
    ['SIGTERM', 143, "process.once('SIGTERM', () => process.kill(process.pid, 'SIGTERM'))"],
    [
      'SIGTERM',
      143,
      "process.on('SIGTERM', () => process.removeAllListeners('SIGTERM').kill(process.pid))",
    ],
    ['SIGUSR2', 140, ''],
  ])('drains on %s, whatever a plugin raises %#', async (signal, status, code) => {
    const app = startBin('cordis-boot', ['run'], { cwd: folder(only(serving(code))) })
    await app.printed('up')
    app.child.kill(signal)
    expect(await app.done).toMatchObject({ status, stdout: 'up\ndrained\n' })
  })
})

describe('output that goes nowhere', () => {
  it('does not hide a boot that fails later', async () => {
    const plugin = `export const apply = async () => {
      console.log('hello')
      await new Promise((done) => setTimeout(done, 1500))
      throw new Error('cold')
    }`
    const app = startBin('cordis-boot', ['run'], { cwd: folder(only(plugin)) })
    app.child.stdout.destroy()
    expect(await app.done).toMatchObject({ status: 1, stderr: expect.stringContaining('cold') })
  })

  it.runIf(process.platform === 'linux')('is an error on a full disk', async () => {
    const cwd = folder({ 'cordis.yml': '[]' })
    const stdio = ['ignore', openSync('/dev/full', 'w'), 'pipe']
    expect(await runBin('cordis-boot', ['check', '--json'], { cwd, stdio })).toMatchObject({
      status: 1,
      stderr: expect.stringContaining('cannot write to stdout: ENOSPC'),
    })
  })
})

it.each([
  ['removes them all', 'process.removeAllListeners().on("unhandledRejection", () => {})'],
  [
    'replaces one',
    'process.removeAllListeners("unhandledRejection").on("unhandledRejection", () => {})',
  ],
])('reports a stray rejection when a plugin %s', async (_, code) => {
  const plugin = `export const apply = () => { ${code}; setTimeout(() => Promise.reject('lost'), 50) }`
  expect(await cli(only(plugin), 'run')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('lost'),
  })
})

it.each(['run', 'check'])('%s --strict fails on a lenient value', async (command) => {
  const cwd = install(
    scratch({
      'cordis.yml': '[]',
      '.env': 'DRY_RUN=ture',
      'cordis.env.mjs': `import { defineEnv, field } from 'cordis-boot/env'
        export default defineEnv({ variables: { DRY_RUN: field.flag({ default: false, lenient: true }) } })`,
    }),
    'cordis-boot',
  )
  expect((await runBin('cordis-boot', [command], { cwd })).status).toBe(0)
  expect(await runBin('cordis-boot', [command, '--strict'], { cwd })).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^cordis-boot: .env:1: DRY_RUN/),
  })
})

it.each([
  ['uncaughtException', 'throw "lost"'],
  ['unhandledRejection', 'Promise.reject("lost")'],
])("keeps status 1 when a plugin's handler of %s comes first and exits 0", async (event, fault) => {
  const plugin = `export const apply = () => {
    process.prependListener('${event}', () => process.exit(0))
    setTimeout(() => { ${fault} }, 50)
  }`
  expect(await cli(only(plugin), 'run')).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('lost'),
  })
})
