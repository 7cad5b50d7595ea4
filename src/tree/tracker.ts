import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import { type ConfigEntry, type Expression, isGroup } from '../config/entry.ts'
import { unboxInstances } from '../config/instances.ts'
import { expressionFailure, startFailure } from '../diagnose/failures.ts'
import type { Failure, Oddity } from '../diagnose/record.ts'
import { attempt } from '../report/cause.ts'
import { redactorOf } from '../report/redactor.ts'
import { now } from '../system/wait.ts'
import { isCancellation } from './cordis-errors.ts'
import {
  ACTIVE,
  importToken,
  isDisposed,
  isEntryFiber,
  LOADING,
  observe,
  onEmit,
  PENDING,
  pendingImport,
  pendingWork,
  providedServices,
  startError,
  UNLOADING,
} from './cordis-internals.ts'
import type { Imported } from './import-plugin.ts'
import { LoggedErrors } from './logged-errors.ts'
import { watchWork, type WorkObserver } from './plugin-work.ts'
import { StackPause } from './stack-pause.ts'

/** What a fiber cannot tell afterwards. */
export interface FiberNotes {
  startedAt: number
  startMs?: number
  /** Its config, with `!!js` evaluated. */
  config?: unknown
  failure?: Failure
  /** A failed fiber forgets what it provided. */
  provided?: string[]
  /** What its start really threw. */
  thrown?: unknown
  /** What an async effect of this start threw, if one failed. */
  failedEffect?: { thrown: unknown }
  oddities: Set<Oddity>
}

/** `doubt` is anything that may deserve a warning. */
export type Change = 'state' | 'failure' | 'doubt' | 'disposal'

/** Watches a root context from before the loader mounts. It notes facts and judges nothing. */
export class Tracker {
  /** Fibers that have begun to start, in that order, until they have been disposed to the end. */
  readonly fibers = new Map<Fiber, FiberNotes>()
  readonly imports = new WeakMap<Entry, Imported>()
  /** The module that each entry's specifier resolved to, from before it has loaded. */
  readonly urls = new WeakMap<Entry, string>()
  /** Entries whose plugin has changed its own config. */
  readonly updatedEntries = new WeakSet<Entry>()
  /** Async effects and other work that the boot does not wait for, until it has ended. */
  readonly detachedWork = new Map<Promise<unknown>, Fiber>()
  /** Follows a plugin's callbacks. Before Node 24 that makes every `await` five times slower. */
  readonly runningFiber =
    parseInt(process.versions.node) >= 24
      ? new (process.getBuiltinModule('node:async_hooks').AsyncLocalStorage)<Fiber>()
      : undefined
  /** The events of cordis 3 that the app emits by itself. Kept once a plugin listens for one. */
  emitted?: Set<Oddity>
  readonly listeners = new Set<(change: Change) => void>()
  /** Entries that may have work under way. Kept during the boot only. */
  busyEntries: Set<Entry> | undefined = new Set()
  /** The root has begun to be disposed, by us or by a plugin. */
  isDisposed = false
  readonly disposal = new Promise<void>((resolve) =>
    this.listeners.add((change) => change === 'disposal' && resolve()),
  )
  readonly stacks = new StackPause()
  readonly ctx: Context
  readonly logged: LoggedErrors
  /** What was really thrown, by the Error that cordis made of it. */
  readonly #originals = new WeakMap<object, unknown>()
  readonly #entriesByToken = new WeakMap<object, Entry>()
  readonly #expressionValues = new WeakMap<Expression, unknown>()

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
        this.isDisposed = true
        this.emit('disposal')
      },
      fiberCreated: (fiber) => watchWork(fiber, this.#workObserver(fiber)),
      configCommitted: (fiber) => {
        if (!isEntryFiber(fiber)) return
        this.updatedEntries.add(fiber.entry!)
        this.emit('doubt')
      },
      fiberDisposed: (fiber) => queueMicrotask(() => this.#forgetWhenDone(fiber)),
      entryCreated: (entry) => {
        this.#entriesByToken.set(importToken(entry), entry)
        this.busyEntries?.add(entry)
      },
      resolveConfig: (fiber, evaluate) => this.#noteConfig(fiber, evaluate),
    })
  }

  /** The entry that the loader is importing for. plugin-hmr imports for none. */
  entryFor(token: object | undefined): Entry | undefined {
    return token && this.#entriesByToken.get(token)
  }

  /** What `loader.getTasks()` gives, from the busy entries only. Undefined after the boot. */
  entryTasks(): Promise<void>[] | undefined {
    if (!this.busyEntries) return
    const tasks: Promise<void>[] = []
    for (const entry of this.busyEntries) {
      const task = pendingImport(entry) ?? (entry.fiber && pendingWork(entry.fiber))
      if (task) tasks.push(task)
      else this.busyEntries.delete(entry)
    }
    return tasks
  }

  /** Every import and start that is under way. `loader.await()` would miss child plugins. */
  bootTasks(): Promise<void>[] {
    const imports = [...this.busyEntries!].flatMap((entry) => pendingImport(entry) ?? [])
    // A fiber that failed is not waited for, since its disposer may hang.
    const starts = [...this.fibers].flatMap(([fiber, { failure }]) =>
      isDisposed(fiber) || startError(fiber) || failure ? [] : (pendingWork(fiber) ?? []),
    )
    return [...imports, ...starts]
  }

  /** What an expression gave during the boot. A served request must run no project code. */
  expressionValue(entry: Entry, expression: Expression): unknown {
    if (this.busyEntries && !this.#expressionValues.has(expression)) {
      this.#expressionValues.set(
        expression,
        attempt(() => entry.evaluate(expression.__jsExpr)),
      )
    }
    return this.#expressionValues.get(expression)
  }

  originalOf(error: unknown): unknown {
    return this.#originals.get(error as object) ?? error
  }

  emit(change: Change): void {
    for (const listener of this.listeners) listener(change)
  }

  #workObserver(fiber: Fiber): WorkObserver {
    const notes = (): FiberNotes | undefined => this.fibers.get(fiber)
    const noteOddity = (oddity: Oddity): void => {
      notes()?.oddities.add(oddity)
      this.emit('doubt')
    }
    return {
      start: (run) => (this.runningFiber ? this.runningFiber.run(fiber, run) : run()),
      threw: (thrown) => (notes()!.thrown = thrown),
      returned: (kind) => noteOddity(kind),
      listened: (event) => {
        if (event !== 'ready' && event !== 'dispose') return
        noteOddity(event)
        if (this.emitted) return
        const emitted = (this.emitted = new Set())
        onEmit(this.ctx, (name) => name === 'ready' && emitted.add(name))
      },
      detached: (ended) => {
        this.detachedWork.set(ended, fiber)
        void ended.then(() => this.detachedWork.delete(ended))
      },
      effectFailed: (thrown) => {
        // cordis itself logs the error of an effect that it is undoing.
        const isRunning = fiber.state === LOADING || fiber.state === ACTIVE
        if (!isRunning || isDisposed(fiber) || isCancellation(thrown)) return
        notes()!.failedEffect ??= { thrown }
        this.emit('failure')
      },
    }
  }

  #noteConfig(fiber: Fiber, evaluate: () => unknown): unknown {
    this.stacks.resume()
    const notes = this.fibers.get(fiber)!
    try {
      // A group's config is not copied, and holds the configs of its entries.
      const isOwn = isEntryFiber(fiber) && !isGroup(fiber.entry!.options as ConfigEntry)
      notes.config = isOwn ? unboxInstances(evaluate()) : evaluate()
      redactorOf(this.ctx).addConfig(notes.config)
      return notes.config
    } catch (error) {
      notes.failure = expressionFailure('config', error)
      throw error
    }
  }

  #noteState(fiber: Fiber): void {
    if (fiber.entry) this.busyEntries?.add(fiber.entry)
    if (fiber.state === LOADING) this.#noteStart(fiber)
    const notes = this.fibers.get(fiber)!
    if (fiber.state === ACTIVE) notes.startMs = now() - notes.startedAt
    const hasFailed = fiber.state === UNLOADING && startError(fiber)
    if (hasFailed) {
      notes.provided = providedServices(fiber)
      if (typeof notes.thrown === 'object')
        this.#originals.set(Object(hasFailed), this.originalOf(notes.thrown))
    }
    this.emit(hasFailed ? 'failure' : 'state')
    if (fiber.state === PENDING && isEntryFiber(fiber)) this.emit('doubt')
  }

  #noteStart(fiber: Fiber): void {
    const notes: FiberNotes = { startedAt: now(), oddities: new Set() }
    this.fibers.set(fiber, notes)
    // cordis overflows its stack while it logs an error that is its own cause.
    pendingWork(fiber)!.catch(() => {
      notes.failure = startFailure(notes.thrown, notes.config)
      this.emit('failure')
    })
  }

  #forgetWhenDone(fiber: Fiber): void {
    const work = pendingWork(fiber)
    // One whose start broke down inside cordis is kept, so that its effects can still be undone.
    if (!work) return void this.fibers.delete(fiber)
    void Promise.allSettled([work]).then(
      ([{ status }]) => status === 'fulfilled' && this.#forgetWhenDone(fiber),
    )
  }
}
