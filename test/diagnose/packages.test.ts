// The facts that a failure's line takes from packages and from other entries.
import { symlinkSync } from 'node:fs'
import { join } from 'node:path'
import { describe, expect, it, vi } from 'vitest'
import { z } from 'zod'
import { boot } from '../../src/boot.ts'
import { readRecords } from '../../src/diagnose/records/read.ts'
import { cordisProblem } from '../../src/diagnose/rules/lifecycle.ts'
import { formatProblem } from '../../src/report/line.ts'
import { HostPackages } from '../../src/system/packages.ts'
import { assertUsable } from '../../src/tree/cordis/internals.ts'
import { bootPlugins } from '../boot/support.ts'
import { bootApp, project } from '../support/app.ts'
import { scratch, writeFiles } from '../support/scratch.ts'
import { checkProject } from '../tools/check/support.ts'
import { enter } from '../tools/supervisor/support.ts'

const PLUGIN = 'export function apply() {}'
const packageOf = (name, manifest = {}, at = '') => ({
  [`${at}node_modules/${name}/package.json`]: JSON.stringify({
    name,
    version: '1.0.0',
    type: 'module',
    main: 'index.js',
    ...manifest,
  }),
  [`${at}node_modules/${name}/index.js`]: PLUGIN,
})
const provides = (name) => ({ provide: name, apply: (ctx) => void ctx.provide(name, {}) })
const fails = () => {
  throw new Error('cold')
}

it('says what a linked plugin cannot see', async () => {
  const dir = project({ 'cordis.yml': '- name: notes', ...packageOf('kit') })
  const checkout = join(
    scratch(packageOf('notes', { peerDependencies: { kit: '1' } })),
    'node_modules/notes',
  )
  writeFiles(checkout, { 'index.js': "import 'kit'" })
  symlinkSync(checkout, join(dir, 'node_modules/notes'))
  expect((await bootApp(dir)).lines[0]).toMatch(/it is a link to .*, and looks for kit from there/)
})

describe('a missing package', () => {
  it.each([
    [{ 'pnpm-lock.yaml': '' }, 'run "pnpm add absent"'],
    [{ 'package.json': '{ "dependencies": { "absent": "1" } }' }, 'run "npm install"'],
    [packageOf('abzent'), 'did you mean "abzent"?'],
  ])('in a project with %j', async (files, hint) => {
    const dir = scratch({ 'package.json': '{}', 'cordis.yml': '- name: absent', ...files })
    enter(dir)
    const { lines } = await bootApp(dir)
    expect(lines).toEqual([expect.stringContaining(hint)])
  })

  it.each([
    ['plain', /--prefix [^']*plain"$/],
    ["it's", /--prefix '.*it'\\''s'"$/],
  ])('is installed where the config is, in %s, which a shell gets as text', async (name, flag) => {
    const dir = join(scratch({ [`${name}/cordis.yml`]: '- bundle: absent' }), name)
    project({ 'package.json': '{}' })
    expect((await bootApp(dir)).lines[0]).toMatch(flag)
  })
})

describe("a fault in the user's layer names the way out", () => {
  const SUITE = {
    ...packageOf('suite'),
    'node_modules/suite/cordis.patch.yml': '- insert: [name: cordis:fails]',
  }
  it.each([
    ['- insert: [name: absent]', 'run "shop plugin add absent"'],
    ['- bundle: absent', 'run "shop plugin add absent"'],
    ['- insert: [{ id: mine, name: cordis:fails }]', '"shop plugin disable mine", or add --safe'],
    [
      '- insert: [{ id: a, name: cordis:fails }, { id: b, name: cordis:api, inject: [a] }]',
      '"shop plugin disable a b"',
    ],
    ['- insert: [name: broken]', '"shop plugin remove broken"'],
    ['- insert: [{ id: "a b", name: cordis:fails }]', 'without your patch file, add --safe'],
    ['- bundle: suite', '"shop plugin disable suite"'],
    ['- { id: db, disabled: true }', '"shop plugin enable db"'],
    ['- { id: db, use: cordis:fails }', '"shop plugin remove db" to drop all your settings for it'],
  ])('%s', async (patch, text) => {
    const dir = project({
      ...SUITE,
      ...packageOf('broken', { main: 'bad.js' }),
      'node_modules/broken/bad.js': 'throw 1',
      'cordis.yml': '- { id: db, name: cordis:db }\n- { name: cordis:api, inject: [db] }',
      'user.yml': patch,
    })
    const { lines } = await bootApp(dir, {
      builtins: { db: provides('db'), api() {}, fails },
      patchSources: { userPatch: join(dir, 'user.yml'), pluginCommand: 'shop plugin' },
    })
    expect(lines[0]).toContain(text)
  })
})

it.each([
  [
    { exports: './dist/gone.js' },
    /it was not built, so build it first, or install a release of it$/,
  ],
  [{ main: 'needy.js' }, /Cannot find package 'absent'.*; a package.json must list that$/],
])('advises no repair of a package %j in a change that is not written', async (manifest, hint) => {
  const dir = project({
    ...packageOf('broken', manifest),
    'node_modules/broken/needy.js': "import 'absent'",
    'cordis.yml': '[]',
  })
  const userPatch = join(dir, 'user.yml')
  const drafts = { [userPatch]: '- insert: [name: broken]' }
  const { lines } = await bootApp(dir, {
    patchSources: { userPatch, pluginCommand: 'shop plugin', drafts },
  })
  expect(lines).toEqual([expect.stringMatching(hint)])
})

it('mounts the draft of an include that has waited for a service', async () => {
  const dir = project({
    'cordis.yml':
      '- name: cordis:db\n- { name: cordis:include, inject: [db], config: { path: more.yml } }',
    'more.yml': '- name: ./gone.mjs',
  })
  const patchSources = { drafts: { [join(dir, 'more.yml')]: '- name: cordis:cache' } }
  const builtins = { db: provides('db'), cache: provides('cache') }
  const { ctx } = await bootApp(dir, { builtins, patchSources })
  expect(ctx.get('cache')).toEqual({})
})

describe('a clash of two entries', () => {
  const once = () => {
    let isUsed = false
    return () => (isUsed ? fails() : void (isUsed = true))
  }

  it('only warns if the one that fails is optional', async () => {
    const { warnings } = await bootPlugins(
      '[name: cordis:db, name: cordis:once, { name: cordis:db, optional: true }, { name: cordis:once, optional: true }]',
      { db: provides('db'), once: once() },
    )
    expect(warnings.join()).toMatch(/warning.*already provides.*warning.*has another entry at/)
  })

  it('names a provider that has no entry', async () => {
    const prepare = (ctx) => ctx.plugin({ ...provides('db'), name: 'own' })
    const { lines } = await bootPlugins('- name: cordis:db', { db: provides('db') }, { prepare })
    expect(lines).toEqual([expect.stringContaining('"db", which own already provides')])
  })

  it('is placed in the higher layer, whichever fails', async () => {
    const { lines } = await bootApp(
      {
        'cordis.yml': '- { name: cordis:db, inject: [late] }\n- { name: cordis:once, config: 1 }',
        'mine.yml':
          '- insert: [name: cordis:db, name: cordis:late, { name: cordis:once, config: 2 }]',
      },
      {
        builtins: { db: provides('db'), late: provides('late'), once: once() },
        patches: ['mine.yml'],
      },
    )
    expect(lines).toEqual([
      expect.stringMatching(/^shop: mine.yml:1.*cordis:db at cordis.yml:1:\d+ already provides/),
      expect.stringMatching(/^shop: mine.yml:1.*has another entry at cordis.yml:2/),
    ])
  })

  it('is a plain failure if the first provider is no plugin', async () => {
    const prepare = (ctx) => ctx.provide('db', {})
    const { codes } = await bootPlugins('- name: cordis:db', { db: provides('db') }, { prepare })
    expect(codes).toEqual(['start-failed'])
  })
})

describe('before a start', () => {
  async function preview(files, options = {}) {
    const { problems } = await checkProject(project(files), options)
    return problems.map((found) => formatProblem('shop', found))
  }

  it('a package that may not work gets a warning', async () => {
    const lines = await preview({
      'cordis.yml': '[name: a, name: b]',
      ...packageOf('a', {
        engines: { node: '>=99' },
        dependencies: { b: '1' },
        peerDependencies: { absent: '1' },
      }),
      ...packageOf('b'),
      ...packageOf('b', {}, 'node_modules/a/'),
    })
    expect(lines).toEqual([
      expect.stringMatching(/warning: a may not work: .*Node >=99.*second copy of b/),
    ])
  })

  const OFF = {
    'db.mjs': "export const provide = 'db'\nexport const apply = (ctx) => ctx.provide('db', 1)",
    'other.mjs': "export const provide = 'db', apply = (ctx) => ctx.provide('db', 1)",
    'api.mjs': `export const inject = ['db']\n${PLUGIN}`,
  }
  it.each([
    ['disabled: true }', {}, 1],
    ['disabled: true }\n- name: ./other.mjs', {}, 0],
    ['}', { commandPatches: [{ id: 'db', disabled: true }] }, 0],
  ])('so does a provider that is off, unless that is meant: %j', async (rest, options, count) => {
    const config = `- name: ./api.mjs\n- { id: db, name: ./db.mjs, ${rest}`
    const lines = await preview({ ...OFF, 'cordis.yml': config }, options)
    expect(lines.filter((line) => line.includes('is disabled at'))).toHaveLength(count)
  })

  it('`env` has only what is declared, unless it is a service', async () => {
    const lines = await preview({
      'a.mjs': PLUGIN,
      'cordis.yml':
        '- { name: ./a.mjs, config: !!js env.PROT }\n- { name: ./a.mjs, inject: [env], config: !!js env.X }',
    })
    expect(lines).toEqual([expect.stringMatching(/cordis.yml:1.*PROT/)])
  })
})

it('finds no package of a host that has none', () => {
  expect(new HostPackages([`file://${scratch()}/bin.mjs`]).find('cordis')).toBeUndefined()
})

it('reads `disabled` by itself in a tree that it does not watch', async () => {
  vi.stubEnv('OFF', '1')
  const { ctx } = await bootPlugins('- { name: cordis:a, disabled: !!js process.env.OFF.length }', {
    a() {},
  })
  expect(readRecords(ctx).at(-1)).toMatchObject({ state: 'disabled' })
  vi.stubEnv('OFF', undefined)
  expect(readRecords(ctx).at(-1).failure.code).toBe('expression-failed')
  expect([...ctx.loader.entries()].at(-1).evaluate('1 + 1')).toBe(2)
})

it.each([
  ['- { bundle: ./one, patches: 1 }', 'takes only the name of a package'],
  ['- bundle: ./one', 'applies ./ inside itself'],
  ['- { name: cordis:group, group: true, config: [bundle: a] }', 'bundle'],
  ['- { name: cordis:include, config: { path: empty.yml, patches: [bundle: a] } }', 'bundle'],
  [
    '- { name: cordis:include, config: { path: empty.yml, patches: [name: a] } }',
    'looks like an entry',
  ],
  ['[]\nplugins: 1', 'cordis.yml:2'],
])('refuses %s', async (config, text) => {
  const files = { 'cordis.yml': config, 'empty.yml': '[]', 'one/cordis.patch.yml': '- bundle: ./' }
  expect((await bootApp(files)).lines).toEqual([expect.stringContaining(text)])
})

it('places a second provider at the patch that switched it on', async () => {
  const { lines } = await bootApp(
    {
      'cordis.yml': '- name: cordis:db\n- { id: b, name: cordis:db, disabled: true }',
      'on.yml': '- { id: b, disabled: false }',
    },
    { builtins: { db: provides('db') }, patches: ['on.yml'] },
  )
  expect(lines).toEqual([expect.stringMatching(/^shop: on.yml:1:3: /)])
})

it('names a fork of cordis, and what it lacks', () => {
  expect(() => assertUsable({})).toThrow('it has no fiber.provisions')
  const fork = { name: '@acme/cordis', version: '4.0.1' }
  expect([fork, null].map((one) => cordisProblem(new Error('no'), one).message)).toEqual([
    'cordis is @acme/cordis 4.0.1 here, which cannot be used: no',
    'cordis 4 and its loader cannot be used: no',
  ])
})

it('refuses more or fewer arguments than it takes', async () => {
  await expect(boot('/cordis.yml')).rejects.toThrow(TypeError)
  await expect(boot('shop', '/cordis.yml', undefined, () => {})).rejects.toThrow(TypeError)
})

it('names what a provider that may wait is waiting for, and how to get the defaults', async () => {
  const builtins = { db: provides('db'), api() {}, typed: { Config: z.object({}), apply() {} } }
  const waiting =
    '[{ name: cordis:db, inject: [disk], mayWait: true }, { name: cordis:api, inject: [db] }]'
  expect((await bootPlugins(waiting, builtins)).lines[0]).toContain('since it waits for "disk"')
  expect((await bootPlugins('- name: cordis:typed', builtins)).lines[0]).toContain('"config: {}"')
})
