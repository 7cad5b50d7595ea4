import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import { type ConfigEntry, isExpression, isGroup, isPlainMap } from '../config/entry.ts'
import { unboxInstances } from '../config/instances.ts'
import type { LiveConfig } from '../report/secrets/redactor.ts'
import { now } from '../system/wait.ts'
import { isCancellation } from './cordis/errors.ts'
import { observe, onEmit, watchDisabled } from './cordis/hooks.ts'
import {
  ACTIVE,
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
import type { Imported, PluginSources } from './imports/import-plugin.ts'
import { LoggedErrors } from './logged-errors.ts'
import { type IgnoredAction, watchWork, type WorkObserver } from './plugin-work.ts'

/** What one start of a plugin did, which its fiber cannot tell afterwards. */
export interface StartNotes extends LiveConfig {
  startedAt: number
  startMs?: number
  isDuringBoot: boolean
  isResolved?: boolean
  /** A `!!js` expression of its config threw, so the plugin was never called. */
  expression?: { thrown: unknown }
  /** What the start really threw. cordis replaces any value that is no Error. */
  thrown?: unknown
  /** cordis itself threw while it handled that. */
  hasBrokenCordis?: boolean
  /** A failed fiber forgets what it provided. */
  provided?: string[]
  /** The plugin may yet await one of these, and handle its rejection. */
  rejectedEffects: { thrown: unknown; isAwaited: () => boolean }[]
  ignored: Set<IgnoredAction>
}

/** `warning` is anything that may deserve one. `hold` is a plugin that is kept waiting. */
export type Change = 'state' | 'failure' | 'warning' | 'hold' | 'disposal'

/** Values of `disabled` that the loader takes for true, and that nobody can have meant so. */
export function isMisleadingSwitch(value: unknown): boolean {
  if (typeof value === 'string')
    return /^\s*(?:0|false|no?|off|none|null|undefined)\s*$/i.test(value)
  return typeof value === 'function' || 'then' in Object(value)
}

/** Watches a root context from before the loader mounts. It notes facts and judges nothing. */
export class Tracker {
  /** Fibers that have begun to start, in that order, until they have been disposed to the end. */
  readonly fibers = new Map<Fiber, StartNotes>()
  /** The latest start of each entry's own plugin. */
  readonly starts = new WeakMap<Entry, StartNotes>()
  readonly imports = new WeakMap<Entry, Imported>()
  /** The module that each entry's specifier resolved to, from before it has loaded. */
  readonly urls = new WeakMap<Entry, string>()
  /** What the `!!js` for `disabled` last gave, by the entry's options. An edit replaces those. */
  readonly disabledResults = new WeakMap<object, { value: unknown } | { thrown: unknown }>()
  /** What each `!!js` of an entry's config gave as it started, by its code. */
  readonly expressionValues = new WeakMap<Entry, Map<string, unknown>>()
  /** Async effects and other work that the boot does not wait for, until it has ended. */
  readonly detachedWork = new Map<Promise<unknown>, Fiber>()
  /** The plugins that wait for the loader, and are not told that the tree is up. */
  readonly heldFibers = new Set<Fiber>()
  /** Follows a plugin's callbacks. Before Node 24 that makes every `await` five times slower. */
  readonly runningFiber =
    parseInt(process.versions.node) >= 24
      ? new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)<Fiber>()
      : undefined
  /** The app emits cordis 3's `ready` by itself. Undefined until a plugin listens for it. */
  emitsReady?: boolean
  readonly listeners = new Set<(change: Change) => void>()
  /** Entries that may have work under way. Kept until the tree is up. */
  busyEntries: Set<Entry> | undefined = new Set()
  /** The root has begun to be disposed, by us or by a plugin. */
  isDisposed = false
  readonly disposal = new Promise<void>((resolve) =>
    this.listeners.add((change) => change === 'disposal' && resolve()),
  )
  /** Where its plugins come from. Set as the loader mounts. */
  sources!: Pick<PluginSources, 'builtins' | 'installs'>
  /** The services that an entry which has not started may provide, by its options. */
  readonly offers = new WeakMap<object, string[]>()
  readonly createdAt = now()
  readonly ctx: Context
  readonly logged: LoggedErrors
  #hasNotedTrouble = false
  #configsAtDisposal: LiveConfig[] = []
  /** What was really thrown, by the Error that cordis made of it. */
  readonly #originals = new WeakMap<object, unknown>()
  readonly #entriesByToken = new WeakMap<object, Entry>()

  constructor(ctx: Context) {
    this.ctx = ctx
    this.logged = new LoggedErrors(
      ctx,
      (fiber) => this.isDisposed || isDisposed(fiber),
      () => this.emit('failure'),
    )
    observe(ctx, {
      stateChanged: (fiber) => this.#noteState(fiber),
      rootDisposed: () => {
        this.#configsAtDisposal = this.configs()
        this.isDisposed = true
        this.emit('disposal')
      },
      fiberCreated: (fiber) => {
        watchWork(fiber, this.#workObserver(fiber))
        this.emit('state')
      },
      fiberDisposed: (fiber) => queueMicrotask(() => this.#forgetWhenDone(fiber)),
      entryCreated: (entry) => this.#noteEntry(entry),
      resolveConfig: (fiber, evaluate) => this.#noteConfig(fiber, evaluate),
    })
  }

  /** The one quick check: nothing was noted, and every enabled entry and every child is active. */
  isHealthy(): boolean {
    if (this.#hasNotedTrouble) return false
    // An include has a child of ours, which waits for plugin-hmr.
    const isOurs = (fiber: Fiber): boolean =>
      isLoaderFiber(fiber.parent.fiber) && !isEntryFiber(fiber)
    return (
      liveFibers(this.ctx).every((fiber) => fiber.state === ACTIVE || isOurs(fiber)) &&
      this.entries().every(
        (entry) => !pendingImport(entry) && (entry.fiber || !this.imports.has(entry)),
      )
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

  originalOf(error: unknown): unknown {
    return this.#originals.get(error as object) ?? error
  }

  emit(change: Change): void {
    this.#hasNotedTrouble ||= change === 'failure' || change === 'warning'
    for (const listener of this.listeners) listener(change)
  }

  #workObserver(fiber: Fiber): WorkObserver {
    const notes = (): StartNotes | undefined => this.fibers.get(fiber)
    return {
      start: (run) => (this.runningFiber ? this.runningFiber.run(fiber, run) : run()),
      threw: (thrown) => (notes()!.thrown = thrown),
      ignored: (action) => {
        notes()?.ignored.add(action)
        this.emit('warning')
        if (action !== 'ready' || this.emitsReady !== undefined) return
        this.emitsReady = false
        onEmit(this.ctx, (event) => (this.emitsReady ||= event === 'ready'))
      },
      detached: (ended) => {
        this.detachedWork.set(ended, fiber)
        void ended.then(() => this.detachedWork.delete(ended))
      },
      effectRejected: (thrown, isAwaited) => {
        // cordis itself logs the error of an effect that it is undoing.
        const isRunning = fiber.state === LOADING || fiber.state === ACTIVE
        if (!isRunning || isDisposed(fiber) || isCancellation(thrown) || isAwaited()) return
        notes()!.rejectedEffects.push({ thrown, isAwaited })
        this.emit('failure')
      },
    }
  }

  #noteEntry(entry: Entry): void {
    this.#entriesByToken.set(importToken(entry), entry)
    this.busyEntries?.add(entry)
    watchDisabled(entry, (options, result) => {
      this.disabledResults.set(options, result)
      if ('thrown' in result) this.logged.markExplained(result.thrown)
      if ('thrown' in result || isMisleadingSwitch(result.value)) this.emit('failure')
    })
  }

  #noteConfig(fiber: Fiber, evaluate: () => unknown): unknown {
    const notes = this.fibers.get(fiber)!
    // A group's config is not evaluated, and holds the configs of its entries.
    const isOwn = isEntryFiber(fiber) && !isGroup(fiber.entry!.options as ConfigEntry)
    try {
      const config = isOwn ? unboxInstances(evaluate()) : evaluate()
      // An update comes here too, and `fiber.config` is then still the one before it.
      if (isOwn && !notes.isResolved) this.#noteExpressions(fiber.entry!, fiber.config, config)
      notes.isResolved = true
      return (notes.config = config)
    } catch (thrown) {
      notes.expression = { thrown }
      throw thrown
    }
  }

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
    if (fiber.entry) this.busyEntries?.add(fiber.entry)
    if (fiber.state === LOADING) this.#noteStart(fiber)
    const notes = this.fibers.get(fiber)!
    if (fiber.state === ACTIVE) notes.startMs = now() - notes.startedAt
    const error = fiber.state === UNLOADING && startError(fiber)
    if (error) {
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
      isDuringBoot: this.busyEntries !== undefined,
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
