// Watches a tree from before the loader mounts, and notes the facts that cordis does not keep.
// It judges nothing: the rules in diagnose/ do that.

import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import { type ConfigEntry, isExpression, isGroup, isPlainMap } from '../config/entry.ts'
import { unboxInstances } from '../config/instances.ts'
import type { LiveConfig } from '../report/secrets/redactor.ts'
import { now } from '../system/wait.ts'
import { type Evaluation, watchDisabled } from './cordis/hooks.ts'
import {
  ACTIVE,
  errorChain,
  importToken,
  isDisposed,
  isEntryFiber,
  isLoaderFiber,
  liveFibers,
  LOADING,
  PENDING,
  pendingImport,
  pendingWork,
  providedServices,
  startError,
  UNLOADING,
} from './cordis/internals.ts'
import type { Imported } from './imports/import-plugin.ts'

/** What has no effect in cordis 4: a plain function's result, or listening for one of these events. */
export type IgnoredAction = 'promise' | 'disposer' | 'ready' | 'dispose'

/** What happened in one start of a plugin. */
export interface StartNotes extends LiveConfig {
  startedAt: number
  /** Set once the start has succeeded. */
  startMs?: number
  isDuringBoot: boolean
  isConfigEvaluated?: boolean
  /** A `!!js` expression of its config threw, so the plugin was never called. */
  expression?: { thrown: unknown }
  /** What the start really threw. cordis replaces any value that is no Error. */
  thrown?: unknown
  /** cordis itself threw while it handled that. */
  hasBrokenCordis?: boolean
  /** The services that it had provided when it failed. */
  provided?: string[]
  /** The plugin may yet await one of these, and handle its rejection. */
  rejectedEffects: { thrown: unknown; isAwaited: () => boolean }[]
  ignored: Set<IgnoredAction>
}

/**
 * What a listener hears. `failure` and `warning` say only that the rules may now find one.
 * `awaits-loader` is a plugin that the `LoaderGate` has begun to keep waiting.
 */
export type Change = 'state' | 'failure' | 'warning' | 'awaits-loader' | 'disposal'

export class Tracker {
  /** Fibers that have begun to start, in that order, until they have been disposed to the end. */
  readonly fibers = new Map<Fiber, StartNotes>()
  /** The latest start of each entry's own plugin. */
  readonly starts = new WeakMap<Entry, StartNotes>()
  readonly imports = new WeakMap<Entry, Imported>()
  /** The module that each entry's specifier resolved to, from before it has loaded. */
  readonly urls = new WeakMap<Entry, string>()
  /** What the `!!js` for `disabled` last gave, by the entry's options. An edit replaces those. */
  readonly disabledResults = new WeakMap<object, Evaluation>()
  /** What each `!!js` of an entry's config gave as it started, by its code. */
  readonly expressionValues = new WeakMap<Entry, Map<string, unknown>>()
  /** Entries whose start threw while they were being disposed. cordis counts no failure then. */
  readonly interruptedStarts = new Map<Fiber, unknown>()
  /** The errors that a problem reports, so that the log need not. */
  readonly reportedErrors = new WeakSet<object>()
  /** Async effects and other work that the boot does not wait for, until it has ended. */
  readonly backgroundWork = new Map<Promise<unknown>, Fiber>()
  /** The plugins that the `LoaderGate` keeps waiting. */
  readonly loaderWaiters = new Set<Fiber>()
  /**
   * Holds the plugin whose start led to the code that runs now, so that a stray error can name it.
   * Absent before Node 24, where an AsyncLocalStorage makes every `await` five times slower.
   */
  readonly runningFiber =
    parseInt(process.versions.node) >= 24
      ? new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)<Fiber>()
      : undefined
  /** The app emits cordis 3's `ready` by itself. Undefined until a plugin listens for it. */
  emitsReady?: boolean
  readonly listeners = new Set<(change: Change) => void>()
  /** The entries that have changed during the boot, and so may have work under way. */
  readonly changedEntries = new Set<Entry>()
  /** True until the tree is up. It stays true for a tree that is disposed before that. */
  isBooting = true
  /** The root has begun to be disposed, by us or by a plugin. */
  isDisposed = false
  readonly disposal = new Promise<void>((resolve) =>
    this.listeners.add((change) => change === 'disposal' && resolve()),
  )
  readonly createdAt = now()
  readonly ctx: Context
  #hasNotedTrouble = false
  /** Disposal removes the entries, but a line may still quote their secrets. */
  #configsAtDisposal: LiveConfig[] = []
  readonly #originals = new WeakMap<object, unknown>()
  readonly #entriesByToken = new WeakMap<object, Entry>()

  constructor(ctx: Context) {
    this.ctx = ctx
    // The root has no runtime, and changes its state only as it is disposed.
    ctx.on('internal/status', (fiber) =>
      fiber.runtime ? this.#noteState(fiber) : this.#noteDisposal(),
    )
    ctx.on('internal/plugin', (fiber) => this.#noteFiber(fiber))
    ctx.on('loader/entry-init', (entry) => this.#noteEntry(entry))
    // It comes before the loader's own listener, so `evaluate` runs the config's `!!js`.
    ctx.on('internal/config', (fiber, evaluate) => this.#noteConfig(fiber, evaluate))
  }

  /** A quick check that spares the rules: nothing was noted, and every enabled plugin is active. */
  isHealthy(): boolean {
    if (this.#hasNotedTrouble) return false
    // An include has a child of ours, which waits for plugin-hmr.
    const isOurs = (fiber: Fiber): boolean =>
      isLoaderFiber(fiber.parent.fiber) && !isEntryFiber(fiber)
    const isLoading = (entry: Entry): boolean =>
      pendingImport(entry) !== undefined || (this.imports.has(entry) && !entry.fiber)
    return (
      liveFibers(this.ctx).every((fiber) => fiber.state === ACTIVE || isOurs(fiber)) &&
      !this.entries().some(isLoading)
    )
  }

  entries(): Entry[] {
    return [...(this.ctx.get('loader')?.entries() ?? [])]
  }

  /** The configs whose secrets a line may quote. A stopped entry's timer can still throw. */
  configs(): LiveConfig[] {
    if (this.isDisposed) return [...this.#configsAtDisposal, ...this.fibers.values()]
    const ofEntries = this.entries().flatMap((entry) => this.starts.get(entry) ?? [])
    return [...new Set([...this.fibers.values(), ...ofEntries])]
  }

  /** The entry that the loader is importing for. plugin-hmr imports for none. */
  entryFor(token: object | undefined): Entry | undefined {
    return token && this.#entriesByToken.get(token)
  }

  /** What a plugin really threw, given the Error that cordis made of it. */
  originalOf(error: unknown): unknown {
    return this.#originals.get(error as object) ?? error
  }

  hideFromLog(error: unknown): void {
    for (const part of errorChain(error)) this.reportedErrors.add(Object(part))
  }

  emit(change: Change): void {
    this.#hasNotedTrouble ||= change === 'failure' || change === 'warning'
    for (const listener of this.listeners) listener(change)
  }

  noteChanged(entry: Entry): void {
    if (this.isBooting) this.changedEntries.add(entry)
  }

  endBoot(): void {
    this.isBooting = false
    this.changedEntries.clear()
    this.emit('state')
  }

  #noteDisposal(): void {
    this.#configsAtDisposal = this.configs()
    this.isDisposed = true
    this.emit('disposal')
  }

  /** cordis tells of a fiber twice: as it is created, and as it is disposed. */
  #noteFiber(fiber: Fiber): void {
    if (isDisposed(fiber)) return queueMicrotask(() => this.#forgetWhenDone(fiber))
    this.emit('state')
  }

  #noteEntry(entry: Entry): void {
    this.#entriesByToken.set(importToken(entry), entry)
    this.noteChanged(entry)
    watchDisabled(entry, (options, result) => {
      this.disabledResults.set(options, result)
      if ('thrown' in result) this.hideFromLog(result.thrown)
      // The loader takes any text or object for true. The rules judge whether that was meant.
      if ('thrown' in result || (result.value && result.value !== true)) this.emit('failure')
    })
  }

  #noteConfig(fiber: Fiber, evaluate: () => unknown): unknown {
    const notes = this.fibers.get(fiber)!
    // A group's config is not evaluated, and holds the configs of its entries.
    const isEvaluated = isEntryFiber(fiber) && !isGroup(fiber.entry!.options as ConfigEntry)
    try {
      const config = isEvaluated ? unboxInstances(evaluate()) : evaluate()
      // An update comes here too, and `fiber.config` is then still the one before it.
      if (isEvaluated && !notes.isConfigEvaluated)
        this.#noteExpressions(fiber.entry!, fiber.config, config)
      notes.isConfigEvaluated = true
      notes.config = config
      return config
    } catch (thrown) {
      notes.expression = { thrown }
      throw thrown
    }
  }

  /** Walks the config as it is written beside the config as it was evaluated. */
  #noteExpressions(entry: Entry, written: unknown, value: unknown): void {
    if (isExpression(written)) {
      const known = this.expressionValues.get(entry) ?? new Map<string, unknown>()
      this.expressionValues.set(entry, known.set(written.__jsExpr, value))
    } else if (Array.isArray(written) || isPlainMap(written)) {
      for (const [key, inner] of Object.entries(written))
        this.#noteExpressions(entry, inner, Object(value)[key])
    }
  }

  #noteState(fiber: Fiber): void {
    if (fiber.entry) this.noteChanged(fiber.entry)
    if (fiber.state === LOADING) this.#noteStart(fiber)
    const notes = this.fibers.get(fiber)!
    if (fiber.state === ACTIVE) notes.startMs = now() - notes.startedAt
    const error = fiber.state === UNLOADING && startError(fiber)
    if (error) {
      this.hideFromLog(error)
      notes.provided = providedServices(fiber)
      if (typeof notes.thrown === 'object')
        this.#originals.set(Object(error), this.originalOf(notes.thrown))
    }
    const mayHaveFailed = error || (fiber.state === ACTIVE && notes.rejectedEffects.length > 0)
    this.emit(mayHaveFailed ? 'failure' : 'state')
    if (fiber.state === PENDING && isEntryFiber(fiber)) this.emit('warning')
  }

  #noteStart(fiber: Fiber): void {
    const notes: StartNotes = {
      config: undefined,
      schema: fiber.runtime!.Config,
      startedAt: now(),
      isDuringBoot: this.isBooting,
      rejectedEffects: [],
      ignored: new Set(),
    }
    this.fibers.set(fiber, notes)
    if (isEntryFiber(fiber)) this.starts.set(fiber.entry!, notes)
    // cordis overflows its stack while it logs an error that is its own cause.
    pendingWork(fiber)!.catch(() => {
      notes.hasBrokenCordis = true
      this.emit('failure')
    })
  }

  #forgetWhenDone(fiber: Fiber): void {
    const work = pendingWork(fiber)
    if (!work) {
      this.fibers.delete(fiber)
      return this.emit('state')
    }
    // One whose start broke down inside cordis is kept, so that its effects can still be undone.
    void Promise.allSettled([work]).then(
      ([{ status }]) => status === 'fulfilled' && this.#forgetWhenDone(fiber),
    )
  }
}
