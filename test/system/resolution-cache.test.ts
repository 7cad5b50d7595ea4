// The cache by itself, on any Node. test/e2e holds it against Node's own answers.
import { channel } from 'node:diagnostics_channel'
import { existsSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describe, expect, it, vi } from 'vitest'
import { rememberResolutions, resolutionCache } from '../../src/system/resolution-cache.ts'
import { scratch, writeFiles } from '../support/scratch.ts'

vi.mock('node:fs', { spy: true })

function project(manifest = {}) {
  const dir = scratch({
    'node_modules/app/package.json': '{}',
    'node_modules/app/own.js': '',
    'node_modules/dep/package.json': JSON.stringify(manifest),
    'node_modules/dep/index.js': '',
    'node_modules/dep/a.js': '',
    'outside.js': '',
  })
  const file = join(scratch(), 'cache')
  const modules = join(dir, 'node_modules')
  const urlOf = (path) =>
    path.startsWith('node:') ? path : pathToFileURL(join(modules, path)).href
  /** One start with these imports, each twice. Gives those that Node was asked for. */
  function start(imports, { from = 'app/index.js', kind = 'import', at = Date.now() + 5000 } = {}) {
    const cache = resolutionCache(file, at)
    const asked = new Set()
    const context = { parentURL: urlOf(from), conditions: ['node', kind] }
    for (const [name, path] of [...Object.entries(imports), ...Object.entries(imports)]) {
      const next = () => (asked.add(name), { url: urlOf(path), format: 'module' })
      expect(cache.resolve(name, context, next)).toMatchObject({
        url: urlOf(path),
        format: 'module',
      })
    }
    cache.save()
    return [...asked]
  }
  return { modules, file, start }
}

const IMPORTS = { dep: 'dep/index.js', './own.js': 'app/own.js' }

it.each([
  [{}, 'dep', 'dep/index.js'],
  [{}, 'dep/a.js', 'dep/a.js'],
  [{ main: 'a.js' }, 'dep', 'dep/a.js'],
  [{ exports: { require: './gone.js', import: './a.js' } }, 'dep', 'dep/a.js'],
  [{ exports: { './b': './a.js' } }, 'dep/b', 'dep/a.js'],
])('keeps what %j says of %s in so many words', (manifest, name, path) => {
  const { start } = project(manifest)
  expect([start({ [name]: path }), start({ [name]: path })]).toEqual([[name], []])
})

it.each([
  ['a guess at an ending', { main: 'a' }, { dep: 'dep/a.js' }, {}],
  ['a pattern', { exports: { './*': './*.js' } }, { 'dep/a': 'dep/a.js' }, {}],
  ['an alias', {}, { '#dep': 'dep/a.js' }, {}],
  ['a link inside a package', {}, { './link.js': 'app/own.js' }, {}],
  ['a linked package', {}, { dep: '../outside.js' }, {}],
  ['a builtin', {}, { fs: 'node:fs' }, {}],
  ['require', {}, IMPORTS, { kind: 'require' }],
  ["the project's own import", {}, IMPORTS, { from: '../main.js' }],
  ['what changed as the app started', {}, IMPORTS, { at: Date.now() }],
])('leaves %s to Node', (_, manifest, imports, options) => {
  const { start } = project(manifest)
  start(imports, options)
  expect(start(imports, options)).toEqual(Object.keys(imports))
})

it.each([
  [{ 'dep/package.json': '{ "type": "module" }' }, ['dep']],
  [{ 'app/node_modules/dep/package.json': '{}' }, ['dep', './own.js']],
  [{ 'dep/index.js': 'edited' }, []],
])('after %j asks again for %j, and keeps the rest', (change, asked) => {
  const { start, modules } = project()
  start(IMPORTS)
  const before = statSync(join(modules, 'dep/package.json')).ctimeMs
  // The clock of a file system moves in steps.
  while (Date.now() < before + 20);
  writeFiles(modules, change)
  expect(start(IMPORTS)).toEqual(asked)
  expect(start(IMPORTS)).not.toContain('./own.js')
})

it('asks again once a path that an answer depended on is gone', () => {
  const { start, modules } = project()
  const imports = { './lib/a.js': 'app/lib/a.js' }
  writeFiles(modules, { 'app/lib/a.js': '' })
  start(imports)
  rmSync(join(modules, 'app/lib'), { recursive: true })
  expect(start(imports)).toEqual(['./lib/a.js'])
})

it('does not keep a target that a link has replaced', () => {
  const { start, modules } = project({ exports: { import: './a.js', default: './index.js' } })
  rmSync(join(modules, 'dep/a.js'))
  symlinkSync('index.js', join(modules, 'dep/a.js'))
  start(IMPORTS)
  expect(start(IMPORTS)).toEqual(['dep'])
})

it('waits longer where files have times in whole seconds', () => {
  const { start } = project()
  const ctimeMs = Math.floor(Date.now() / 1000) * 1000
  vi.mocked(statSync).mockReturnValue({ ino: 1, ctimeMs })
  start(IMPORTS, { at: ctimeMs + 1000 })
  expect(start(IMPORTS, { at: ctimeMs + 3000 })).toHaveLength(2)
  vi.mocked(statSync).mockReset()
})

it('is void when it is damaged, or with other flags', () => {
  const { start, file } = project()
  start(IMPORTS)
  vi.stubEnv('NODE_OPTIONS', '--conditions=development')
  expect([start(IMPORTS).length, start(IMPORTS).length]).toEqual([2, 0])
  writeFileSync(file, ' ', { flag: 'a' })
  expect(start(IMPORTS)).toHaveLength(2)
})

describe('the hook', () => {
  const stackOf = (...frames) =>
    function probe() {
      const stack = ['Error', ...[...frames, 'probe (/app.js:1:1)'].map((one) => `    at ${one}`)]
      throw Object.assign(new Error(), { stack: stack.join('\n') })
    }
  const PLAIN = stackOf('resolve (node:internal/modules/esm/resolve:1:1)')

  /** `installed` holds the hooks that are set, and `finish` is undefined if none was. */
  function hook(probe) {
    vi.spyOn(process, 'execArgv', 'get').mockReturnValue([])
    const installed = new Set()
    const registerHooks = (hooks) => (
      installed.add(hooks),
      { deregister: () => installed.delete(hooks) }
    )
    const file = join(scratch(), 'cache')
    return { finish: rememberResolutions(file, { registerHooks }, probe), installed, file }
  }

  it('is taken off when the app is up, and writes nothing if it learnt nothing', () => {
    const { finish, installed, file } = hook(PLAIN)
    expect(installed.size).toBe(1)
    finish()
    expect([installed.size, existsSync(file)]).toEqual([0, false])
  })

  it.each([
    ['stores what it learnt', () => {}, true],
    [
      'stores nothing once a thread has started, which may be for other hooks',
      () => channel('worker_threads').publish({}),
      false,
    ],
  ])('%s', (_, meanwhile, isStored) => {
    const { modules } = project()
    const urlOf = (path) => pathToFileURL(join(modules, path)).href
    // Files that are as new as the process are never stored.
    vi.spyOn(process, 'uptime').mockReturnValue(-5)
    const { finish, installed, file } = hook(PLAIN)
    const [{ resolve }] = installed
    const context = { parentURL: urlOf('app/index.js'), conditions: ['node', 'import'] }
    resolve('dep', context, () => ({ url: urlOf('dep/index.js') }))
    meanwhile()
    expect(installed.size).toBe(isStored ? 1 : 0)
    finish()
    expect(existsSync(file)).toBe(isStored)
  })

  it.each([
    ['a hook on the stack', stackOf('resolve (/tsx/index.js:1:1)')],
    ["Node's frames for hooks", stackOf('next (node:internal/modules/customization_hooks:1:1)')],
    ['no stack', stackOf()],
    ['an answer to any name', () => 'file:///'],
    ["vitest's loader", undefined],
  ])('is not set with %s', (_, probe) => {
    expect(hook(probe).finish).toBeUndefined()
  })

  it.each(['--import tsx', '-r ./a.js', '--preserve-symlinks'])('is not set with %s', (flags) => {
    vi.stubEnv('NODE_OPTIONS', flags)
    expect(hook(PLAIN).finish).toBeUndefined()
  })
})
