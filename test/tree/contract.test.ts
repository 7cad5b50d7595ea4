import Loader, { EntryTree, interpolate } from '@cordisjs/plugin-loader'
import * as cordis from 'cordis'
import { describe, expect, it, vi } from 'vitest'
import { nextTurn } from '../../src/system/wait.ts'
import { beforeEvaluation, watchUpdates, setExpressionGlobal } from '../../src/tree/cordis/hooks.ts'
import {
  ACTIVE,
  LOADING,
  PENDING,
  startError,
  UNLOADING,
  visibleService,
} from '../../src/tree/cordis/internals.ts'
import { never } from '../support/app.ts'
// The behaviour of cordis and its loader that src/tree relies on.
// An upgrade that changes any of it fails the test that describes it.

const { Context } = cordis
const boom = new Error('boom')
const throwing = () => {
  throw boom
}

async function withLoader(builtins) {
  const ctx = new Context()
  await ctx.plugin(Loader)
  Object.assign(ctx.loader.builtins, builtins)
  return ctx
}

describe('cordis', () => {
  it('numbers its fiber states as we do', () => {
    expect(Reflect.get(cordis, 'FiberState')).toMatchObject({ PENDING, LOADING, ACTIVE, UNLOADING })
  })

  it("sets a start's error before UNLOADING, while the fiber still has its services", async () => {
    const ctx = new Context()
    const seen = []
    ctx.on('internal/status', (fiber) =>
      seen.push({ state: fiber.state, error: startError(fiber), services: fiber.provisions.size }),
    )
    ctx.plugin((inner) => {
      inner.provide('db', {})
      inner.effect(() => never)
      throw boom
    })
    await nextTurn()
    expect(seen).toEqual([
      { state: LOADING, error: undefined, services: 0 },
      { state: UNLOADING, error: boom, services: 1 },
    ])
  })

  it('logs a failed start against its fiber, and keeps its buffer as exporter 1', async () => {
    const ctx = new Context()
    const fiber = ctx.plugin(throwing)
    await nextTurn()
    const logged = ctx.logger.buffer.map((log) => ({ args: log.args, uid: log.fiber.deref().uid }))
    expect(logged).toEqual([{ args: [boom], uid: fiber.uid }])
    expect([...ctx.logger.exporters.keys()]).toEqual([1])
  })

  it('logs an error and changes state in one tick, and keeps no error once disposed', async () => {
    const ctx = new Context()
    const states = []
    const fiber = ctx.plugin((inner) => {
      void inner.fiber.dispose()
      throw boom
    })
    ctx.logger.exporter({ export: () => queueMicrotask(() => states.push(fiber.state)) })
    await nextTurn()
    expect(states).toEqual([UNLOADING])
    expect(startError(fiber)).toBeUndefined()
  })

  it('rejects the inertia of a fiber whose error is its own cause', async () => {
    const cyclic = new Error('round')
    cyclic.cause = cyclic
    await expect(new Context().plugin(() => Promise.reject(cyclic)).inertia).rejects.toThrow(
      RangeError,
    )
  })

  it('calls a plain function with new, and so ignores what it returns', async () => {
    const fiber = new Context().plugin(function plain() {
      return never()
    })
    await nextTurn()
    expect(fiber.state).toBe(ACTIVE)
  })

  it('keeps only the text of a thrown object', async () => {
    await expect(
      new Context().plugin(() => Promise.reject({ message: 'lost' })).await(),
    ).rejects.toThrow('[object Object]')
  })

  it('leaves no trace of a rejected async effect', async () => {
    const ctx = new Context()
    const fiber = await ctx.plugin((inner) => void inner.effect(() => Promise.reject(boom)))
    await nextTurn()
    expect(fiber.state).toBe(ACTIVE)
    expect(ctx.logger.buffer).toEqual([])
  })

  it("emits the root's status change before it disposes any plugin", async () => {
    const ctx = new Context()
    const fiber = await ctx.plugin(() => {})
    const seen = []
    ctx.on('internal/status', (changed) => {
      if (!changed.runtime) seen.push(fiber.state)
    })
    await ctx.fiber.dispose()
    expect(seen).toEqual([ACTIVE])
  })

  it('undoes no effect of a starting plugin, and labels service and child effects', async () => {
    const ctx = new Context()
    const undone = vi.fn()
    const fiber = ctx.plugin((inner) => {
      inner.effect(() => undone)
      inner.provide('db', {})
      inner.plugin(() => {})
      return never()
    })
    await nextTurn()
    void ctx.fiber.dispose()
    await nextTurn()
    expect(undone).not.toHaveBeenCalled()
    expect(
      [...fiber._disposables].map((effect) => effect[Symbol.for('cordis.effect')].label),
    ).toEqual(['anonymous', 'ctx.provide("db")', 'ctx.plugin()'])
    expect(visibleService(fiber, 'db').ctx.fiber.state).toBe(LOADING)
  })

  it('names the service when it is provided twice', () => {
    const ctx = new Context()
    ctx.provide('db', {})
    expect(() => ctx.provide('db', {})).toThrow('service "db" has been registered at <')
  })
})

describe('the loader', () => {
  it('swallows a failed start, and does not wait for a child', async () => {
    const ctx = await withLoader({ throwing, parent: (inner) => void inner.plugin(never) })
    await Promise.all([
      ctx.loader.create({ name: 'cordis:throwing' }),
      ctx.loader.create({ name: 'cordis:parent' }),
    ])
    await expect(ctx.loader.await()).resolves.toBeUndefined()
  })

  it('passes getOuterStack to an import, sets _initTask, and keeps the options', async () => {
    const ctx = await withLoader({})
    const importing = vi.spyOn(EntryTree.prototype, 'import').mockReturnValue(never())
    const options = { id: 'a', name: 'a' }
    void ctx.loader.create(options)
    const entry = ctx.loader.resolve('a')
    expect(importing).toHaveBeenCalledWith('a', entry.getOuterStack)
    expect(entry._initTask).toBeInstanceOf(Promise)
    expect(entry.options).toBe(options)
    expect(entry.fiber).toBeUndefined()
  })

  it('evaluates !!js inside a config hook that was registered before it', async () => {
    const ctx = new Context()
    const seen = []
    ctx.on('internal/config', (fiber, next) => (fiber.entry ? seen.push(next()) : next()))
    await ctx.plugin(Loader)
    ctx.loader.builtins.a = () => {}
    await ctx.loader.create({ name: 'cordis:a', config: { n: { __jsExpr: '6 * 7' } } })
    await ctx.loader.await()
    expect(seen).toEqual([{ n: 42 }])
  })

  it('asks its tree to commit when a plugin disposes itself', async () => {
    const ctx = await withLoader({ once: (inner) => void inner.fiber.dispose() })
    const commit = vi.spyOn(Loader.prototype, 'commit')
    await ctx.loader.create({ name: 'cordis:once' })
    await nextTurn()
    expect(commit.mock.lastCall[0]).toMatchObject({ options: { disabled: true } })
  })
})

describe("a plugin's work", () => {
  it('runs through the `_runner` of its fiber, which resolves the config and then reads the callback', async () => {
    const ctx = new cordis.Context()
    const order = []
    function plugin() {
      order.push('plugin')
    }
    ctx.on('internal/plugin', (fiber) => {
      const { execute } = fiber._runner
      fiber._runner.execute = () => (order.push('execute'), execute.call(fiber))
      fiber._resolve = () => void (fiber.runtime.callback = () => void order.push('stand-in'))
    })
    await ctx.plugin(plugin)
    expect(order).toEqual(['execute', 'stand-in'])
  })

  it("goes through its fiber's `effect`, whose result has a `then` that gives the rejection", async () => {
    const ctx = new cordis.Context()
    const effect = vi.spyOn(ctx.fiber, 'effect')
    ctx.on('ready', () => {})
    expect(effect.mock.calls.at(-1)[1]).toBe('ctx.on("ready")')
    await expect(Promise.resolve(ctx.effect(() => Promise.reject(new Error('x'))))).rejects.toThrow(
      'x',
    )
  })
})

it("lets a property of the root hide a global from the loader's expressions", () => {
  const ctx = new cordis.Context()
  setExpressionGlobal(ctx, 'process', { env: { A: '1' } })
  expect(interpolate(ctx.extend(), { __jsExpr: 'process.env.A' })).toBe('1')
})

describe('the hooks that we set', () => {
  it("see each update of a fiber, and whether the loader's own call made it", async () => {
    const ctx = await withLoader({ a() {} })
    const saved = []
    watchUpdates(ctx, (_, isSaved, update) => (saved.push(isSaved), update()))
    await ctx.loader.create({ id: 'a', name: 'cordis:a', config: 1 })
    await ctx.loader.await()
    await ctx.loader.update('a', { config: 2 })
    await ctx.loader.resolve('a').fiber.update(3)
    expect(saved).toEqual([false, true])
  })

  it('change a config and a `disabled` before the loader evaluates them', async () => {
    const a = vi.fn(() => {})
    const ctx = await withLoader({ a: { apply: (_, config) => a(config) } })
    beforeEvaluation(ctx, { config: () => ({ __jsExpr: '1 + 1' }), disabled: (code) => `!${code}` })
    await ctx.loader.create({ name: 'cordis:a', config: 1, disabled: { __jsExpr: 'true' } })
    await ctx.loader.await()
    expect(a).toHaveBeenCalledExactlyOnceWith(2)
  })
})
