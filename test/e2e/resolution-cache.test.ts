// A bin that keeps its resolutions must load what plain Node loads, whatever happens to node_modules.
import { execFileSync } from 'node:child_process'
import {
  existsSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { binPath, runNode } from '../support/spawn.ts'

const SPECIFIERS = [
  'dep',
  'dep/extra',
  'dep/lib/a.js',
  '@shop/dep',
  './own/a.js',
  '#alias',
  'plugin/own',
]

/** It says which file it is, and whether Node took it for an ES module. */
const MODULE = `globalThis.loaded.push(new Error().stack.split('\\n')[1] + (this ? ' cjs' : ' esm'))`
const MODULES = Object.fromEntries(
  ['index.js', 'lib/a.js', 'lib/b.js', 'own/a.js'].map((name) => [name, MODULE]),
)

const MANIFESTS = [
  {},
  { main: 'lib/a.js', type: 'module' },
  { main: 'lib/b' },
  { exports: { '.': './lib/b.js', './extra': './lib/a.js' }, type: 'module' },
  { exports: { '.': { import: './lib/a.js', default: './index.js' }, './*': './*' } },
]

function packageOf(name, manifest, files = {}) {
  return {
    ...MODULES,
    ...files,
    'package.json': JSON.stringify({ name, version: '1.0.0', ...manifest }),
  }
}

const PLUGIN = packageOf(
  'plugin',
  { exports: { '.': './plugin.mjs', './own': './own/a.js' }, imports: { '#alias': 'dep' } },
  {
    'plugin.mjs': `globalThis.loaded = []
      for (const name of ${JSON.stringify(SPECIFIERS)}) await import(name).catch((error) => loaded.push(error.code))
      export const apply = () => console.log(loaded.join('\\n'))`,
  },
)

const MANAGERS = {
  npm: { command: ['npm', '--install-links', '--no-audit'], link: ['add', '--no-install-links'] },
  pnpm: { command: [join(projectRoot, 'node_modules/.bin/pnpm')], link: ['add'] },
}

function project({ command: [program, ...flags], link }) {
  const cwd = scratch({ 'package.json': '{}', 'cordis.yml': '- name: plugin' })
  const env = {
    PATH: process.env.PATH,
    HOME: scratch(),
    npm_config_offline: 'true',
    npm_config_update_notifier: 'false',
  }
  const manage = (...args) =>
    execFileSync(program, [...flags, ...args], { cwd, env, stdio: 'pipe' })
  const real = (name) => realpathSync(join(cwd, 'node_modules', name))
  const hasDep = () => existsSync(join(cwd, 'node_modules/dep'))
  const inDep = (file) => join(real('dep'), file)
  let version = 1
  const release = (name, manifest) =>
    scratch(packageOf(name, { ...manifest, version: `${++version}.0.0` }))
  manage('add', `file:${scratch(PLUGIN)}`, `file:${release('dep', {})}`)
  const changes = {
    upgrade: (manifest) => manage('add', `file:${release('dep', manifest)}`),
    install: (manifest) => manage('add', `file:${release('@shop/dep', manifest)}`),
    link: (manifest) => manage(...link, release('dep', manifest)),
    remove: () => hasDep() && manage('remove', 'dep'),
    editExports: (manifest) =>
      hasDep() && writeFileSync(inDep('package.json'), packageOf('dep', manifest)['package.json']),
    addNearerCopy: (manifest) =>
      writeFiles(join(real('plugin'), 'node_modules/dep'), packageOf('dep', manifest)),
    removeNearerCopy: () =>
      rmSync(join(real('plugin'), 'node_modules/dep'), { recursive: true, force: true }),
    setType: ({ type }) =>
      writeFileSync(join(real('plugin'), 'own/package.json'), JSON.stringify({ type })),
    linkFile() {
      if (!hasDep()) return
      rmSync(inDep('lib/a.js'), { force: true })
      symlinkSync('b.js', inDep('lib/a.js'))
    },
  }
  const cache = scratch()
  const run = async (more = {}, bin = binPath('cordis-boot')) => {
    const { status, stdout } = await runNode([bin, 'run'], {
      cwd,
      env: { XDG_CACHE_HOME: cache, ...more },
    })
    expect(status).toBe(0)
    return stdout
  }
  const folder = join(cache, 'cordis-boot/resolved')
  const files = () =>
    existsSync(folder) ? readdirSync(folder).map((name) => join(folder, name)) : []
  return { cwd, changes, run, files, plain: () => run({ NODE_DISABLE_COMPILE_CACHE: '1' }) }
}

/** What changed just before a start is not kept. */
const settle = () => sleep(100)

describe.skipIf(parseInt(process.versions.node) < 24)('kept resolutions', () => {
  it.each(Object.keys(MANAGERS))(
    'give what Node gives, under %s',
    { timeout: 240_000 },
    async (manager) => {
      const { changes, run, plain } = project(MANAGERS[manager])
      const names = Object.keys(changes)
      const seed = Number(process.env.SEED ?? 24)
      const order = fc
        .sample(fc.shuffledSubarray(names, { minLength: names.length }), { seed, numRuns: 2 })
        .flat()
      const manifests = fc.sample(fc.constantFrom(...MANIFESTS), { seed, numRuns: order.length })
      await settle()
      const seen = new Set([await run()])
      for (const [index, name] of order.entries()) {
        changes[name](manifests[index])
        await settle()
        const [kept, expected] = await Promise.all([run(), plain()])
        expect(kept, order.slice(0, index + 1).join()).toBe(expected)
        seen.add(kept)
      }
      expect(seen.size).toBeGreaterThan(5)
    },
  )

  it('are used, and cost only time when they are damaged', async () => {
    const { run, files } = project(MANAGERS.npm)
    await settle()
    const expected = await run()
    const [file] = files()
    const text = readFileSync(file, 'utf8')
    expect(text).toContain('node_modules/dep/index.js')
    writeFileSync(file, text.replaceAll('dep/index.js', 'dep/lib/b.js'))
    expect(await run()).toBe(expected)
    expect(statSync(file).size).toBe(text.length)
  })

  const REDIRECT = `(name, context, next) => next(name === 'dep' ? 'dep/lib/b.js' : name, context)`
  const HOOKS = {
    registerHooks: `module.registerHooks({ resolve: ${REDIRECT} })`,
    register: `module.register(${JSON.stringify(`data:text/javascript,export const resolve = ${encodeURIComponent(REDIRECT)}`)})`,
  }
  it.each(Object.keys(HOOKS))('give way to a hook from %s, whenever it comes', async (kind) => {
    const { cwd, run, files } = project(MANAGERS.npm)
    const hook = `import module from 'node:module'\nif (process.env.HOOK === WHEN) ${HOOKS[kind]}`
    const bin = join(cwd, 'bin.mjs')
    writeFiles(cwd, {
      'bin.mjs': `${hook.replace('WHEN', '"before"')}\nawait import(${JSON.stringify(binPath('cordis-boot'))})`,
      'hook.mjs': `${hook.replace('WHEN', '"during"')}\nexport const { apply } = await import('plugin')`,
      'cordis.yml': '- name: ./hook.mjs',
    })
    await settle()
    const usual = await run({}, bin)
    expect(files()).toHaveLength(1)
    for (const HOOK of ['before', 'during']) {
      expect((await run({ HOOK }, bin)).split('\n')[0]).toContain('dep/lib/b.js')
      expect(await run({}, bin)).toBe(usual)
    }
  })
})
