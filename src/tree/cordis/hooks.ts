// The hooks that we set in cordis and its loader, through private or undocumented members.
import { types } from 'node:util'
import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import { holderOf, isDisposed } from './internals.ts'

// A plugin's work. Each of these sets a property on one fiber, and touches no prototype.

/** `constructed` gets the result of a plain function, which cordis calls with `new`. */
export function watchStart(
  fiber: Fiber,
  watcher: { around(run: () => unknown): unknown; constructed(result: unknown): void },
): void {
  const inner = fiber as unknown as { _runner: { execute(): unknown }; _resolve?: unknown }
  const runtime = fiber.runtime!
  const { callback } = runtime
  const run = inner._runner.execute.bind(fiber)
  // A class's `prototype` is read-only, and an arrow function has none.
  const isPlain =
    Object.getOwnPropertyDescriptor(callback, 'prototype')?.writable &&
    !types.isGeneratorFunction(callback)

  // cordis knows a plugin by its callback. It reads that right after it has resolved the config,
  // so the wrapper is there for that moment only.
  function resolveThenWrap(config: unknown): unknown {
    delete inner._resolve
    const resolved = (inner._resolve as (config: unknown) => unknown)(config)
    runtime.callback = function (...args: unknown[]) {
      runtime.callback = callback
      const result: unknown = Reflect.construct(callback, args)
      watcher.constructed(result)
      return result
    }
    return resolved
  }
  inner._runner.execute = () => {
    if (isPlain) inner._resolve = resolveThenWrap
    return watcher.around(run)
  }
}

/** `began` gets the work of each async effect, and a way to ask whether the plugin awaits it. */
export function watchEffects(
  fiber: Fiber,
  watcher: {
    listened(event: string): void
    began(task: Promise<unknown>, isAwaited: () => boolean): void
  },
): void {
  type Effect = (this: Fiber, execute: () => unknown, label?: string) => PromiseLike<unknown>
  const effect = Reflect.get(fiber, 'effect') as Effect
  const watched: Effect = function (execute, label) {
    if (label?.startsWith?.('ctx.on("')) watcher.listened(label.slice('ctx.on("'.length, -2))
    let result: unknown
    const run = function (this: unknown): unknown {
      return (result = execute.call(this))
    }
    const disposer = effect.call(this, run, label)
    const isAsync = types.isPromise(result) || Symbol.asyncIterator in Object(result)
    if (!isAsync) return disposer
    const then = disposer.then.bind(disposer)
    let isAwaited = false
    Reflect.set(disposer, 'then', (...handlers: []) => {
      isAwaited = true
      return then(...handlers)
    })
    const task = Promise.resolve(then())
    // The effect's own promise has what was really thrown.
    const original = types.isPromise(result) ? result : undefined
    watcher.began(Promise.all([original, task]), () => isAwaited)
    return disposer
  }
  Reflect.set(fiber, 'effect', watched)
}

/** Runs around each call of a fiber's `update`. The loader's own calls ask for nothing to be saved. */
export function watchUpdates(
  ctx: Context,
  around: (fiber: Fiber, isSaved: boolean, update: () => unknown) => unknown,
): void {
  function watched(this: Fiber, config: unknown, noSave = false): unknown {
    const { fiber } = this.ctx
    const own = Object.getPrototypeOf(fiber) as Fiber
    return around(fiber, !noSave, () => own.update.call(fiber, config, noSave))
  }
  ctx.on('internal/plugin', (fiber) => void Reflect.set(fiber, 'update', watched))
}

// Expressions

/**
 * The loader runs each expression inside `with (ctx)`, so a property of the root hides a global.
 */
export function setExpressionGlobal(root: Context, name: string, value: unknown): void {
  Object.defineProperty(root, name, { value, configurable: true })
}

/** Changes what the loader is about to evaluate. Call it once the loader is mounted. */
export function beforeEvaluation(
  ctx: Context,
  change: { config(fiber: Fiber, config: unknown): unknown; disabled(code: string): string },
): void {
  ctx.on('internal/config', (fiber, next) => change.config(fiber, next()))
  const wrap = (entry: Entry): void => {
    const evaluate = entry.evaluate.bind(entry)
    entry.evaluate = (code) => evaluate(change.disabled(code))
  }
  // First, so that `watchDisabled` sees the code as it is written.
  ctx.on('loader/entry-init', wrap, { prepend: true })
}

/** The loader calls `evaluate` only for `disabled`: the entry's own, or that of one that holds it. */
export function watchDisabled(
  entry: Entry,
  note: (options: object, result: { value: unknown } | { thrown: unknown }) => void,
): void {
  const ownerOf = (at: Entry | undefined, code: string): object | undefined =>
    at && (Object(at.options.disabled).__jsExpr === code ? at.options : ownerOf(holderOf(at), code))
  const evaluate = entry.evaluate.bind(entry)
  entry.evaluate = (code) => {
    // Code that a plugin evaluates by itself belongs to no options.
    const owner = ownerOf(entry, code)
    if (!owner) return evaluate(code)
    try {
      const value: unknown = evaluate(code)
      note(owner, { value })
      return value
    } catch (thrown) {
      note(owner, { thrown })
      throw thrown
    }
  }
}

// Events

export interface TreeObserver {
  stateChanged(fiber: Fiber): void
  /** The root has begun to be disposed. The tree is still whole. */
  rootDisposed(): void
  fiberCreated(fiber: Fiber): void
  fiberDisposed(fiber: Fiber): void
  entryCreated(entry: Entry): void
  /**
   * Called just before a plugin is. `evaluate` runs its `!!js`, and cordis's schema check follows.
   */
  resolveConfig(fiber: Fiber, evaluate: () => unknown): unknown
}

/** Call before the loader mounts, so that `resolveConfig` runs around the loader's own hook. */
export function observe(ctx: Context, observer: TreeObserver): void {
  ctx.on('internal/status', (fiber) =>
    fiber.runtime ? observer.stateChanged(fiber) : observer.rootDisposed(),
  )
  ctx.on('internal/plugin', (fiber) => {
    if (isDisposed(fiber)) observer.fiberDisposed(fiber)
    else observer.fiberCreated(fiber)
  })
  ctx.on('loader/entry-init', (entry) => observer.entryCreated(entry))
  ctx.on('internal/config', (fiber, next) => observer.resolveConfig(fiber, next))
}

/** Tells of each event that a plugin emits. It slows them all, so it is for the rare case. */
export function onEmit(ctx: Context, listener: (event: string) => void): void {
  ctx.on('internal/dispatch', (_type, event) => listener(String(event)))
}

/** Lets a plugin take a new config without a restart. `next` restarts it after all. */
export function onConfigUpdate<Config>(
  ctx: Context,
  update: (config: Config, next: () => void) => unknown,
): void {
  ctx.on('internal/update', update as never)
}
