// No edit at run time leaves an app that will not start, or a file that has lost something.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import Schema from 'schemastery'
import { describe, expect, it, vi } from 'vitest'
import { handleOf } from '../../src/boot/handle.ts'
import { isReported } from '../../src/report/reporter.ts'
import { QUICK } from '../support/app.ts'
import { scratch, writeFiles } from '../support/scratch.ts'
import { start } from './support.ts'

const db = (ctx) => void ctx.provide('db', {})
const OPTIONS = {
  builtins: { db, ui: { inject: ['db'], apply: () => () => new Promise(setImmediate) } },
  deadlines: { ...QUICK, service: 100 },
}
const APP = `- { id: g, name: cordis:group, group: true, config: [{ id: db, name: cordis:db }] }
- { id: ui, name: cordis:ui }
- { id: idle, name: cordis:a, inject: [mail], disabled: true }
- { id: a, name: cordis:a, config: 1 }
`
const startApp = (options = {}) => start({ 'cordis.yml': APP }, { ...OPTIONS, ...options })
const statesOf = ({ ctx }) =>
  handleOf(ctx)
    .records()
    .map(({ id, state, parent }) => `${id} in ${parent}: ${state.replace('stopped', 'disabled')}`)
/** cordis frees a service only once its users have stopped. */
const freed = ({ store }) => store.ui.fiber.await().then(() => new Promise(setImmediate))
const UI_WAITS = /but that is undone, since cordis:ui waits for service "db".*; first disable/

describe('an edit after which an entry waits is undone', () => {
  it.each([
    ['disabling a provider', (tree) => tree.update('db', { disabled: true }), UI_WAITS],
    ['removing it', (tree) => tree.remove('db'), UI_WAITS],
    ['disabling its group', (tree) => tree.update('g', { disabled: true }), UI_WAITS],
    ['removing its group', (tree) => tree.remove('g'), UI_WAITS],
    ['isolating it', (tree) => tree.update('db', { isolate: { db: true } }), UI_WAITS],
    ['enabling one that waits', (tree) => tree.update('idle', { disabled: null }), /"mail", so/],
    ['creating one', (tree) => tree.create({ name: 'cordis:a', inject: ['mail'] }), /"mail", so/],
    ['a new inject', (tree) => tree.update('a', { inject: { mail: null } }), /"mail", so/],
    ['a new plugin', (tree) => tree.update('a', { name: './gone.js' }), /only a new entry/],
  ])('%s', async (_, edit, line) => {
    const app = await startApp()
    const states = statesOf(app)
    await edit(app.tree)
    expect([await app.saved(), statesOf(app)]).toEqual([APP, states])
    await app.reload()
    expect([app.warnings, statesOf(app)]).toEqual([[expect.stringMatching(line)], states])
  })

  it('and the edits around it are saved', async () => {
    const { tree, saved, warnings } = await startApp()
    await tree.update('db', { disabled: true })
    await tree.update('ui', { label: 'UI' })
    expect([await saved(), warnings.length]).toEqual([APP.replace(':ui', ':ui, label: UI'), 1])
  })

  it.each([
    ['another provider follows', (tree) => tree.create({ id: 'db2', name: 'cordis:db' })],
    ['the entry is disabled too', (tree) => tree.update('ui', { disabled: true })],
    ['it may wait', (tree) => tree.update('ui', { mayWait: true })],
  ])('unless %s', async (_, edit) => {
    const { tree, saved, warnings, dir } = await startApp()
    await tree.update('db', { disabled: true })
    await freed(tree)
    await edit(tree)
    expect([await saved(), warnings]).toEqual([expect.stringContaining('db, disabled: true'), []])
    await start(dir, OPTIONS)
  })

  it('unless that entry waited before', async () => {
    const { ctx, tree, saved } = await startApp()
    await tree.resolve('db').fiber.dispose()
    await ctx.loader.await().then(() => saved())
    await tree.update('a', { config: 2 })
    expect(await saved()).toContain('config: 2')
  })

  it('also where several edits are at fault', async () => {
    const app = await startApp()
    const states = statesOf(app)
    app.tree.remove('db')
    await app.tree.update('g', { disabled: true })
    expect([await app.saved(), statesOf(app), app.warnings.length]).toEqual([APP, states, 2])
  })

  it.each([false, true])('for an optional entry only in strict mode: %s', async (strict) => {
    const { tree, saved } = await startApp({ strict })
    await tree.update('idle', { disabled: null, optional: true })
    expect((await saved()) === APP).toBe(strict)
  })

  it('also where no edit is of the provider', async () => {
    let fiber
    const lazy = (ctx) => void (fiber = ctx.plugin(db))
    const builtins = {
      ...OPTIONS.builtins,
      db: lazy,
      a: (_, n) => void (n === 2 && fiber.dispose()),
    }
    const { tree, saved, warnings } = await startApp({ builtins })
    await tree.update('a', { config: 2 })
    expect([await saved(), warnings[0]]).toEqual([APP, expect.stringMatching(UI_WAITS)])
  })

  it('unless nothing is saved anyway', async () => {
    const { tree, saved, warnings } = await startApp({ saveEdits: undefined })
    await tree.update('db', { disabled: true }).then(() => saved())
    expect([tree.store.db.disabled, warnings[0]]).toEqual([
      true,
      expect.stringMatching('not saved'),
    ])
  })

  it('even if the app stops at once', async () => {
    const { ctx, tree, saved, warnings } = await startApp()
    void tree.update('db', { disabled: true })
    await handleOf(ctx).stop()
    expect([await saved(), warnings]).toEqual([APP, [expect.stringMatching(UI_WAITS)]])
  })

  it('even if a provider runs that is not saved', async () => {
    const { tree, saved, warnings } = await startApp()
    tree.remove('db')
    await freed(tree)
    await tree.create({ id: 'db2', name: 'cordis:db', config: new Date() })
    expect(await saved()).toBe(APP)
    expect(warnings[0]).toContain('not plain data')
  })
})

it('says that an entry was enabled, where that is not saved', async () => {
  const files = { 'cordis.yml': '- { id: a, name: cordis:a, disabled: true }' }
  const { tree, saved, warnings } = await start(files, { saveEdits: undefined })
  await tree.update('a', { disabled: null }).then(() => saved())
  expect(warnings).toEqual([expect.stringContaining('was enabled, but that is not saved')])
})

it('undoes an edit that a plugin rejects in its own update hook', async () => {
  const a = (ctx) =>
    void ctx.on('internal/update', async (n) => {
      if (n === 2) throw new Error('not now')
    })
  const { tree, saved, warnings } = await startApp({ builtins: { ...OPTIONS.builtins, a } })
  await tree.update('a', { config: 2 }).catch(() => {})
  expect([await saved(), warnings]).toEqual([APP, [expect.stringContaining('not now')]])
})

describe('a wrong id gives one line', () => {
  it.each([
    [(tree) => tree.update('gone', {}), 'cannot resolve entry gone'],
    [(tree) => tree.update('a', {}, 'gone'), 'cannot resolve entry gone'],
    [async (tree) => tree.remove('gone'), 'cannot resolve entry gone'],
    [(tree) => tree.create({ name: 'cordis:a' }, 'a'), 'entry a is not a group'],
    [(tree) => tree.create({ id: 'db', name: 'cordis:a' }), 'cordis:db already has the id "db"'],
  ])('%s', async (edit, reason) => {
    const app = await startApp()
    const states = statesOf(app)
    expect(isReported(await edit(app.tree).catch((error) => error))).toBe(true)
    expect([await app.saved(), statesOf(app), app.warnings]).toEqual([
      APP,
      states,
      [`shop: warning: an edit was refused: ${reason}`],
    ])
  })

  it('and no error to a plugin that creates the same entry at each start', async () => {
    const { tree, saved, warnings } = await startApp()
    expect(await tree.create({ id: 'a', name: 'cordis:a' })).toBe('root:a')
    expect([await saved(), warnings.length]).toEqual([APP, 1])
  })

  it('for an entry of a built-in config that is removed and created again', async () => {
    const patchSources = { isBuiltIn: true, userPatch: join(scratch(), 'cordis.patch.yml') }
    const app = await startApp({ patchSources })
    const states = statesOf(app)
    app.tree.remove('db')
    await freed(app.tree)
    await app.tree.create({ id: 'db', name: 'cordis:db' })
    await app.saved()
    expect(app.warnings).toEqual([
      expect.stringContaining('already has'),
      expect.stringMatching(UI_WAITS),
    ])
    expect(statesOf(app)).toEqual(states)
    await start(app.dir, { ...OPTIONS, patchSources })
  })
})

describe('the writer refuses rather than guesses', () => {
  const entry = (config) => `- { id: a, name: cordis:a, config: ${config} }\n`
  const twins = (...configs) => configs.map((n) => `- { name: cordis:a, config: ${n} }\n`).join('')
  const USERS = entry('[{ u: ann }, { u: bob, pw: !!js "btoa(process.env.WORD)" }]')
  const BOB = { u: 'bob', pw: btoa('open sesame') }
  const set =
    (config, id = 'a') =>
    (tree) =>
      tree.update(id, { config })

  it.each([
    [
      entry('{ to: [ada] }'),
      entry('{ to: [ada, bob] }'),
      set({ to: ['ada', 'cy'] }),
      '"config.to" has changed',
    ],
    [entry('{}'), entry('5'), set({ n: 1 }), '"config.n" has changed'],
    [entry(1), entry(2), (tree) => tree.remove('a'), 'it has changed in the file'],
    [entry(1), '[]', set(2), 'cordis:a has changed'],
    [entry(1), entry(1).replace(':a', ':typed'), set(2), 'cordis:a has changed'],
    [twins(1, 2), twins(2), set(3, '~1'), 'cordis:a has changed'],
    [twins(1, 2), twins(2, 3), set(4, '~2'), 'cordis:a has changed'],
    [USERS, USERS, set([{ ...BOB, u: 'rob' }]), 'the result of a !!js'],
    [USERS, USERS, set([{ u: 'ann' }, BOB, { ...BOB, u: 'rob' }]), 'the result of a !!js'],
    [entry('[1, [!!js 1 + 1]]'), undefined, set([[2, 3]]), 'the result of a !!js'],
    [entry('!!js "({ k: 1 })"'), undefined, set({ k: 2 }), 'comes from a !!js expression'],
  ])('%#', async (loaded, now = loaded, edit, reason) => {
    vi.stubEnv('WORD', 'open sesame')
    const { tree, dir, saved, warnings } = await start({ 'cordis.yml': loaded })
    const running = structuredClone(tree.root.data)
    writeFiles(dir, { 'cordis.yml': now })
    await edit(tree)
    expect([await saved(), tree.root.data]).toEqual([now, running])
    expect(warnings).toEqual([expect.stringContaining('but that is undone')])
    expect(warnings[0]).toContain(reason)
  })

  it('but writes common text that an expression gives too', async () => {
    const { tree, saved } = await start({ 'cordis.yml': entry(`{ a: !!js "'localhost'" }`) })
    await set({ a: 'localhost', b: 'localhost' })(tree)
    expect(await saved()).toBe(entry(`{ a: !!js "'localhost'", b: localhost }`))
  })

  it('and remembers a hand edit that an earlier write has kept', async () => {
    const { tree, dir, saved } = await start({ 'cordis.yml': entry('{ n: 1, to: [ada] }') })
    writeFiles(dir, { 'cordis.yml': entry('{ n: 1, to: [ada, bob] }') })
    await set({ n: 2, to: ['ada'] })(tree).then(() => saved())
    await set({ n: 2, to: ['ada', 'cy'] })(tree)
    expect(await saved()).toBe(entry('{ n: 2, to: [ada, bob] }'))
  })

  it('and does not restart for ever a plugin that repeats the edit as it starts', async () => {
    const a = (ctx, { k }) => void (k === 1 && queueMicrotask(() => ctx.fiber.update({ k: 2 })))
    const config = entry('!!js "({ k: 1 })"')
    const { saved, warnings } = await start({ 'cordis.yml': config }, { builtins: { a } })
    expect([await saved(), warnings]).toEqual([
      config,
      [expect.stringContaining('undone'), expect.stringContaining('not saved')],
    ])
  })
})

it('saves the update of a schemastery plugin, and keeps a key that equals its default', async () => {
  const Config = Schema.object({
    port: Schema.number().default(80),
    host: Schema.string().default('h'),
    n: Schema.number(),
  })
  const config = '- { id: s, name: cordis:s, config: { port: 80, n: 1 } }\n'
  const apply = vi.fn()
  const app = await start({ 'cordis.yml': config }, { builtins: { s: { Config, apply } } })
  await app.fiberOf('s').update({ ...apply.mock.lastCall[1], n: 2 })
  expect([await app.saved(), app.warnings]).toEqual([config.replace('n: 1', 'n: 2'), []])
  expect(apply.mock.lastCall[1]).toEqual({ port: 80, host: 'h', n: 2 })
})

it('changes one use of a file that is included twice', async () => {
  const include = (id) => `- id: ${id}\n  name: cordis:include\n  config:\n    path: sub/site.yml\n`
  const site = '- { id: a, name: cordis:a }\n'
  const { tree, saved, dir, warnings } = await start({
    'cordis.yml': `${include('east')}${include('west')}  disabled: true\n`,
    'sub/site.yml': site,
    'sub/b.mjs': 'export function apply() {}',
  })
  await tree.update('east:a', { disabled: true })
  await tree.create({ id: 'b', name: './b.mjs' }, 'east')
  await tree.update('west', { disabled: null })
  await saved()
  expect([readFileSync(join(dir, 'sub/site.yml'), 'utf8'), warnings]).toEqual([site, []])
  expect(statesOf(await start(dir)).filter((state) => /^root:.*:. in/.test(state))).toEqual([
    'root:east:a in root:east: disabled',
    'root:east:b in root:east: active',
    'root:west:a in root:west: active',
  ])
})

it('saves a group that loses a member at once, and nothing inside an entry that is not saved', async () => {
  vi.stubEnv('API_TOKEN', 'hunter2-hunter2')
  const { tree, saved, warnings } = await start({ 'cordis.yml': '[]' })
  const members = ['a', 'b'].map((id) => ({ id, name: 'cordis:a' }))
  await tree.create({ id: 'g', name: 'cordis:group', group: true, config: members })
  tree.remove('b')
  await tree.create({
    id: 'h',
    name: 'cordis:group',
    group: true,
    config: [],
    label: 'hunter2-hunter2',
  })
  await tree.create({ id: 'c', name: 'cordis:a' }, 'h')
  expect((await saved()).match(/(?<=id: )\w/g)).toEqual(['g', 'a'])
  expect(warnings).toEqual([
    expect.stringContaining('a secret'),
    expect.stringContaining('not saved, since cordis:group has changed'),
  ])
})

it('saves an edit of a member of a group that was just created', async () => {
  const { tree, saved, warnings } = await start({ 'cordis.yml': '[]' })
  const member = { name: 'cordis:a', config: 1 }
  await tree.create({ name: 'cordis:group', group: true, config: [member] })
  await saved()
  await tree.update(member.id, { config: 2 })
  expect([await saved(), warnings]).toEqual([expect.stringContaining('config: 2'), []])
})

it('keeps an unsaved member running when its group is saved and reloaded', async () => {
  const { tree, saved, reload } = await startApp()
  await tree.create({ id: 'x', name: 'cordis:a', config: new Date() }, 'g')
  await tree.update('g', { label: 'G' })
  expect(await saved()).toContain('label: G')
  await reload()
  expect(tree.resolveGroup('g').data.map(({ id }) => id)).toEqual(['db', 'x'])
})
