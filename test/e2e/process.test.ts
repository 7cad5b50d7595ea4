// Behaviour that needs a real process: pipes, signals, an empty event loop, loaders and installs.
import { cpSync, mkdirSync, symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { describe, expect, it } from 'vitest'
import { install, projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { binPath, runBin, runNode, startBin, startNode } from '../support/spawn.ts'

const THREE_LINES = `import { boot, installFailLoud, loadEnv, resolveConfigPath } from 'cordis-boot'
installFailLoud('shop')
loadEnv('shop')
await boot('shop', resolveConfigPath(process.argv[2] ?? 'cordis.yml', process.env.CORDIS_SNAPSHOT))`

const app = (plugin, more = {}) =>
  install(
    scratch({ 'bin.mjs': THREE_LINES, 'cordis.yml': '- name: ./a.mjs', 'a.mjs': plugin, ...more }),
    'cordis-boot',
  )
const server = (rest = '') => `export async function apply(ctx) {
  setInterval(() => {}, 1000)
  ctx.effect(() => async () => {
    await new Promise((done) => setTimeout(done, 20))
    console.error('disposed')
  })
  console.error('started')
  ${rest}
}`

describe('the three-line bin', () => {
  it.each([
    [
      'a failed start',
      'export function apply() { throw new Error("cold") }',
      'shop: cordis.yml:1:3: ./a.mjs failed to start: cold (a.mjs:1:33)\n',
    ],
    [
      'an idle start',
      'export const apply = () => new Promise(() => {})',
      expect.stringMatching(/^shop: .* the process has nothing left to wait for.*\n$/),
    ],
    [
      'a late exception',
      server('setTimeout(() => { throw "late" }, 50)'),
      // From Node 24 on, the line names the entry too.
      expect.stringMatching(/^started\nshop: .*uncaught exception.*: late\ndisposed\n$/),
    ],
    [
      'a late failure',
      'export function apply(ctx) { setTimeout(() => ctx.plugin(() => { throw "late" }), 100) }',
      expect.stringMatching(/^shop: .*late.*\n$/),
    ],
    [
      'a log and then process.exit(1)',
      'export const apply = (ctx) => { ctx.logger.error("expired"); process.exit(1) }',
      expect.stringMatching(/called process.exit\(1\) .*\n.* logged an error: expired\n$/),
    ],
    [
      'process.exit(0) after a failure',
      `export const apply = (ctx) => new Promise(() => {
        ctx.plugin(() => { throw "bad" })
        setTimeout(process.exit, 50, 0)
      })`,
      expect.stringMatching(/^shop: .*bad.*\n$/m),
    ],
  ])('exits 1 on %s', async (_, plugin, stderr) => {
    expect(await runNode(['bin.mjs'], { cwd: app(plugin) })).toMatchObject({ status: 1, stderr })
  })

  it('writes a 1 MiB error in full to a pipe that is read late', async () => {
    const { child, done } = startNode(['bin.mjs'], {
      cwd: app('export function apply() { throw "x".repeat(1 << 20) + "END" }'),
    })
    child.stderr.pause()
    // Long enough for a process that does not wait for the pipe to have exited.
    await sleep(1500)
    child.stderr.resume()
    expect((await done).stderr.slice(-5)).toBe('xEND\n')
  })
})

describe('cordis-boot run', () => {
  it.each([
    ['SIGTERM', 143],
    ['SIGINT', 130],
    ['SIGHUP', 129],
  ])('disposes the tree on %s, though a timer is left running', async (signal, status) => {
    const { child, printed, done } = startBin('cordis-boot', ['run'], { cwd: app(server()) })
    await printed('started')
    child.kill(signal)
    expect(await done).toMatchObject({ status, stderr: 'started\ndisposed\n' })
  })

  it('disposes a plugin that is still starting', async () => {
    const { child, printed, done } = startBin('cordis-boot', ['run'], {
      cwd: app(server('return new Promise(() => {})')),
    })
    await printed('started')
    child.kill('SIGTERM')
    expect(await done).toMatchObject({
      status: 143,
      stderr: expect.stringMatching(
        /^started\ndisposed\n.*\.\/a\.mjs would not stop: it is still starting\n$/,
      ),
    })
  })

  it('exits at once on a second signal', async () => {
    const { child, printed, done } = startBin('cordis-boot', ['run'], {
      cwd: app(server('ctx.effect(() => () => new Promise(() => {}))')),
    })
    await printed('started')
    child.kill('SIGTERM')
    await printed('disposed')
    child.kill('SIGTERM')
    expect(await done).toMatchObject({ status: 143, stderr: 'started\ndisposed\n' })
  })

  it('stops quietly when the reader of stdout closes the pipe', async () => {
    const { child, printed, done } = startBin('cordis-boot', ['run'], {
      cwd: app(server('setInterval(() => process.stdout.write("tick\\n"), 5)')),
    })
    await printed('tick')
    child.stdout.destroy()
    expect(await done).toMatchObject({ status: 0, stderr: 'started\ndisposed\n' })
  })

  it('runs disposers when there is nothing left to do', async () => {
    expect(
      await runBin('cordis-boot', ['run'], {
        cwd: app('export const apply = () => () => console.log("bye")'),
      }),
    ).toMatchObject({ status: 0, stdout: 'bye\n' })
  })

  it('runs disposers when the event loop empties during the boot', async () => {
    const cwd = app('export const apply = () => () => console.log("bye")', {
      'cordis.yml': '[{ name: ./a.mjs }, { name: ./a.mjs, optional: true, inject: [nobody] }]',
    })
    expect(await runBin('cordis-boot', ['run'], { cwd })).toMatchObject({
      status: 0,
      stdout: 'bye\n',
    })
  })

  it('reports every invalid required variable before any plugin runs', async () => {
    const cwd = app(server(), {
      '.env': 'SHOP_PORT=12abc',
      'cordis.env.mjs': `import { defineEnv, field } from 'cordis-boot/env'
        export default defineEnv({
          variables: { SHOP_PORT: field.integer(), SHOP_TOKEN: field.text() },
        })`,
    })
    const { status, stderr } = await runBin('cordis-boot', ['run'], { cwd })
    expect(status).toBe(1)
    expect(stderr.trimEnd().split('\n')).toEqual([
      expect.stringContaining('.env:1: SHOP_PORT'),
      expect.stringContaining('SHOP_TOKEN'),
    ])
  })

  it.each([
    ['replay', 'app.snapshot.yml: the config file does not exist; a replay starts this'],
    ['replya', 'CORDIS_SNAPSHOT'],
  ])('does not fall back to the live config with CORDIS_SNAPSHOT=%s', async (mode, text) => {
    const cwd = app(server(), { 'app.yml': '- name: ./a.mjs' })
    const { status, stderr } = await runBin('cordis-boot', ['run', 'app.yml'], {
      cwd,
      env: { CORDIS_SNAPSHOT: mode },
    })
    expect(status).toBe(1)
    expect(stderr.trimEnd().split('\n')).toEqual([expect.stringContaining(text)])
  })
})

describe('a TypeScript plugin', () => {
  const files = {
    'cordis.yml': '- name: ./a.ts',
    'package.json': '{ "type": "module" }',
    'a.ts': 'export function apply(_: unknown): void { console.log("typed up") }',
  }

  it('loads under tsx', async () => {
    const cwd = install(scratch(files), 'tsx')
    expect(
      await runBin('cordis-boot', ['run'], { cwd, env: { NODE_OPTIONS: '--import tsx' } }),
    ).toMatchObject({ status: 0, stdout: 'typed up\n' })
  })

  it.each([
    [
      'a.ts',
      /^cordis-boot: cordis.yml:1:3: .\/a.ts failed to import: Expected .*"=" \(a.ts:2:7\)\n$/,
    ],
    ['cordis.env.ts', /^cordis-boot: cordis.env.ts:2:7: the declarations .*: Expected .*"="\n$/],
  ])('has the place and cause of a syntax error in %s under tsx', async (file, line) => {
    const cwd = install(scratch({ ...files, [file]: '\nconst = ;' }), 'tsx')
    expect(
      await runBin('cordis-boot', ['run'], { cwd, env: { NODE_OPTIONS: '--import tsx' } }),
    ).toMatchObject({ status: 1, stderr: expect.stringMatching(line) })
  })

  it('loads where Node strips types, and elsewhere says what to do', async () => {
    const refused = {
      status: 1,
      stderr: expect.stringMatching(
        /^cordis-boot: cordis.yml:1:3: .*use Node 22.18 or later, or install tsx.*\n$/,
      ),
    }
    expect(await runBin('cordis-boot', ['run'], { cwd: scratch(files) })).toMatchObject(
      process.features.typescript ? { status: 0, stdout: 'typed up\n' } : refused,
    )
  })
})

describe('an install', () => {
  /** A copy of the build with its own node_modules, as a global or pnpm install has. */
  function installed(...names) {
    const home = install(scratch(), ...names)
    for (const name of ['dist', 'package.json'])
      cpSync(join(projectRoot, name), join(home, 'node_modules/cordis-boot', name), {
        recursive: true,
      })
    return home
  }

  it('resolves the packages of a bin run through a symlink from another project', async () => {
    const home = installed('cordis', '@cordisjs/plugin-loader')
    writeFiles(home, {
      'app/bin.mjs': THREE_LINES,
      'app/node_modules/plug/index.js': 'exports.apply = () => console.log("plug up")',
    })
    mkdirSync(join(home, 'links'))
    symlinkSync(join(home, 'app/bin.mjs'), join(home, 'links/shop'))
    expect(
      await runNode([join(home, 'links/shop')], { cwd: scratch({ 'cordis.yml': '- name: plug' }) }),
    ).toMatchObject({ status: 0, stdout: 'plug up\n' })
  })

  it('reports in one line that cordis 3 is not supported', async () => {
    const home = installed('cosmokit')
    cpSync(
      join(projectRoot, 'node_modules/@cordisjs/plugin-loader'),
      join(home, 'node_modules/@cordisjs/plugin-loader'),
      { recursive: true },
    )
    writeFiles(home, {
      'cordis.yml': '[]',
      'node_modules/cordis/package.json':
        '{ "name": "cordis", "version": "3.18.1", "type": "module", "main": "index.js" }',
      'node_modules/cordis/index.js': 'export class Context {}',
    })
    const bin = binPath('cordis-boot').replace(projectRoot, join(home, 'node_modules/cordis-boot'))
    expect(await runNode([bin, 'run'], { cwd: home })).toMatchObject({
      status: 1,
      stderr: expect.stringMatching(
        /^cordis-boot: cordis 3.18.1 is installed, but cordis 4 is needed; .*\n$/,
      ),
    })
  })
})

describe('limits, under a 256 MB heap', () => {
  const doubling = Object.fromEntries(
    Array.from({ length: 30 }, (_, n) => [
      `${n}.yml`,
      `- { name: cordis:include, config: { path: ${n + 1}.yml } }\n`.repeat(2),
    ]),
  )

  it.each([
    ['size', { 'cordis.yml': '- 1\n'.repeat(20 << 20) }, 'limit of 4 MiB'],
    ['entries', { 'cordis.yml': '- name: a\n'.repeat(100_000) }, 'limit of 10000 entries'],
    [
      'entries that are all wrong',
      { 'cordis.yml': '- 1\n'.repeat(900_000) },
      'limit of 10000 entries',
    ],
    [
      'includes that double',
      { ...doubling, 'cordis.yml': doubling['0.yml'], '30.yml': '[]' },
      'limit of 10000 entries',
    ],
    ['nesting', { 'cordis.yml': '['.repeat(1 << 20) }, 'limit of 100 levels'],
  ])('refuses a config past the limit on %s', async (_, files, limit) => {
    const { status, stderr } = await runBin('cordis-boot', ['run'], {
      cwd: scratch(files),
      env: { NODE_OPTIONS: '--max-old-space-size=256' },
    })
    expect(status).toBe(1)
    expect(stderr.slice(0, 500).trimEnd().split('\n')).toEqual([expect.stringContaining(limit)])
  })
})
