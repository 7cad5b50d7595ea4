// Trees that plugin-include mounts: `assertEntriesLoaded` must read them, and our read-only tree
// must behave as they do.
import { readFileSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import Include from '@cordisjs/plugin-include'
import Loader, { Group } from '@cordisjs/plugin-loader'
import { Context } from 'cordis'
import { describe, expect, it, onTestFinished, vi } from 'vitest'
import { assertEntriesLoaded } from '../../src/index.ts'
import { bootApp, never, project } from '../support/app.ts'
import { writeFiles } from '../support/scratch.ts'

async function mountUpstream(dir, { builtins = {}, prepare = (_value) => {} } = {}) {
  const ctx = new Context()
  ctx.baseUrl = `${pathToFileURL(dir).href}/`
  await ctx.plugin(Loader)
  Object.assign(ctx.loader.builtins, { include: Include, group: Group }, builtins)
  prepare(ctx)
  await ctx.loader.create({ id: 'root', name: 'cordis:include', config: { path: './cordis.yml' } })
  onTestFinished(() => void ctx.fiber.dispose())
  return ctx
}

async function bootUpstream(dir, options) {
  const ctx = await mountUpstream(dir, options)
  await ctx.loader.await()
  return ctx
}

describe('assertEntriesLoaded, on a context that the caller built', () => {
  const errorMessageOf = async (files) => {
    const ctx = await bootUpstream(project({ 'good.mjs': 'export function apply() {}', ...files }))
    try {
      return assertEntriesLoaded(ctx, 'shop')
    } catch (error) {
      return error.message
    }
  }

  it('passes a healthy tree, with disabled entries', async () => {
    expect(
      await errorMessageOf({
        'cordis.yml': '[{ name: ./good.mjs }, { name: ./gone.mjs, disabled: true }]',
      }),
    ).toBeUndefined()
  })

  it('passes a context with no loader', () =>
    expect(assertEntriesLoaded(new Context(), 'shop')).toBeUndefined())

  it.each([
    [
      'export const apply = () => Promise.reject(new Error("cold"))',
      /^shop: cordis.yml: .\/a.mjs failed to start: cold/,
    ],
    [
      'export const inject = ["db"]; export function apply() {}',
      /^shop: cordis.yml: .\/a.mjs waits for service "db"/,
    ],
    [
      'throw new Error("no licence")',
      /^shop: cordis.yml: .\/a.mjs is enabled but was not loaded: no licence/,
    ],
    ['export const version = 1', /was not loaded: invalid plugin/],
  ])('reports the plugin: %s', async (source, line) => {
    expect(
      await errorMessageOf({
        'cordis.yml': '[{ name: ./good.mjs }, { name: ./a.mjs }]',
        'a.mjs': source,
      }),
    ).toMatch(line)
  })

  it('gives each of several unloaded entries only its own cause', async () => {
    const lines = await errorMessageOf({
      'cordis.yml': '[{ name: ./a.mjs }, { name: ./b.mjs }, { name: ./c.mjs }]',
      'a.mjs': 'throw new Error("first")',
      'c.mjs': '',
    })
    expect(lines.split('\n')).toEqual([
      expect.stringContaining('./a.mjs is enabled but was not loaded: first'),
      expect.stringContaining('./b.mjs is enabled but was not loaded: Cannot find module'),
      'shop: cordis.yml: ./c.mjs is enabled but was not loaded',
    ])
  })

  it('reports a missing config', async () =>
    expect(await errorMessageOf({})).toMatch(
      /^shop: cordis:include failed to start: config file not found/,
    ))

  it('says when the tree has not settled', async () => {
    const stuck = vi.fn(never)
    const ctx = await mountUpstream(project({ 'cordis.yml': '- name: cordis:stuck' }), {
      builtins: { stuck: () => stuck() },
    })
    await vi.waitFor(() => expect(stuck).toHaveBeenCalled())
    expect(() => assertEntriesLoaded(ctx, 'shop')).toThrow(
      'cordis:stuck did not finish starting; await ctx.loader.await() first',
    )
  })
})

describe('our tree, compared with plugin-include', () => {
  /**
   * Boots `files` with plugin-include and with our tree, runs `steps` on each, and checks that the
   * same plugins start and stop. Returns those events for the boot and for each step.
   */
  async function bothWays(files, ...steps) {
    const histories = []
    for (const start of [bootUpstream, async (dir, options) => (await bootApp(dir, options)).ctx]) {
      const dir = project(files)
      const events: string[] = []
      const watchers = new Map()
      const note = (ctx, config) => {
        events.push(
          `start ${JSON.stringify(config)} in ${ctx.baseUrl.slice(pathToFileURL(dir).href.length)}`,
        )
        return () => events.push(`stop ${JSON.stringify(config)}`)
      }
      const prepare = (ctx) =>
        ctx.provide('hmr', { watch: (file, changed) => watchers.set(file, changed) })
      const ctx = await start(dir, { builtins: { note }, prepare })
      const edit = (name, text) => {
        writeFiles(dir, { [name]: text })
        return watchers.get(join(dir, name))()
      }
      const history = [events.splice(0).sort()]
      for (const step of steps) {
        await step({ ctx, edit })
        await ctx.loader.await()
        await new Promise(setImmediate)
        history.push(events.splice(0).sort())
      }
      histories.push(history)
    }
    expect(histories[1]).toEqual(histories[0])
    return histories[1]
  }

  const note = (config, more = '') => `- { name: cordis:note, config: ${config}${more} }\n`
  const base = `
    - { name: cordis:note, id: a, config: a }
    - { name: cordis:note, id: b, config: b }
    - name: cordis:group
      id: g
      group: true
      config: [{ name: cordis:note, id: c, config: c }]`
  const patched = (patches) =>
    `- { name: cordis:include, id: more, config: { path: ./sub/base.yml, patches: ${patches} } }`

  it.each([
    ['[]', ['a', 'b', 'c']],
    ['[{ id: a, disabled: true }, { id: c, name: cordis:note, config: z }]', ['b', 'z']],
    ['[{ id: g, disabled: !!js 1 < 2 }]', ['a', 'b']],
    [
      '[{ insert: [{ name: cordis:note, id: d, config: d }] }, { id: d, config: e }]',
      ['a', 'b', 'c', 'e'],
    ],
    [
      `[{ id: a, disabled: !!js "'text'" },
        { insert: [{ name: cordis:note, config: d, disabled: !!js "''" }] }]`,
      ['b', 'c', 'd'],
    ],
    ['[{ id: b, config: [x, { disabled: 1 }] }, { id: b, config: b }]', ['a', 'b', 'c']],
    ['[{ id: g, insert: [{ name: cordis:note, config: d }] }]', ['a', 'b', 'c', 'd']],
    ['[{ id: g, config: [{ name: cordis:note, config: y }] }]', ['a', 'b', 'y']],
  ])('applies the patches %s', async (patches, started) => {
    const [events] = await bothWays({ 'cordis.yml': patched(patches), 'sub/base.yml': base })
    expect(events).toEqual(started.map((config) => `start "${config}" in /sub/`))
  })

  it('reads scalars and expressions alike', async () => {
    const [events] = await bothWays({
      'cordis.yml': note('[0x1f, 1e3, ~, yes, 2026-01-01, "1", !!js 6 * 7]'),
    })
    expect(events).toEqual(['start [31,1000,null,"yes","2026-01-01","1",42] in /'])
  })

  it('follows edits through hmr, and restarts only what changed', async () => {
    const group = (config) => `- name: cordis:group
  id: g
  group: true
  config: [{ name: cordis:note, id: c, config: ${config} }]\n`
    const [, ...edits] = await bothWays(
      { 'cordis.yml': note('same') + note('same') + note('old', ', id: x') + group(1) },
      ({ edit }) =>
        edit(
          'cordis.yml',
          note('first') + note('same') + note('same') + note('new', ', id: x') + group(2),
        ),
      ({ edit }) => edit('cordis.yml', '- [broken'),
      ({ edit }) => edit('cordis.yml', note('same') + note('new', ', id: x')),
    )
    expect(edits).toEqual([
      ['start "first" in /', 'start "new" in /', 'start 2 in /', 'stop "old"', 'stop 1'],
      [],
      ['stop "first"', 'stop "same"', 'stop 2'],
    ])
  })

  it('keeps through an edit what was created, moved or removed at run time', async () => {
    const file = `${note('a', ', id: a')}${note('b', ', id: b')}- { name: cordis:group, id: g, group: true, config: [] }\n`
    const dir = project({ 'cordis.yml': file })
    let refresh
    const { ctx } = await bootApp(dir, {
      builtins: { note: () => {} },
      prepare: (ctx) => ctx.provide('hmr', { watch: (_, changed) => (refresh = changed) }),
    })
    const placesAfter = async (text) => {
      writeFiles(dir, { 'cordis.yml': text })
      await refresh()
      await ctx.loader.await()
      return [...ctx.loader.entries()]
        .filter(({ options }) => options.name === 'cordis:note')
        .map(({ options, parent }) => `${options.id} in ${parent.ctx.fiber.entry.options.id}`)
        .sort()
    }
    await ctx.loader.create({ id: 'new', name: 'cordis:note' }, 'root')
    await ctx.loader.create({ id: 'brief', name: 'cordis:note' }, 'root:g')
    await ctx.loader.update('root:b', {}, 'root:g')
    ctx.loader.remove('root:a')
    ctx.loader.remove('root:brief')
    expect(await placesAfter(file + note('c', ', id: c'))).toEqual([
      'b in g',
      'c in root',
      'new in root',
    ])
    expect(await placesAfter(file.replace('config: a', 'config: edited'))).toContain('a in root')
  })

  it("follows an edit of an include's patches, and of its path", async () => {
    const [, ...edits] = await bothWays(
      { 'cordis.yml': patched('[]'), 'sub/base.yml': base, 'other.yml': note('o') },
      ({ edit }) => edit('cordis.yml', patched('[{ id: a, disabled: true }]')),
      ({ edit }) => edit('cordis.yml', patched('[]').replace('sub/base', 'other')),
    )
    expect(edits).toEqual([['stop "a"'], ['start "o" in /', 'stop "b"', 'stop "c"']])
  })
})

describe('our tree alone', () => {
  it('keeps a change made at run time in memory, and out of the file', async () => {
    const config = '# mine\n- { name: cordis:a, id: a, config: 1 }\n'
    const seen = []
    const { ctx, dir } = await bootApp(
      { 'cordis.yml': config },
      { builtins: { a: (_, value) => void seen.push(value) } },
    )
    await ctx.loader.update('root:a', { config: 2 })
    await ctx.loader.resolve('root').subtree.refresh()
    expect(seen).toEqual([1, 2])
    expect(readFileSync(join(dir, 'cordis.yml'), 'utf8')).toBe(config)
  })

  it.each([
    [
      'name: cordis:a, config: !!js nope',
      ['a'],
      ['shop: a change to the config was not applied: nope is not defined'],
    ],
    ['name: cordis:b', ['a', 'b'], []],
    [
      'name: cordis:bad',
      ['a'],
      [expect.stringContaining('cordis.yml:1:3: cordis:bad failed to start: cold')],
    ],
  ])('applies or reports an edit to { %s }', async (edit, started, lines) => {
    const seen = []
    const builtins = {
      a: () => void seen.push('a'),
      b: () => void seen.push('b'),
      bad: () => Promise.reject(new Error('cold')),
    }
    const { ctx, dir, warnings } = await bootApp(
      { 'cordis.yml': '- { id: x, name: cordis:a }' },
      { builtins },
    )
    writeFiles(dir, { 'cordis.yml': `- { id: x, ${edit} }` })
    await ctx.loader.resolve('root').subtree.refresh()
    await vi.waitFor(() => expect({ seen, warnings }).toEqual({ seen: started, warnings: lines }))
  })

  it('never generates an id that another entry has', async () => {
    const seen = []
    await bootApp(
      { 'cordis.yml': '[{ name: cordis:a, config: 1 }, { name: cordis:a, config: 2, id: "~1" }]' },
      { builtins: { a: (_, n) => void seen.push(n) } },
    )
    expect(seen).toEqual([1, 2])
  })

  it('stands in for plugin-include, and finds an include cycle made by an expression', async () => {
    const { lines } = await bootApp({
      'cordis.yml':
        '- { name: "@cordisjs/plugin-include", config: { path: !!js "\'./cordis.yml\'" } }',
    })
    expect(lines).toEqual([
      'shop: cordis.yml:1:3: the includes form a cycle: cordis.yml > cordis.yml; remove one of them',
    ])
  })

  it('reports an include whose path evaluates to undefined', async () => {
    const { lines } = await bootApp({
      'cordis.yml': '- { name: cordis:include, config: { path: !!js process.env.NO_SUCH_PATH } }',
    })
    expect(lines).toEqual([
      expect.stringContaining(
        'cordis.yml:1:3: cordis:include failed to start: its "path" is not text',
      ),
    ])
  })
})
