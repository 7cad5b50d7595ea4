// What plugins change in a running tree.
import {
  chmodSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs'
import { basename, dirname, join } from 'node:path'
import { inspect } from 'node:util'
import fc from 'fast-check'
import { describe, expect, it, vi } from 'vitest'
import { handleOf } from '../../src/boot/handle.ts'
import { bootApp, project, QUICK } from '../support/app.ts'
import { install, scratch, writeFiles } from '../support/scratch.ts'
import { runBin, startBin } from '../support/spawn.ts'
import { save, start } from './support.ts'

describe('an edit is saved where a person would type it', () => {
  const CONFIG = '# mine\n- id: a # first\n  name: cordis:a\n  config:\n    n: 1 # count\n'

  it('for create, update, move and remove, and a reload then restarts nothing', async () => {
    const { tree, saved, reload, starts, warnings } = await start({ 'cordis.yml': CONFIG })
    await tree.update('a', { config: { n: 2 }, label: 'A' })
    await tree.create({ id: 'g', name: 'cordis:group', group: true, config: [] }, null, 0)
    await tree.create({ id: 'b', name: 'cordis:a' }, 'g')
    await tree.create({ id: 'c', name: 'cordis:a', config: 1 })
    await tree.update('c', {}, 'g', 0)
    tree.remove('b')
    expect(await saved()).toBe(
      `# mine
- id: g
  group: true
  name: cordis:group
  config:
    - id: c
      name: cordis:a
      config: 1
- id: a # first
  name: cordis:a
  config:
    n: 2 # count
  label: A
`.replace('  group: true\n  name: cordis:group', '  name: cordis:group\n  group: true'),
    )
    starts.length = 0
    await reload()
    expect([starts, warnings]).toEqual([[], []])
  })

  it('with no evaluated value and no default, however quickly edits follow', async () => {
    vi.stubEnv('WHO', 'ann')
    const config =
      '- name: cordis:typed\n  config: { port: 1, to: [!!js process.env.WHO], now: !!js Math.random() }\n'
    const { ctx, saved, starts, reload } = await start({ 'cordis.yml': config })
    const { fiber } = [...ctx.loader.entries()].at(-1)
    await fiber.restart()
    const [given] = starts
    void fiber.update({ ...given, to: ['bob', 'ann'] })
    await fiber.update({ ...given, port: 2, to: ['eve', 'bob', 'ann'] })
    expect(await saved()).toBe(config.replace('port: 1', 'port: 2').replace('[', '[eve, bob, '))
    starts.length = 0
    await reload()
    expect(starts).toEqual([])
  })

  it('in the patch or the include that decides the value', async () => {
    vi.stubEnv('CORDIS_MODE', 'prod')
    const { ctx, saved } = await start({
      'cordis.yml': '- { id: in, name: cordis:include, config: { path: ./sub/more.yml } }',
      'sub/more.yml': '- { id: a, name: cordis:a, config: { x: 1, y: 1, z: 1 } }',
      'cordis.prod.patch.yml': '- { id: a, merge: { y: 2, z: 2 }, disabled: false }',
    })
    await ctx.loader.update('root:in:a', { config: { x: 3, y: 3 }, disabled: true })
    await ctx.loader.create({ id: 'b', name: 'cordis:a' }, 'root:in')
    expect(await saved('sub/more.yml')).toBe(
      '- { id: a, name: cordis:a, config: { x: 3, y: 1, z: 1 } }\n- id: b\n  name: cordis:a',
    )
    expect(await saved('cordis.prod.patch.yml')).toBe(
      '- { id: a, merge: { y: 3, z: null }, disabled: true }',
    )
    ctx.loader.remove('root:in:a')
    expect((await saved('cordis.prod.patch.yml')).trim()).toBe('')
  })

  it("in the user's patch, for a config that is the bin's", async () => {
    const home = scratch()
    const config = `${CONFIG}- { id: b, name: cordis:a }\n- { id: g, name: cordis:group, config: [] }\n- name: cordis:a\n`
    const patchSources = { isBuiltIn: true, userPatch: join(home, 'acme/cordis.patch.yml') }
    const { tree, saved, warnings } = await start(
      { 'cordis.yml': config, 'x.mjs': 'export function apply() {}' },
      { patchSources },
    )
    await tree.update('a', { config: { m: 2 } })
    tree.remove('b')
    await tree.create({ id: 'x', name: './x.mjs' }, 'g')
    await tree.update('x', { config: { on: true } })
    await tree.update('~1', { config: 1 })
    await tree.update('a', {}, 'g')
    expect(await saved()).toBe(config)
    expect(readFileSync(patchSources.userPatch, 'utf8')).toBe(`- id: a
  merge:
    n: null
    m: 2
- id: b
  disabled: true
- id: g
  insert:
    - id: x
      name: ${join(process.cwd(), 'x.mjs')}
      config:
        "on": true
`)
    expect(statSync(patchSources.userPatch).mode & 0o777).toBe(0o600)
    expect(warnings).toEqual([
      expect.stringContaining('has no id for a patch to use'),
      expect.stringContaining('since it is written in no file of yours'),
    ])
  })

  it("in the include's patches, for a file of a package", async () => {
    const { ctx, saved } = await start({
      'cordis.yml': '- id: in\n  name: cordis:include\n  config:\n    path: base/tree.yml\n',
      'node_modules/base/tree.yml':
        '- { id: g, name: cordis:group, config: [{ id: a, name: cordis:a }] }',
    })
    await ctx.loader.update('root:in:a', { config: { n: 1 } })
    expect(await saved()).toContain('    patches:\n      - id: a\n        merge:\n          n: 1')
  })

  it('for the right one of two entries with no id, beside a hand edit', async () => {
    const twins = '- { name: cordis:a, config: 1 }\n- { name: cordis:a, config: 1 }\n'
    const { tree, dir, saved } = await start({ 'cordis.yml': twins })
    writeFiles(dir, { 'cordis.yml': `- { name: cordis:typed, config: 0 } # by hand\n${twins}` })
    await tree.update('~2', { config: 2 })
    expect((await saved()).match(/\d|by hand/g)).toEqual(['0', 'by hand', '1', '2'])
  })

  it('through a link, with the mode and the encoding of the file', async () => {
    const dir = project({ 'real.yml': Buffer.from(`\ufeff${CONFIG}`, 'utf16le').swap16() })
    symlinkSync('real.yml', join(dir, 'cordis.yml'))
    chmodSync(join(dir, 'real.yml'), 0o640)
    const { fiberOf, saved } = await start(dir)
    await fiberOf('a').update({ n: 2 })
    await saved()
    expect(readFileSync(join(dir, 'real.yml')).swap16().toString('utf16le')).toBe(
      `\ufeff${CONFIG.replace('n: 1', 'n: 2')}`,
    )
    expect([
      lstatSync(join(dir, 'cordis.yml')).isSymbolicLink(),
      statSync(join(dir, 'real.yml')).mode & 0o777,
    ]).toEqual([true, 0o640])
    expect(readdirSync(dir)).toEqual(['cordis.yml', 'real.yml'])
  })

  it('after whoever holds the lock, and on top of their change', async () => {
    const { fiberOf, dir, saved } = await start({ 'cordis.yml': CONFIG })
    const lock = join(dir, 'cordis.yml.lock')
    mkdirSync(lock)
    await fiberOf('a').update({ n: 2 })
    await new Promise((resolve) => setTimeout(resolve, 300))
    writeFileSync(join(dir, 'cordis.yml'), `${CONFIG}    theirs: 1\n`)
    // As a killed process leaves it.
    utimesSync(lock, 0, 0)
    expect(await saved()).toContain('n: 2 # count\n    theirs: 1')
  })

  it('when it is made during the boot, but not when a plugin disposes itself', async () => {
    const first = async (ctx, config) =>
      void (config || setImmediate(() => ctx.fiber.update({ made: true })))
    const once = (ctx) => void ctx.fiber.dispose()
    const mounts = {
      inject: ['loader'],
      apply: (ctx) => void ctx.loader.create({ name: 'cordis:slow' }),
    }
    const slow = () => new Promise((resolve) => setTimeout(resolve, 50))
    const config = '- name: cordis:first\n- name: cordis:once\n- name: cordis:mounts\n'
    const { saved, warnings } = await start(
      { 'cordis.yml': config },
      { builtins: { first, once, mounts, slow } },
    )
    expect([await saved(), warnings]).toEqual([
      config.replace('first\n', 'first\n  config:\n    made: true\n'),
      [],
    ])
  })
})

describe('an edit in a less usual place', () => {
  const builtIn = () => ({ isBuiltIn: true, userPatch: join(scratch(), 'cordis.patch.yml') })

  it('names an id that two files have by its include, and respells the paths of a group', async () => {
    const patchSources = builtIn()
    const { ctx, tree, saved, dir } = await start(
      {
        'cordis.yml':
          '[{ id: a, name: cordis:a }, { id: in, name: cordis:include, config: { path: in.yml } }]',
        'in.yml': '- { id: a, name: cordis:a }',
        'x.mjs': 'export function apply() {}',
      },
      { patchSources, patches: [{ id: 'in:a', config: 1 }] },
    )
    await ctx.loader.update('root:in:a', { config: 2 })
    await tree.create({ name: 'cordis:group', group: true, config: [{ name: './x.mjs' }] })
    await saved()
    const text = readFileSync(patchSources.userPatch, 'utf8')
    expect(text).toMatch(/id: "?in:a"?\n  config: 2/)
    expect(text).toContain(`name: ../${basename(dir)}/x.mjs`)
  })

  it("leaves the bin's patches and bundles where they are", async () => {
    const { tree, saved, warnings } = await start(
      {
        'cordis.yml': '- { id: a, name: cordis:a }\n- { id: b, name: cordis:a }\n',
        'kit/cordis.patch.yml': '',
      },
      { patches: [{ bundle: './kit' }, { id: 'a', config: 1 }, { id: 'b', config: 1 }] },
    )
    tree.remove('a')
    await tree.update('b', { config: 2 })
    expect([await saved(), warnings]).toEqual([
      '- { id: a, name: cordis:a }\n- { id: b, name: cordis:a }\n',
      [
        expect.stringMatching(/was removed, but that is undone, .* is for the id "a"/),
        expect.stringContaining('no file of yours'),
      ],
    ])
  })

  it('has no place for a built-in config where there is no home folder', async () => {
    const files = { 'cordis.yml': '- { id: a, name: cordis:a }' }
    const { tree, saved, warnings } = await start(files, { patchSources: { isBuiltIn: true } })
    await tree.update('a', { config: 2 }).then(() => saved())
    expect(warnings).toEqual([expect.stringContaining('no file of yours')])
  })

  it('keeps the expressions of a list, and of an entry that never ran', async () => {
    const { tree, saved, dir } = await start({
      'cordis.yml':
        '- { id: a, name: cordis:a, config: [!!js 1 + 1, 3] }\n- { id: b, name: cordis:a, disabled: true, config: { n: !!js 2 + 2 } }\n',
    })
    await tree.update('a', { config: [2, undefined, 4] })
    await tree.update('b', { config: { ...tree.resolve('b').options.config, m: 1 } })
    expect(await saved()).toMatch(/\[!!js 1 \+ 1, null, 4\][^]*n: !!js 2 \+ 2, m: 1/)
    // The same edit by hand leaves nothing to write.
    writeFiles(dir, { 'cordis.yml': '- { id: a, name: cordis:a, config: 5 } # mine' })
    await tree.update('a', { config: 5 })
    expect(await saved()).toBe('- { id: a, name: cordis:a, config: 5 } # mine')
  })

  it("finds a package of the user's, and takes a plain word for no secret", async () => {
    vi.stubEnv('DB_PASSWORD', 'password')
    const patchSources = builtIn()
    writeFiles(dirname(patchSources.userPatch), {
      'node_modules/knob/index.js': 'exports.apply = () => {}',
    })
    const { tree, saved, warnings } = await start({ 'cordis.yml': '[]' }, { patchSources })
    await tree.create({ id: 'k', name: 'knob', config: { label: 'password', password: 'typed' } })
    await saved()
    expect([readFileSync(patchSources.userPatch, 'utf8'), warnings]).toEqual([
      expect.stringContaining('typed'),
      [],
    ])
  })

  it('is moved back into a nested group if it fails', async () => {
    const group = (id, member) => ({ id, name: 'cordis:group', group: true, config: [member] })
    const config = JSON.stringify([group('g', group('h', { id: 'a', name: 'cordis:a' }))])
    const { tree, saved } = await start({ 'cordis.yml': config })
    await tree.update('a', { config: { crash: true } }, null).catch(() => {})
    expect([await saved(), tree.resolve('a').parent.ctx.fiber.entry.options.id]).toEqual([
      config,
      'h',
    ])
  })

  it("is saved in the boilerplate's prelude", async () => {
    const { ctx, saved, warnings, reload } = await start(
      {
        'cordis.yml':
          "- name: '@cordisjs/plugin-cli-cordis'\n  config: { path: ./app.yml, prelude: [{ id: p, name: cordis:a, config: 1 }] }",
        'app.yml': '[]',
      },
      { patches: [{ id: 'p', label: 'P' }] },
    )
    await ctx.loader.update('p', { config: 2 })
    expect(await saved()).toContain('config: 2')
    await reload('app.yml')
    expect(warnings).toEqual([])
  })

  it('is not saved for an include that a plugin mounted', async () => {
    const { ctx, saved, warnings } = await start({
      'cordis.yml': '[]',
      'more.yml': '- { id: a, name: cordis:a }',
    })
    await ctx.loader.create({ id: 'own', name: 'cordis:include', config: { path: 'more.yml' } })
    await ctx.loader.await()
    await ctx.loader.update('own:a', { config: 1 })
    expect(await saved('more.yml')).toBe('- { id: a, name: cordis:a }')
    expect(warnings.at(-1)).toMatch(/cordis:a was changed.*no file of the config/)
  })

  it('is not saved if the boot that made it fails', async () => {
    const config = '- { name: cordis:a, config: 1 }\n- name: cordis:bad'
    const builtins = {
      a: (ctx, n) => void (n === 1 && queueMicrotask(() => ctx.fiber.update(2))),
      bad: () => new Promise((_, reject) => setTimeout(reject, 50)),
    }
    const { dir, codes } = await bootApp({ 'cordis.yml': config }, { builtins, saveEdits: save })
    expect([codes, readFileSync(join(dir, 'cordis.yml'), 'utf8')]).toEqual([
      ['start-failed'],
      config,
    ])
  })
})

describe('an edit that does not work is undone, with one line', () => {
  const CONFIG =
    '- { id: t, name: cordis:typed, config: { port: 1 } }\n- { id: off, name: cordis:typed, disabled: true }\n- { id: g, name: cordis:group, config: [] }\n'
  const INVALID =
    /^shop: cordis.yml:\d:3: warning: cordis:typed has an invalid config: .*, so the change is undone/

  it.each([
    [
      'update',
      ({ tree }) => tree.update('t', { config: { port: 'x' }, label: 'new' }),
      INVALID,
      [],
    ],
    ['a move', ({ tree }) => tree.update('t', { config: {} }, 'g'), INVALID, []],
    ['fiber.update', async ({ fiberOf }) => fiberOf('t').update({ port: 'x' }), INVALID, []],
    [
      'an expression',
      ({ tree }) => tree.update('t', { config: { __jsExpr: 'nope' } }),
      /nope is not defined, so/,
      [],
    ],
    ['enabling', ({ tree }) => tree.update('off', { disabled: null }), INVALID, []],
    [
      'disabled',
      ({ tree }) => tree.update('off', { disabled: { __jsExpr: 'nope' } }),
      /nope is not defined/,
      [],
    ],
    [
      'a start that throws',
      ({ tree }) => tree.update('t', { config: { port: 2, crash: true } }),
      /failed to start: cold/,
      [1],
    ],
    ['create', ({ tree }) => tree.create({ name: './gone.mjs' }), /gone.mjs does not exist/, []],
  ])('%s', async (_, edit, line, restarts) => {
    const app = await start({ 'cordis.yml': CONFIG })
    await edit(app).catch(() => {})
    expect(await app.saved()).toBe(CONFIG)
    expect(app.warnings).toEqual([expect.stringMatching(line)])
    expect(app.starts.map(({ port }) => port)).toEqual(restarts)
    expect(app.tree.root.data).toHaveLength(3)
    expect(app.tree.store.t.options).toEqual({ id: 't', name: 'cordis:typed', config: { port: 1 } })
    expect(handleOf(app.ctx).failures()).toEqual([])
  })

  it('and the good edit before it is kept', async () => {
    const { tree, saved } = await start({ 'cordis.yml': CONFIG })
    void tree.update('t', { config: { port: 2 } })
    void tree.update('t', { config: { port: 3, crash: true } })
    expect(await saved()).toBe(CONFIG.replace('port: 1', 'port: 2'))
  })
})

describe('an edit that cannot be saved says so', () => {
  const CONFIG =
    '- { id: a, name: cordis:a, config: { n: 1, o: !!js "({ k: 1 })" } }\n- { id: g, name: cordis:group, config: [] }\n'
  const setN = ({ tree }) => tree.update('a', { config: { n: 2, o: { k: 1 } } })
  const after = (files) => (app) => (writeFiles(app.dir, files), setN(app))

  it.each([
    [
      'only a bin with ownProcess() saves edits',
      (app) => setN(app).then(() => app.tree.remove('a')),
      { saveEdits: undefined },
    ],
    ['it is in no file of the config', ({ ctx }) => ctx.loader.create({ name: 'cordis:a' })],
    ['not plain data', ({ fiberOf }) => fiberOf('a').update({ n: new Date() })],
    [
      'a secret of the environment',
      ({ fiberOf }) => fiberOf('a').update({ n: 'Bearer hunter2-hunter2' }),
    ],
    ['replaced all at once', ({ tree }) => tree.update('g', { config: [{ name: 'cordis:a' }] })],
    ['no file of yours to save', setN, { patches: [{ id: 'a', merge: { n: 5 } }] }],
    [
      'some of cordis.yml would be lost',
      after({ 'cordis.yml': Buffer.from(`# caf\xe9\n${CONFIG}`, 'latin1') }),
    ],
    [
      'cannot be changed safely',
      after({ 'cordis.yml': `# old Mac\n${CONFIG}`.replaceAll('\n', '\r') }),
    ],
    [
      'cordis.yml cannot be written',
      (app) => (symlinkSync('cordis.yml.lock', join(app.dir, 'cordis.yml.lock')), setN(app)),
    ],
  ])('%s', async (reason, edit, options) => {
    vi.stubEnv('API_TOKEN', 'hunter2-hunter2')
    const app = await start({ 'cordis.yml': CONFIG }, options)
    await edit(app)
    expect(await app.saved()).not.toMatch(/n: 2|hunter2/)
    expect(app.warnings).toEqual([
      expect.stringMatching(/warning: cordis:\w+ was \w+, but that is not saved, since /),
    ])
    expect(app.warnings[0]).toContain(reason)
  })

  it("when a layer above the user's decides the value", async () => {
    const patchSources = {
      isBuiltIn: true,
      userPatch: join(scratch(), 'cordis.patch.yml'),
      commandPatches: [{ id: 'a', merge: { n: 5 } }],
    }
    const app = await start({ 'cordis.yml': CONFIG }, { patchSources })
    await setN(app).then(() => app.saved())
    expect(app.warnings).toEqual([expect.stringContaining('decides "config.n"')])
  })
})

it('leaves files that boot to the edited tree, with every comment, after any series of good and bad edits', async () => {
  const FILES = {
    'cordis.yml': `# c1
- id: a # c2
  name: cordis:a
  config: &shared
    n: 1 # c3
    e: !!js 6 * 7
- name: cordis:a # c4
  config: *shared
# c5
- id: g
  name: cordis:group
  group: true
  config:
    - { id: b, name: cordis:a, config: { n: 1 } } # c6
- { name: cordis:a, config: { n: [1, !!js 6 * 8] } }
- { id: db, name: cordis:db }
- { id: ui, name: cordis:a, inject: [db] }
`,
    'mine.yml': '# c7\n- { id: b, merge: { m: 1 } } # c8\n- insert: [{ id: p, name: cordis:a }]\n',
  }
  const step = fc.record({
    kind: fc.constantFrom('create', 'remove', 'update', 'self', 'toggle', 'move', 'crash', 'reuse'),
    at: fc.nat(9),
    key: fc.constantFrom('n', 'm', 'e'),
    value: fc.constantFrom(2, 'x: y', [1], [48, 2, 1], { k: 1 }, undefined),
    inGroup: fc.boolean(),
  })
  // A merge may change the order of keys.
  const textOf = (value) => inspect(value, { sorted: true, depth: null })
  const shapeOf = (ctx) =>
    [...ctx.loader.entries()]
      .filter(({ options }) => /^cordis:(a|db)$/.test(options.name))
      .map(({ options: { id, config, disabled }, parent }) => ({
        id: id.replace(/^~.*/, ''),
        config: Object.keys(config ?? {}).length > 0 ? config : undefined,
        isOff: Boolean(disabled),
        parent: parent.ctx.fiber.entry.options.id,
      }))
      .sort((x, y) => textOf(x).localeCompare(textOf(y)))

  await fc.assert(
    fc.asyncProperty(fc.array(step, { maxLength: 7 }), fc.boolean(), async (steps, isPatient) => {
      const dir = project(FILES)
      const options = {
        patchSources: { lastPatches: [join(dir, 'mine.yml')] },
        builtins: { db: (ctx) => void ctx.provide('db', {}) },
        deadlines: { ...QUICK, service: 10 },
      }
      const { ctx, tree, saved, warnings } = await start(dir, options)
      for (const [index, { kind, at, key, value, inGroup }] of steps.entries()) {
        const ids = Object.keys(tree.store)
          .filter((id) => id !== 'g')
          .sort()
        const entry = tree.store[ids[at % ids.length]]
        const id = entry?.options.id
        const config = JSON.parse(JSON.stringify({ ...entry?.options.config, [key]: value }))
        if (kind === 'create' || !entry)
          await tree.create(
            { id: `new${index}`, name: 'cordis:a', config },
            inGroup ? 'g' : null,
            at,
          )
        else if (kind === 'remove') tree.remove(id)
        else if (kind === 'crash')
          await tree.update(id, { config: { crash: true } }).catch(() => {})
        else if (kind === 'reuse') await tree.create({ id: 'ui', name: 'cordis:a', inject: ['db'] })
        else if (kind === 'toggle')
          await tree.update(id, { disabled: entry.options.disabled ? null : true })
        else if (kind === 'move') await tree.update(id, {}, inGroup ? 'g' : null, at)
        else if (kind === 'self' && entry.fiber?.uid)
          await entry.fiber.update(config)?.catch(() => {})
        else await tree.update(id, { config }).catch(() => {})
        if (isPatient) await saved()
      }
      const text = (await saved()) + (await saved('mine.yml'))
      for (const line of warnings) expect(line).toMatch(/cold|service "db"|already has the id "ui"/)
      expect(text.match(/# c\d/g)).toHaveLength(8)
      expect(shapeOf((await start(dir, options)).ctx)).toEqual(shapeOf(ctx))
    }),
    { seed: 22, numRuns: Number(process.env.RUNS ?? 40) },
  )
})

describe('under a real bin', () => {
  const manager = (body) => `export const inject = ['loader', 'launcher']
    export const apply = (ctx) => void ctx.launcher.ready.then(async () => {
      const { subtree: tree } = Object.values(ctx.loader.store).find((entry) => entry.subtree)
      ${body}
    })`
  const A = `export const Config = { '~standard': { validate: (value) => value > 0 ? { value } : { issues: [{ message: 'too low' }] } } }
    export const apply = (ctx, n) => console.log('a', n)`
  const APP = '- { id: a, name: ./a.mjs, config: 1 }\n- name: ./manager.mjs\n'

  it("gives the boilerplate's manager the app's file, survives a bad value, and saves before it exits", async () => {
    const cwd = scratch({
      'cordis.yml':
        "- name: '@cordisjs/plugin-cli-cordis'\n  config: { path: ./app.yml, prelude: [{ name: ./a.mjs, config: 9 }] }",
      'app.yml': APP,
      'a.mjs': A,
      'manager.mjs': manager(`console.log(Object.keys(ctx.loader.store).length, 'at the top')
        void (async () => { await tree.update('a', { config: 0 }) })()
        await new Promise((done) => setTimeout(done, 50))
        await ctx.loader.update('~1', { config: 8 })
        await tree.create({ id: 'b', name: './a.mjs', config: 2 })
        ctx.launcher.exit()`),
    })
    const { status, stdout, stderr } = await runBin('cordis-boot', ['run'], { cwd })
    expect([status, stdout, stderr]).toEqual([
      0,
      'a 9\na 1\n2 at the top\na 8\na 2\n',
      expect.stringMatching(
        /^.*app.yml:1:3: warning: .\/a.mjs has an invalid config: too low.*\n$/,
      ),
    ])
    expect(readFileSync(join(cwd, 'app.yml'), 'utf8')).toBe(
      `${APP}- id: b\n  name: ./a.mjs\n  config: 2\n`,
    )
    expect(readFileSync(join(cwd, 'cordis.yml'), 'utf8')).toContain('config: 8')
  })

  it('outlives an edit of a removed entry, and keeps a provider that is disabled just before the exit', async () => {
    const config = `${APP}- { id: db, name: ./db.mjs }\n- { name: ./a.mjs, config: 2, inject: [db] }\n`
    const cwd = scratch({
      'cordis.yml': config,
      'a.mjs': A,
      'db.mjs': `export const apply = (ctx) => void ctx.provide('db', {})`,
      'manager.mjs': manager(`void (async () => { await tree.update('gone', {}) })()
        await new Promise(setImmediate)
        await tree.update('db', { disabled: true })
        ctx.launcher.exit()`),
    })
    const { status, stderr } = await runBin('cordis-boot', ['run'], { cwd })
    expect([status, readFileSync(join(cwd, 'cordis.yml'), 'utf8')]).toEqual([0, config])
    expect(stderr).toMatch(/cannot resolve entry gone\n[^]*db.mjs was disabled, but that is undone/)
  })

  it('loses nothing to a second writer', async () => {
    const body = `for (let n = 0; n < 15; n++) await tree.create({ id: process.env.WHO + n, name: './a.mjs', disabled: true })`
    const cwd = scratch({ 'cordis.yml': APP, 'a.mjs': A, 'manager.mjs': manager(body) })
    await Promise.all(
      ['x', 'y'].map((WHO) => runBin('cordis-boot', ['run'], { cwd, env: { WHO } })),
    )
    expect(readFileSync(join(cwd, 'cordis.yml'), 'utf8').match(/id: [xy]/g)).toHaveLength(30)
  })

  it('is not restarted for its own write, but for the next one', async () => {
    const body = `setInterval(() => {}, 1000)
      if (tree.store.a.options.config === 1) await tree.update('a', { config: 2 })
      setTimeout(() => console.log('waited'), 1200)`
    const cwd = install(scratch({ 'cordis.yml': APP, 'a.mjs': A, 'manager.mjs': manager(body) }))
    const app = startBin('cordis-boot', ['supervise', '--watch'], { cwd })
    await app.printed('waited')
    expect(app.output).toEqual({ stdout: 'a 1\na 2\nwaited\n', stderr: '' })
    writeFiles(cwd, { 'cordis.yml': APP.replace('1', '3') })
    await app.printed('a 3')
    app.child.kill('SIGTERM')
    await app.done
  })
})
