// Work whose failure cordis drops.
import { setTimeout as sleep } from 'node:timers/promises'
import { Service } from 'cordis'
import { describe, expect, it, vi } from 'vitest'
import { handleOf } from '../../src/boot/handle.ts'
import { assertEntriesLoaded } from '../../src/index.ts'
import { bootPlugins } from '../boot/support.ts'
import { never, QUICK } from '../support/app.ts'
import { scratch } from '../support/scratch.ts'

const bootOne = (a, options = {}) => bootPlugins('- name: cordis:a', { a }, options)
const corrupt = async () => {
  throw new Error('index is corrupt')
}

describe('an async effect', () => {
  it.each([
    ['rejects', corrupt],
    ['rejects with a plain object', () => Promise.reject({ message: 'index is corrupt' })],
    [
      'throws in a generator',
      async function* () {
        yield () => {}
        await corrupt()
      },
    ],
  ])('fails its entry when it %s', async (_, effect) => {
    const { codes, lines } = await bootOne((ctx) => void ctx.effect(effect))
    expect(codes).toEqual(['effect-failed'])
    expect(lines[0]).toContain('cordis:a has an async effect that failed: index is corrupt')
  })

  it('fails the entry of a child', async () => {
    const { codes } = await bootOne((ctx) => void ctx.plugin((inner) => void inner.effect(corrupt)))
    expect(codes).toEqual(['child-failed'])
  })

  it('is reported after the boot too', async () => {
    const { ctx, warnings } = await bootOne((ctx) => void ctx.effect(() => sleep(50).then(corrupt)))
    await vi.waitFor(() => expect(warnings).toEqual([expect.stringContaining('index is corrupt')]))
    expect(() => assertEntriesLoaded(ctx, 'shop')).toThrow('async effect')
  })

  it.each([
    ['runs for good', (ctx) => void ctx.effect(never)],
    ['is cancelled', (ctx) => void ctx.effect(() => sleep(1, 0, { signal: AbortSignal.abort() }))],
    [
      'is awaited, and its failure handled',
      async (ctx) => {
        try {
          await ctx.effect(corrupt)
        } catch {}
      },
    ],
  ])('is fine when it %s', async (_, plugin) => {
    expect(await bootOne(plugin)).toMatchObject({ codes: [], warnings: [] })
  })

  it('is still undone with its plugin', async () => {
    const undo = vi.fn()
    const { ctx } = await bootOne((ctx) => void ctx.effect(async () => undo))
    await ctx.fiber.dispose()
    expect(undo).toHaveBeenCalledOnce()
  })
})

describe('a plain function', () => {
  const returning = (result) =>
    function (ctx) {
      return result(ctx)
    }

  it.each([
    ['promise', () => sleep(10)],
    ['disposer', () => () => {}],
  ])('warns when it returns a %s', async (kind, result) => {
    const { warnings } = await bootOne(returning(result))
    expect(warnings).toEqual([expect.stringContaining(`plain function that returns a ${kind}`)])
  })

  it('may return what cordis undoes by itself', async () => {
    const { warnings } = await bootOne(returning((ctx) => ctx.on('tick', () => {})))
    expect(warnings).toEqual([])
  })

  it('is still called with new, and known to the registry by itself', async () => {
    const seen = []
    function plugin(ctx) {
      seen.push({ target: new.target, callback: ctx.fiber.runtime.callback })
    }
    const { ctx } = await bootOne(plugin)
    expect(seen).toEqual([{ target: plugin, callback: plugin }])
    expect(ctx.registry.has(plugin)).toBe(true)
  })
})

describe('a thrown object', () => {
  const LOCKED = { code: 'E_STORE', message: 'the store is locked' }
  const throwIt = () => {
    throw LOCKED
  }

  it.each([
    ['an arrow function', throwIt],
    ['a child that its parent awaits', async (ctx) => void (await ctx.plugin(throwIt))],
    [
      'the init of a class',
      class {
        async *[Service.init]() {
          yield () => {}
          throwIt()
        }
      },
    ],
  ])('keeps its message from %s', async (_, plugin) => {
    const { lines, error } = await bootOne(plugin)
    expect(lines).toEqual(['shop: cordis.yml:1:3: cordis:a failed to start: the store is locked'])
    expect(error.problems[0].cause).toBe(LOCKED)
  })
})

describe('forms of cordis 3', () => {
  it.each(['ready', 'dispose'])('warns of a listener for "%s", in a child too', async (event) => {
    const child = { name: 'old', apply: (ctx) => void ctx.on(event, () => {}) }
    const { warnings } = await bootOne((ctx) => void ctx.plugin(child))
    expect(warnings).toEqual([
      expect.stringContaining(
        `child plugin "old" that listens for "${event}", an event of cordis 3`,
      ),
    ])
  })

  it('says nothing of a "ready" that the app emits by itself', async () => {
    const plugin = (ctx) => {
      for (const event of ['ready', 'ready', 'other']) ctx.on(event, () => {})
      for (const event of ['other', 'ready']) ctx.emit(event)
    }
    expect((await bootOne(plugin)).warnings).toEqual([])
  })

  it('warns of its Service', async () => {
    // The mark that the Service of cordis 3.18.1 carries.
    const old = Object.assign(class {}, { immediate: Symbol.for('cordis.immediate') })
    expect((await bootOne(old)).warnings).toEqual([expect.stringContaining('Service of cordis 3')])
  })

  it('names its form of inject', async () => {
    const { lines } = await bootOne({ inject: { required: ['db'] }, apply() {} })
    expect(lines).toEqual([expect.stringContaining('is a form of cordis 3')])
  })
})

describe('after the boot', () => {
  const deadlines = { ...QUICK, service: 50 }

  async function bootPair(more = '') {
    const db = { withdraw: undefined, ctx: undefined }
    const provider = (ctx) => void Object.assign(db, { ctx, withdraw: ctx.provide('db', {}) })
    const plugins = { provider, api: { inject: ['db'], apply() {} } }
    const config = `- name: cordis:provider\n- { name: cordis:api${more} }`
    return { db, ...(await bootPlugins(config, plugins, { deadlines })) }
  }

  it('warns once of an entry that loses its provider', async () => {
    const { db, warnings, ctx } = await bootPair()
    db.withdraw()
    await vi.waitFor(() => expect(warnings).toHaveLength(1))
    expect(warnings[0]).toContain(
      ':2:3: warning: cordis:api has stopped, and waits for service "db"',
    )
    expect(handleOf(ctx).failures()).toEqual([])
  })

  it('says nothing while the provider restarts, however slowly', async () => {
    let delay = 0
    let fiber
    const provider = async (ctx) => {
      fiber = ctx.fiber
      ctx.provide('db', {})
      await sleep(delay)
    }
    const { warnings } = await bootPlugins(
      '- name: cordis:provider\n- { name: cordis:api, inject: [db] }',
      { provider, api() {} },
      { deadlines },
    )
    delay = 200
    await fiber.restart()
    await sleep(150)
    expect(warnings).toEqual([])
  })

  it('says nothing of an entry that may wait', async () => {
    const { db, warnings } = await bootPair(', mayWait: true')
    await db.withdraw()
    await sleep(150)
    expect(warnings).toEqual([])
  })

  it('reports a lost provider at once when the app ends first', async () => {
    const { db, warnings, ctx } = await bootPair()
    await db.withdraw()
    await new Promise(setImmediate)
    await ctx.fiber.dispose()
    expect(warnings).toEqual([expect.stringContaining('has stopped')])
  })

  it('says nothing of a provider that was lost just before a stop', async () => {
    const { db, warnings, ctx } = await bootPair()
    await db.withdraw()
    await new Promise(setImmediate)
    await handleOf(ctx).stop()
    await sleep(150)
    expect(warnings).toEqual([])
  })

  it('warns once that an update is not saved', async () => {
    let fiber
    let child
    const plugin = (ctx) => {
      fiber = ctx.fiber
      child = ctx.plugin(() => {})
    }
    const { warnings } = await bootOne(plugin, { deadlines })
    await child.update({ n: 0 })
    await sleep(150)
    expect(warnings).toEqual([])
    for (const n of [1, 2]) {
      await fiber.update({ n })
      await sleep(150)
    }
    expect(warnings).toEqual([expect.stringContaining('was changed, but that is not saved')])
  })
})

describe('logs', () => {
  function bootWithLogger(config, plugins) {
    const logged = []
    const exporter = { export: ({ args }) => logged.push(args.at(-1)) }
    const logger = async (ctx) => {
      await sleep(30)
      ctx.logger.exporter(exporter)
      ctx.provide('logging', {})
    }
    const booted = bootPlugins(`- name: cordis:logger\n${config}`, { logger, ...plugins })
    return booted.then((result) => ({ ...result, logged }))
  }

  it('hands early info messages to a logger that mounts later, in order', async () => {
    const { logged } = await bootWithLogger(
      '- name: cordis:early\n- { name: cordis:late, inject: [logging] }',
      { early: (ctx) => ctx.logger.info('first'), late: (ctx) => ctx.logger.info('second') },
    )
    expect(logged).toEqual(['first', 'second'])
  })

  it('masks an error before a mounted logger gets it, and leaves others whole', async () => {
    const harmless = new Error('no secret')
    const db = (ctx, { password }) => {
      ctx.logger.warn(harmless)
      ctx.logger.warn('failed:', Object.assign(new Error('x'), { url: 'pg://me:swordfish@db' }))
      throw new Error(`refused ${password}`)
    }
    const { logged } = await bootWithLogger(
      '- { name: cordis:db, inject: [logging], config: { password: hunter2 } }',
      { db },
    )
    expect(logged[0]).toBe(harmless)
    expect(logged[1].url).toBe('pg://me:***@db')
    expect(logged[2].message).toBe('refused ***')
    expect(logged[2].stack).not.toContain('hunter2')
  })

  it('places a syntax error that plugin-hmr only logs', async () => {
    const { ctx, warnings } = await bootOne(() => {})
    const file = `${scratch({ 'a.mjs': '\nconst = 1' })}/a.mjs`
    await ctx.loader.import(file, () => []).catch((error) => ctx.logger.warn(error))
    await vi.waitFor(() => expect(warnings).toEqual([expect.stringMatching(/'=' \(.*a.mjs:2\)$/m)]))
  })

  it('shows the import error that plugin-hmr only logs', async () => {
    const { ctx, warnings } = await bootOne(() => {})
    await ctx.loader.import('./gone.mjs', () => []).catch((error) => ctx.logger.warn(error))
    await vi.waitFor(() => expect(warnings).toEqual([expect.stringContaining('gone.mjs')]))
  })
})

it('audits a stand-in context that has only its entries', () => {
  const entries = [
    { options: { name: 'up' }, fiber: {} },
    { options: { name: 'off' }, disabled: true },
  ]
  const ctx = { loader: { entries: () => entries } }
  expect(() => assertEntriesLoaded(ctx, 'shop')).not.toThrow()
  expect(() => assertEntriesLoaded({}, 'shop')).not.toThrow()
  entries.push({ options: { name: './lost.mjs' } })
  expect(() => assertEntriesLoaded(ctx, 'shop')).toThrow('./lost.mjs is enabled but was not loaded')
})

it('gives an include that a plugin mounts by itself none of the layers', async () => {
  const got = []
  const { ctx, dir } = await bootPlugins(
    '- { id: a, name: cordis:a }',
    { a: (_, config) => void got.push(config) },
    { patches: [{ id: 'a', config: 'patched' }] },
  )
  await ctx.plugin(ctx.loader.builtins.include, { path: `${dir}/cordis.yml` })
  await vi.waitFor(() => expect(got).toEqual(['patched', undefined]))
})

it('names a thrown object whose message cordis has lost', async () => {
  const effect = async function* () {
    yield () => {}
    throw { message: 'lost' }
  }
  const { lines } = await bootOne(async (ctx) => void (await ctx.effect(effect)))
  expect(lines).toEqual([expect.stringContaining('it threw an object that is not an Error')])
})

it('undoes the effects of a plugin whose error is its own cause', async () => {
  const undo = vi.fn(() => {})
  const error = new Error('round')
  error.cause = error
  async function round(ctx) {
    ctx.effect(() => undo)
    throw error
  }
  const { lines } = await bootPlugins('- name: cordis:round', { round })
  expect([lines[0], undo.mock.calls.length]).toEqual([expect.stringContaining('round'), 1])
})
