// The hooks that we set in cordis and its loader, through private or undocumented members.

import { types } from 'node:util'
import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import { isEntryFiber, parentEntryOf } from './internals.ts'

// A plugin's work. Each of these sets a property on one fiber, and touches no prototype.

/**
 * `around` runs each start of the plugin. `onResult` gets the result of a plain function, which
 * cordis calls with `new`, and so drops.
 */
export function watchStart(
  fiber: Fiber,
  around: (start: () => unknown) => unknown,
  onResult: (result: unknown) => void,
): void {
  const inner = fiber as unknown as { _runner: { execute(): unknown }; _resolve?: unknown }
  const runtime = fiber.runtime!
  const { callback } = runtime
  const run = inner._runner.execute.bind(fiber)
  // A class's `prototype` is read-only, and an arrow function has none.
  const isPlainFunction =
    Object.getOwnPropertyDescriptor(callback, 'prototype')?.writable &&
    !types.isGeneratorFunction(callback)

  // `runtime.callback` is also the plugin's key in cordis's registry, so it must not stay wrapped.
  // cordis calls it right after `_resolve`, which evaluates the config. So we hide `_resolve` for one
  // call, wrap the callback there, and the wrapper takes itself off as it is called.
  function resolveConfigThenWrap(config: unknown): unknown {
    delete inner._resolve
    const resolved = (inner._resolve as (config: unknown) => unknown)(config)
    runtime.callback = function (...args: unknown[]) {
      runtime.callback = callback
      const result: unknown = Reflect.construct(callback, args)
      onResult(result)
      return result
    }
    return resolved
  }
  inner._runner.execute = () => {
    if (isPlainFunction) inner._resolve = resolveConfigThenWrap
    return around(run)
  }
}

/** `onAsyncEffect` gets the effect's work, and a way to ask whether the plugin awaits it. */
export function watchEffects(
  fiber: Fiber,
  onListener: (event: string) => void,
  onAsyncEffect: (task: Promise<unknown>, isAwaited: () => boolean) => void,
): void {
  type Effect = (this: Fiber, execute: () => unknown, label?: string) => PromiseLike<unknown>
  const effect = Reflect.get(fiber, 'effect') as Effect
  const watched: Effect = function (execute, label) {
    // A listener is an effect with the label `ctx.on("name")`.
    if (label?.startsWith?.('ctx.on("')) onListener(label.slice('ctx.on("'.length, -2))
    let result: unknown
    const run = function (this: unknown): unknown {
      return (result = execute.call(this))
    }
    const disposer = effect.call(this, run, label)
    const isAsync = types.isPromise(result) || Symbol.asyncIterator in Object(result)
    if (!isAsync) return disposer
    // Awaiting an effect calls the `then` of its disposer.
    const then = disposer.then.bind(disposer)
    let isAwaited = false
    Reflect.set(disposer, 'then', (...handlers: []) => {
      isAwaited = true
      return then(...handlers)
    })
    const task = Promise.resolve(then())
    // The effect's own promise has what was really thrown.
    const original = types.isPromise(result) ? result : undefined
    onAsyncEffect(Promise.all([original, task]), () => isAwaited)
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
    return around(fiber, !noSave, () => {
      if (noSave || !isEntryFiber(fiber) || !('simplify' in Object(fiber.runtime!.Config)))
        return own.update.call(fiber, config, noSave)
      // The loader would call schemastery's `simplify` unbound. Bound, it drops keys at their default.
      const task = own.update.call(fiber, config, true)
      const { options, parent: group } = fiber.entry!
      const legacy = { ...options }
      options.config = config
      group.tree.commit({ id: options.id, group, options, legacy })
      return task
    })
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

export type Evaluation = { value: unknown } | { thrown: unknown }

/** The loader calls `evaluate` only for `disabled`: the entry's own, or that of one of its parents. */
export function watchDisabled(
  entry: Entry,
  onEvaluated: (options: object, result: Evaluation) => void,
): void {
  const evaluate = entry.evaluate.bind(entry)
  entry.evaluate = (code) => {
    let owner: Entry | undefined = entry
    while (owner && Object(owner.options.disabled).__jsExpr !== code) owner = parentEntryOf(owner)
    // Code that a plugin evaluates by itself belongs to no entry.
    if (!owner) return evaluate(code)
    try {
      const value: unknown = evaluate(code)
      onEvaluated(owner.options, { value })
      return value
    } catch (thrown) {
      onEvaluated(owner.options, { thrown })
      throw thrown
    }
  }
}
