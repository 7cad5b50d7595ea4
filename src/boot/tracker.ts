import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import type { Expression } from '../config/values.ts'
import { rememberSecretsIn } from '../report/secrets.ts'
import { expressionFailure, type Failure, unloggableFailure } from './failure.ts'
import { ACTIVE, LOADING, startError, UNLOADING } from './fibers.ts'
import type { Imported } from './import-plugin.ts'
import { LoggedErrors } from './logged-errors.ts'
import { resumeStacks } from './stacks.ts'
import { now } from './wait.ts'

/** What a fiber cannot tell afterwards. */
export interface FiberNotes {
  startedAt: number
  startMs?: number
  /** Its config, with `!!js` evaluated. */
  config?: unknown
  failure?: Failure
  /** A failed fiber forgets what it provided. */
  provided?: string[]
}

export type Change = 'state' | 'failure' | 'disposal' | 'exit'

const trackers = new WeakMap<Context, Tracker>()

export function trackerOf(ctx: Context): Tracker | undefined {
  return trackers.get(ctx.root)
}

/** Watches a root context from before the loader mounts. It notes facts and judges nothing. */
export class Tracker {
  /** Fibers that have begun to start, in that order, until they have been disposed to the end. */
  readonly fibers = new Map<Fiber, FiberNotes>()
  readonly imports = new WeakMap<Entry, Imported>()
  readonly listeners = new Set<(change: Change) => void>()
  /** Entries that may have work under way. Kept during the boot only. */
  stirring: Set<Entry> | undefined = new Set()
  /** The root has begun to be disposed, by us or by a plugin. */
  isDisposed = false
  readonly disposal = new Promise<void>((resolve) => this.listeners.add((change) => change === 'disposal' && resolve()))
  readonly ctx: Context
  readonly logged: LoggedErrors
  private readonly answers = new WeakMap<Expression, unknown>()

  constructor(ctx: Context) {
    this.ctx = ctx
    trackers.set(ctx, this)
    this.logged = new LoggedErrors(ctx, (fiber) => this.isDisposed || fiber.uid === null, () => this.tell('failure'))
    ctx.on('internal/status', (fiber) => this.noteState(fiber))
    ctx.on('loader/entry-init', (entry) => void this.stirring?.add(entry))
    ctx.on('internal/plugin', (fiber) => {
      if (fiber.uid === null) queueMicrotask(() => this.forgetWhenDone(fiber))
    })
    // Registered before the loader's hook, so `next` evaluates the expressions, and cordis's schema check comes after.
    ctx.on('internal/config', (fiber, next) => {
      resumeStacks()
      const notes = this.fibers.get(fiber)!
      try {
        notes.config = next()
        rememberSecretsIn(notes.config)
        return notes.config
      } catch (error) {
        notes.failure = expressionFailure('config', error)
        throw error
      }
    })
  }

  /** What `loader.getTasks()` gives, in time that grows with the busy entries and not with all. Undefined after the boot. */
  entryTasks(): Promise<void>[] | undefined {
    if (!this.stirring) return
    const tasks: Promise<void>[] = []
    for (const entry of this.stirring) {
      const task = entry._initTask ?? entry.fiber?.inertia
      if (task) tasks.push(task)
      else this.stirring.delete(entry)
    }
    return tasks
  }

  /** What an entry's expression gave during the boot. Later it is not run, since a served request runs no project code. */
  answerOf(entry: Entry, expression: Expression): unknown {
    if (this.stirring && !this.answers.has(expression)) this.answers.set(expression, entry.evaluate(expression.__jsExpr))
    return this.answers.get(expression)
  }

  tell(change: Change): void {
    for (const listener of this.listeners) listener(change)
  }

  /** Its start or its clean-up is under way. A fiber that failed is not waited for, as its disposer may hang. */
  isBusy(fiber: Fiber): boolean {
    return fiber.inertia !== undefined && !startError(fiber) && !this.fibers.get(fiber)?.failure
  }

  private noteState(fiber: Fiber): void {
    if (!fiber.runtime) {
      this.isDisposed = true
      return this.tell('disposal')
    }
    if (fiber.entry) this.stirring?.add(fiber.entry)
    if (fiber.state === LOADING) this.noteStart(fiber)
    const notes = this.fibers.get(fiber)!
    if (fiber.state === ACTIVE) notes.startMs = now() - notes.startedAt
    const hasFailed = fiber.state === UNLOADING && startError(fiber)
    if (hasFailed) notes.provided = Array.from(fiber.provisions, (service) => service.name)
    this.tell(hasFailed ? 'failure' : 'state')
  }

  private noteStart(fiber: Fiber): void {
    const notes: FiberNotes = { startedAt: now() }
    this.fibers.set(fiber, notes)
    fiber.inertia!.catch((error: unknown) => {
      notes.failure = unloggableFailure(error)
      this.tell('failure')
    })
  }

  private forgetWhenDone(fiber: Fiber): void {
    // One whose start broke down inside cordis is kept, so that its effects can still be undone.
    if (!fiber.inertia) this.fibers.delete(fiber)
    else void Promise.allSettled([fiber.inertia]).then(([{ status }]) => status === 'fulfilled' && this.forgetWhenDone(fiber))
  }
}
