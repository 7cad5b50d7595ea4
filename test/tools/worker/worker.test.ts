import { readFileSync } from 'node:fs'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { createApp } from '../../../src/app/app.ts'
import { installFailLoud } from '../../../src/index.ts'
import { runWorker } from '../../../src/tools/worker/spawn.ts'
import { isolateProcessEnv } from '../../env/support.ts'
import { fakeProcess } from '../../support/fake-process.ts'
import { runBin, startNode } from '../../support/spawn.ts'
import { startJob } from '../inspect/support.ts'
import { enter, PLUGIN, project } from '../supervisor/support.ts'

describe('a worker that dies says why', () => {
  const REFUSED_BY_ESBUILD = `import { transformSync } from '${import.meta.resolve('esbuild')}'
    import { fileURLToPath } from 'node:url'
    transformSync('\\n= 1', { sourcefile: fileURLToPath(import.meta.url) })`

  async function die(files, more = {}) {
    const app = project(files)
    const bin = files['bin.mjs'] && [app.path('bin.mjs')]
    const job = { app: createApp({ name: 'shop', cwd: app.dir, bin, ...more }), listsModules: true }
    return { ...app, ...(await runWorker({ kind: 'check', ...job })) }
  }

  it.each([
    ['a syntax error', 'api.mjs', '\nexport const = 1', /while starting: Unexpected token '='$/],
    ['one in CommonJS', 'api.cjs', '\nconst = 1', /while starting: Unexpected token '='$/],
    ['a missing export', 'api.mjs', '\nimport { no } from "node:os"', /export named 'no'$/],
    ['what esbuild refuses', 'api.mjs', REFUSED_BY_ESBUILD, /while starting: Unexpected "="$/],
    ['a throw', 'api.mjs', '\nthrow new RangeError("too far")', /while starting: too far$/],
  ])('with the file and line of %s in its bin', async (_, name, code, message) => {
    const { failure, inputs, path } = await die({ 'bin.mjs': `import './${name}'`, [name]: code })
    expect(failure).toMatchObject({
      message: expect.stringMatching(message),
      position: { file: path(name), line: 2 },
    })
    expect(inputs).toContain(path(name))
  })

  it('with the place of an error in what its bin imports after installFailLoud', async () => {
    const root = new URL('../../../dist/src/index.js', import.meta.url)
    const { failure, path } = await die({
      'bin.mjs': `import { installFailLoud } from '${root}'
        installFailLoud('shop')
        await import('./api.mjs')`,
      'api.mjs': '\nthrow new Error("too far")',
    })
    expect(failure).toMatchObject({
      message: expect.stringMatching(/while starting: too far$/),
      position: { file: path('api.mjs'), line: 2 },
    })
  })

  it('since installFailLoud leaves its errors to Node', () => {
    vi.stubEnv('CORDIS_WORKER', String(process.ppid))
    const { proc } = fakeProcess([])
    installFailLoud('shop', proc)()
    installFailLoud('shop', proc)
    expect(proc.listeners('uncaughtException')).toEqual([])
  })

  it('with the remedy for a package that its bin lacks', async () => {
    const { failure, inputs, path } = await die({ 'bin.mjs': 'import "late"' })
    expect(failure.hint).toBe('run "npm install late"')
    expect(inputs).toContain(path('node_modules/late/package.json'))
  })

  it('with the place of a call of process.exit()', async () => {
    const { failure, path } = await die({ 'app.mjs': 'console.error("noise")\nprocess.exit(3)' })
    expect(failure).toMatchObject({
      message:
        'the process ended with status 3 while importing the plugins: process.exit() was called',
      position: { file: path('app.mjs'), line: 2 },
    })
  })

  it.each([
    ['console.error("no licence"); process.exit(4)', 'status 4 while starting: no licence'],
    ['', 'status 0 while starting'],
    ['console.error("noise"); process.kill(process.pid, "SIGKILL")', 'SIGKILL while starting'],
  ])('with its last line, unless it was killed: %s', async (code, text) => {
    const { failure } = await die({ 'bin.mjs': `${code}\n` })
    expect(failure.message).toBe(`the process ended with ${text}`)
  })

  it('even if it leaves a process that holds its stderr', async () => {
    const { failure, path } = await die({
      'bin.mjs': `import fs from 'node:fs'
        import { spawn } from 'node:child_process'
        const { pid } = spawn('sleep', ['100'], { stdio: ['ignore', 'ignore', 2] })
        fs.writeFileSync('pid', String(pid))
        throw new Error('broken')`,
    })
    process.kill(Number(readFileSync(path('pid'), 'utf8')))
    expect(failure.message).toMatch(/: broken$/)
  })
})

it("a bin's supervisor names a builtin's syntax error, and follows its declarations", async () => {
  const declared = (name) => `import { defineEnv, field } from 'cordis-boot/env'
    export default defineEnv({ variables: { ${name} } })`
  const app = project({
    'cordis.yml': '- name: cordis:app',
    '.env': 'OLD=1',
    'declarations.mjs': declared('OLD: field.text()'),
    'bin.mjs': `import { boot, loadEnv } from 'cordis-boot'
      import { ownProcess } from 'cordis-boot/process'
      import * as app from './app.mjs'
      import declarations from './declarations.mjs'
      const launch = await ownProcess('acme', { builtins: { app }, declarations, tools: true })
      const env = loadEnv('acme', await launch.envOptions(launch.config))
      launch.ready(await boot('acme', launch.config, launch.bootOptions(env)))`,
  })
  const { child, done, printed } = startNode(['bin.mjs', 'supervise', '--watch'], { cwd: app.dir })
  onTestFinished(async () => void (child.kill() && (await done)))
  await app.start(1)
  app.write({ 'app.mjs': '\n\nexport const = 1' })
  await printed(
    "acme: app.mjs:3: the process ended with status 1 while starting: Unexpected token '='",
  )
  app.write({
    'app.mjs': PLUGIN,
    '.env': '',
    'declarations.mjs': declared('NEW: field.text({ default: "new" })'),
  })
  expect((await app.start(2)).env.NEW).toBe('new')
})

describe('check --boot', () => {
  isolateProcessEnv()
  const plugin = (code) => ({
    'app.mjs': `export const inject = ['launcher']; export function apply(ctx) { ${code} }`,
  })
  const THROWS_AT_STOP = 'ctx.effect(() => () => { throw new Error("stuck valve") })'

  it.each([
    ['ctx.logger.error("no cache")', 'error-logged', 'warning'],
    [THROWS_AT_STOP, 'stop-failed', 'error'],
    [
      `ctx.logger.exporter({ export() {} }); ctx.plugin((ctx) => { ${THROWS_AT_STOP} })`,
      'stop-failed',
      'error',
    ],
    ['ctx.effect(() => () => ctx.launcher.exit(3))', 'check-cut-short', 'error'],
    // Its stdin is empty.
    [
      'return ctx.launcher.stdin.toArray().then((all) => ctx.launcher.exit(3 + all.length))',
      'check-cut-short',
      'error',
    ],
  ])('counts in its verdict a plugin that runs %s', async (code, problem, severity) => {
    enter(project(plugin(code)).dir)
    expect(await startJob({ kind: 'boot' }).done).toMatchObject({
      problems: [{ code: problem, severity }],
      lastBoot: { value: { ok: severity === 'warning' } },
    })
  })

  it.each([
    [
      THROWS_AT_STOP,
      1,
      /^failed +1 error\n$/,
      'as the app stopped, ./app.mjs logged an error: stuck valve',
    ],
    [
      'ctx.effect(() => () => process.exit(0))',
      1,
      /^failed +1 error\n$/,
      'process.exit() was called',
    ],
  ])('prints one line that agrees with its verdict: %s', async (code, status, verdict, line) => {
    const result = await runBin('cordis-boot', ['check', '--boot'], {
      cwd: project(plugin(code)).dir,
    })
    expect(result).toMatchObject({ status, stdout: expect.stringMatching(verdict) })
    expect(result.stderr.trimEnd().split('\n')).toEqual([expect.stringContaining(line)])
  })
})
