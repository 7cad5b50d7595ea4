import { cpSync, mkdirSync, readFileSync, symlinkSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { describe, expect, it, vi } from 'vitest'
import { cordisProblem } from '../../src/diagnose/rules/lifecycle.ts'
import { importRemedy, packageRemedy } from '../../src/system/import-error.ts'
import { importPlugin } from '../../src/tree/imports/import-plugin.ts'
import { ImportQueue } from '../../src/tree/imports/import-queue.ts'
import { resolveSpecifier } from '../../src/tree/imports/resolve.ts'
import { bootApp, project } from '../support/app.ts'
import { install, projectRoot, scratch, writeFiles } from '../support/scratch.ts'
import { runNode } from '../support/spawn.ts'

const providing = (tag) => `export const apply = (ctx) => void ctx.provide('tag', '${tag}')`
const packaged = (tag, manifest = { exports: { import: './index.mjs' } }) => ({
  'node_modules/plug/package.json': JSON.stringify(manifest),
  'node_modules/plug/index.mjs': providing(tag),
})
const tagOf = async (files, options) => {
  const { ctx, lines } = await bootApp(files, options)
  return ctx?.get('tag') ?? lines
}

describe('a specifier', () => {
  it.each(['./a b.mjs', './a#1.mjs', './100%.mjs', './.hidden/a.mjs'])(
    'may be the file %s',
    async (name) => {
      const dir = scratch({ [name]: '' })
      expect(resolveSpecifier(name, `${pathToFileURL(dir).href}/`, [])).toBe(
        pathToFileURL(join(dir, name)).href,
      )
    },
  )

  it('may be a URL with a query, as for the loader', async () => {
    expect(
      await tagOf({ 'cordis.yml': '- name: ./a%20b.mjs?v=2', 'a b.mjs': providing('found') }),
    ).toBe('found')
  })

  it.each([(file) => file, (file) => pathToFileURL(file).href])(
    'may be absolute %#',
    async (toSpecifier) => {
      const file = join(scratch({ 'a.mjs': providing('found') }), 'a.mjs')
      expect(await tagOf({ 'cordis.yml': JSON.stringify([{ name: toSpecifier(file) }]) })).toBe(
        'found',
      )
    },
  )

  it('finds a package beside the config before any other', async () => {
    const resolveFrom = join(scratch(packaged('bin')), 'bin.js')
    expect(
      await tagOf({ 'cordis.yml': '- name: plug', ...packaged('project') }, { resolveFrom }),
    ).toBe('project')
    expect(await tagOf({ 'cordis.yml': '- name: plug' }, { resolveFrom })).toBe('bin')
    expect(
      await tagOf({ 'cordis.yml': '- name: plug' }, { resolveFrom: [pathToFileURL(resolveFrom)] }),
    ).toBe('bin')
  })

  it('finds a package beside the real file of a linked bin', async () => {
    const link = join(scratch(), 'shop')
    symlinkSync(join(scratch({ 'bin.js': '', ...packaged('global') }), 'bin.js'), link)
    vi.spyOn(process, 'argv', 'get').mockReturnValue(['node', link])
    expect(await tagOf({ 'cordis.yml': '- name: plug' })).toBe('global')
  })

  it('finds a package when process.argv names no script', async () => {
    vi.spyOn(process, 'argv', 'get').mockReturnValue(['node'])
    expect(
      (await bootApp({ 'cordis.yml': '- name: "@cordisjs/plugin-timer"' })).ctx.get('timer'),
    ).toBeDefined()
  })

  it("finds a linked package's own dependency before the project's", async () => {
    const store = scratch({ 'node_modules/bundle/tree.yml': '- name: plug', ...packaged('own') })
    const dir = scratch(packaged('project'))
    symlinkSync(join(store, 'node_modules/bundle'), join(dir, 'node_modules/bundle'))
    const find = () =>
      resolveSpecifier('plug', pathToFileURL(join(dir, 'node_modules/bundle/')).href, [])
    expect(find()).toContain(pathToFileURL(store).href)
    vi.stubEnv('NODE_OPTIONS', '--preserve-symlinks')
    expect(find()).toContain(pathToFileURL(dir).href)
  })

  it('may be a module of Node, and its folder need not exist', async () => {
    expect(resolveSpecifier('fs', 'file:///nowhere/', [])).toBe('node:fs')
  })

  it('finds a subpath with no extension, and a package made for require', async () => {
    expect(
      await tagOf({
        'cordis.yml': '- name: plug/extra',
        'node_modules/plug/extra.js': 'exports.apply = (ctx) => void ctx.provide("tag", "extra")',
      }),
    ).toBe('extra')
    expect(
      await tagOf({
        'cordis.yml': '- name: plug',
        ...packaged('required', { exports: { require: './index.mjs' } }),
      }),
    ).toBe('required')
  })

  it('may be a builtin that is loaded only when named', async () => {
    const imported = await importPlugin('cordis:inspect', 'file:///nowhere/', {
      builtins: {},
      fallbackUrls: [],
      queue: new ImportQueue(),
    })
    expect(imported).toMatchObject({
      url: expect.stringMatching(/inspect\/index\.js$/),
      plugin: expect.anything(),
    })
  })

  it('may be imported through the loader with no entry, as plugin-hmr does', async () => {
    const { ctx } = await bootApp({ 'cordis.yml': '[]', 'a.mjs': providing('a') })
    expect(ctx.loader.unwrapExports(await ctx.loader.import('./a.mjs')).apply).toBeTypeOf(
      'function',
    )
  })

  it('may be CommonJS, compiled or not', async () => {
    const apply = '(ctx) => void ctx.provide("tag", "cjs")'
    expect(
      await tagOf({ 'cordis.yml': '- name: ./a.cjs', 'a.cjs': `exports.apply = ${apply}` }),
    ).toBe('cjs')
    expect(
      await tagOf({
        'cordis.yml': '- name: ./a.cjs',
        'a.cjs': `exports.__esModule = true; exports.default = ${apply}`,
      }),
    ).toBe('cjs')
    expect(
      await tagOf({
        'cordis.yml': '- name: ./a.cjs',
        'a.cjs': `exports.__esModule = true; exports.apply = ${apply}`,
      }),
    ).toBe('cjs')
  })
})

describe('an import that fails', () => {
  const KIT = {
    'node_modules/kit/package.json': '{ "exports": { ".": "./openai.mjs", "./*": "./*.js" } }',
    'node_modules/kit/openai.js': '',
  }

  it.each([
    ['./databse.mjs', { 'database.mjs': '' }, 'module-missing', 'did you mean "./database.mjs"?'],
    ['./db.cjs', { 'db.mjs': '' }, 'module-missing', 'did you mean "./db.mjs"?'],
    ['kit/opnai', KIT, 'module-missing', 'did you mean "kit/openai"?'],
    ['kit/openai.js', KIT, 'module-missing', 'did you mean "kit/openai"?'],
    ['kit', KIT, 'module-missing', 'its file openai.mjs is missing'],
    ['group', {}, 'package-missing', 'write "cordis:group" for the builtin of that name'],
    ['./sub/db.mjs', {}, 'module-missing', 'its folder does not exist either'],
    ['db.mjs', { 'db.mjs': '' }, 'package-missing', 'write "./db.mjs" for the file of that name'],
    ['@shop/db/plugin', {}, 'package-missing', 'run "npm install @shop/db"'],
    [
      'plug/other',
      packaged('x'),
      'import-failed',
      'Package subpath \'./other\' is not defined by "exports"',
    ],
    ['plug', packaged('x', { main: 'unbuilt.js' }), 'import-failed', 'unbuilt.js'],
    ['plug/indx.mjs', packaged('x', {}), 'module-missing', 'did you mean "plug/index.mjs"?'],
    [
      'plug',
      packaged('x', { exports: { import: './unbuilt.js' } }),
      'module-missing',
      'unbuilt.js',
    ],
    ['./sub', { 'sub/index.js': '' }, 'import-failed', 'name the file inside it'],
    ['./a.txt', { 'a.txt': '' }, 'import-failed', 'Unknown file extension'],
    [
      './a.mjs',
      { 'a.mjs': 'import "absent-helper"' },
      'import-failed',
      'run "npm install absent-helper"',
    ],
    ['./a.mjs', { 'a.mjs': '\n\nconst = 1' }, 'import-failed', "Unexpected token '=' (a.mjs:3)"],
    ['./a.cjs', { 'a.cjs': '\nconst = 1' }, 'import-failed', "Unexpected token '=' (a.cjs:2)"],
    [
      './a.mjs',
      { 'a.mjs': 'import "./b.mjs"', 'b.mjs': 'import "./c d.mjs"', 'c d.mjs': '\nconst = 1' },
      'import-failed',
      "Unexpected token '=' (c d.mjs:2)",
    ],
    [
      './a.mjs',
      { 'a.mjs': 'await import("./b.mjs")', 'b.mjs': 'const = 1' },
      'import-failed',
      'Unexpected token',
    ],
    [
      './a.js',
      { 'a.js': 'export function apply() {}', 'package.json': '{ "type": "commonjs" }' },
      'import-failed',
      'set "type": "module"',
    ],
    ['./a.cjs', { 'a.cjs': 'import "node:fs"' }, 'import-failed', 'end its name in .mjs'],
    ['./a.mjs', { 'a.mjs': 'throw null' }, 'import-failed', 'no reason given'],
    [
      './a.mjs',
      { 'a.mjs': 'export function aply() {}' },
      'no-plugin',
      'export a function named "apply"',
    ],
    [
      './a.mjs',
      { 'a.mjs': 'export function apply() {}; export default {}' },
      'no-plugin',
      'remove the default export',
    ],
    [
      './a.mjs',
      { 'a.mjs': 'import "cordis"' },
      'import-failed',
      'run "npm install cordis@^4.0.0-rc.11"',
    ],
    [
      './a.mjs',
      { 'a.mjs': 'export const inject = "db"; export function apply() {}' },
      'no-plugin',
      'exports an "inject" that is not a list',
    ],
    ['cordis:gruop', {}, 'builtin-unknown', 'did you mean "cordis:group"?'],
    [
      'cordis:constructor',
      {},
      'builtin-unknown',
      'there are cordis:include, cordis:group, cordis:inspect',
    ],
  ])('%s is explained %#', async (name, files, code, text) => {
    const { codes, lines, warnings } = await bootApp({
      'cordis.yml': `- name: "${name}"`,
      ...files,
    })
    expect({ codes, lines, warnings }).toEqual({
      codes: [code],
      lines: [expect.stringContaining(text)],
      warnings: [],
    })
  })

  it('locates a syntax error for each plugin that shares the module', async () => {
    const user = 'import "./shared.mjs"'
    const { lines } = await bootApp({
      'cordis.yml': '- name: ./a.mjs\n- name: ./b.mjs',
      'a.mjs': user,
      'b.mjs': user,
      'shared.mjs': 'const = 1',
    })
    expect(lines).toEqual([
      expect.stringMatching(/a\.mjs failed .*\(shared\.mjs:1\)$/),
      expect.stringMatching(/b\.mjs failed .*\(shared\.mjs:1\)$/),
    ])
  })

  it('runs no code a second time to find a syntax error', async () => {
    const countsRuns = `
      import fs from 'node:fs'
      fs.appendFileSync(new URL('runs', import.meta.url), 'x')
      await import('./b.mjs')`
    const { codes, dir } = await bootApp({
      'cordis.yml': '- name: ./a.mjs',
      'a.mjs': countsRuns,
      'b.mjs': 'const = 1',
    })
    expect(codes).toEqual(['import-failed'])
    expect(readFileSync(join(dir, 'runs'), 'utf8')).toBe('x')
  })

  it.each([
    ['ERR_UNKNOWN_FILE_EXTENSION', 'use Node 22.18 or later, or install tsx'],
    ['ERR_UNSUPPORTED_TYPESCRIPT_SYNTAX', 'install tsx'],
    ['ERR_UNSUPPORTED_NODE_MODULES_TYPE_STRIPPING', 'install tsx'],
  ])('says what to do about %s, which only some Node versions throw', (code, hint) => {
    const error = Object.assign(new Error('Unknown file extension ".ts"'), { code })
    expect(importRemedy(error).hint).toContain(hint)
  })
})

describe('the hint for a package that is not found', () => {
  it.each([
    ['@app/db', /run "npm install @app\/db"$/],
    ['lib/db', /run "npm install lib"$/],
    ['@/db', /; if it is a tsconfig alias, .*--import tsx"$/],
  ])('fits %s, as an entry and as an import', async (name, hint) => {
    const { lines } = await bootApp({
      'cordis.yml': `- name: "${name}"\n- name: ./src/a.mjs`,
      'src/a.mjs': `import "${name}"`,
    })
    expect(lines).toEqual([expect.stringMatching(hint), expect.stringMatching(hint)])
  })

  it("names Yarn under Plug'n'Play", () => {
    vi.spyOn(process, 'versions', 'get').mockReturnValue({ ...process.versions, pnp: '3' })
    expect(packageRemedy('plug').hint).toBe('run "yarn add plug"')
  })
})

describe('third-party plugins', () => {
  it('boot by bare name', async () => {
    const dir = install(project({}), '@cordisjs/plugin-timer', '@cordisjs/plugin-logger-console')
    writeFiles(dir, {
      'cordis.yml': `
        - name: "@cordisjs/plugin-logger-console"
        - name: "@cordisjs/plugin-group"
          config: [{ name: "@cordisjs/plugin-timer" }, { name: ./a.mjs }]`,
      'a.mjs': `
        export const inject = { timer: null, loader: { await: true } }
        export async function apply(ctx) {
          await new Promise((done) => ctx.timeout(done, 5))
          ctx.logger.warn('ticked')
        }`,
    })
    const log = vi.spyOn(console, 'log').mockImplementation(() => {})
    const { lines, warnings } = await bootApp(dir)
    expect({ lines, warnings }).toEqual({ lines: [], warnings: [] })
    expect(log).toHaveBeenCalledExactlyOnceWith(expect.stringContaining('ticked'))
  })
})

describe('an incompatible cordis', () => {
  it('is one line, with the command that fixes it, for a fork under an alias', async () => {
    const dir = scratch({ 'cordis.yml': '[]', 'package.json': '{}' })
    const copy = join(dir, 'node_modules/cordis-boot')
    for (const part of ['dist', 'package.json'])
      cpSync(join(projectRoot, part), join(copy, part), { recursive: true })
    const link = (name, as) => {
      mkdirSync(dirname(join(dir, 'node_modules', as)), { recursive: true })
      symlinkSync(join(projectRoot, 'node_modules', name), join(dir, 'node_modules', as))
    }
    link('@deepseek-ai/cordis', 'cordis')
    link('@cordisjs/plugin-loader', '@cordisjs/plugin-loader')
    for (const command of ['run', 'check']) {
      const bin = join(copy, 'dist/bins/cordis-boot.js')
      expect(await runNode([bin, command], { cwd: dir })).toMatchObject({
        status: 1,
        stderr: expect.stringMatching(
          /^cordis-boot: cordis is @deepseek-ai\/cordis .* cannot be used: .*; run npm install "cordis@\^4.*\n$/,
        ),
      })
    }
  })

  it('is one problem where it cannot be imported', async () => {
    vi.resetModules()
    vi.doMock('@cordisjs/plugin-loader', () => Promise.reject(new Error('cannot link')))
    const { boot } = await import('../../src/boot.ts')
    await expect(boot('shop', 'cordis.yml')).rejects.toMatchObject({
      problems: [{ code: 'cordis-unusable' }],
    })
    vi.doUnmock('@cordisjs/plugin-loader')
  })

  it('is named by its version', () => {
    const manifest = createRequire(import.meta.url)('cordis/package.json')
    vi.spyOn(manifest, 'version', 'get').mockReturnValue('3.18.1')
    expect(cordisProblem(new Error('x')).message).toBe(
      'cordis 3.18.1 is installed, but cordis 4 is needed',
    )
  })
})
