// Keeps `loader.await()` waiting while the tree is failing, and briefly for a child that may yet fail.
//
// Plugins take `loader.await()` and `inject: { loader: { await: true } }` to mean that the tree is
// up. Both wait until `loader.getTasks()` is empty, so a closed gate adds one task to that list.

import type { Entry } from '@cordisjs/plugin-loader'
import type { Fiber } from 'cordis'
import { now } from '../system/wait.ts'
import {
  isLoaderFiber,
  LOADING,
  pendingImport,
  pendingWork,
  wakeLoaderWaiters,
} from './cordis/internals.ts'
import type { Tracker } from './tracker.ts'

export class LoaderGate {
  readonly #tracker: Tracker
  readonly #isFailing: () => boolean
  /** The entries whose plugins have waited for the loader. `undefined` stands for the root. */
  readonly #callers = new Set<Entry | undefined>()
  readonly #childMs: number
  /** When the wait for the children that are starting ends. */
  #childDeadline?: number
  /** One task if the gate is closed. It is kept until the tree changes, since `isFailing` is slow. */
  #gateTasks?: Promise<void>[]
  #endGateTask?: () => void
  #childTimer?: NodeJS.Timeout

  constructor(tracker: Tracker, isFailing: () => boolean, childMs: number) {
    this.#childMs = childMs
    this.#tracker = tracker
    this.#isFailing = isFailing
    tracker.listeners.add((change) => {
      if (change !== 'awaits-loader') this.#expireDecision()
    })
  }

  /** What `loader.getTasks()` returns to `caller` during the boot. */
  tasksFor(caller?: Fiber): Promise<void>[] {
    if (this.#tracker.isDisposed) return this.#block(caller, [new Promise(() => {})])
    const isPlugin = caller !== undefined && !isLoaderFiber(caller)
    if (isPlugin && !this.#callers.has(caller.entry)) {
      this.#callers.add(caller.entry)
      this.#expireDecision()
    }

    // The loader itself calls once for each entry, and needs to know only whether there is a task.
    const tasks = this.#entryTasks(isPlugin ? Infinity : 1)
    if (tasks.length > 0) return tasks

    this.#gateTasks ??= this.#decide()
    if (this.#gateTasks.length > 0) return this.#block(caller, [...this.#gateTasks])
    this.#tracker.loaderWaiters.clear()
    return []
  }

  /** The loader wakes those that inject it only as an entry mounts, and the gate may open later. */
  async wakeWaitersWhenOpen(): Promise<void> {
    do {
      await Promise.allSettled(this.tasksFor())
      const isOpen = !this.#tracker.isBooting || this.tasksFor().length === 0
      // The plugins that wake have starts of their own, which may close the gate again.
      if (isOpen) wakeLoaderWaiters(this.#tracker.ctx)
    } while (this.#tracker.isBooting && this.tasksFor().length > 0)
  }

  /** Up to `limit` of the entries' imports and starts that are under way. */
  #entryTasks(limit: number): Promise<void>[] {
    const { changedEntries, starts } = this.#tracker
    const tasks: Promise<void>[] = []
    for (const entry of changedEntries) {
      const task = pendingImport(entry) ?? (entry.fiber && pendingWork(entry.fiber))
      // A start that broke down inside cordis leaves a rejected task for good.
      if (task && !starts.get(entry)?.hasBrokenCordis) tasks.push(task)
      else changedEntries.delete(entry)
      if (tasks.length >= limit) break
    }
    return tasks
  }

  #decide(): Promise<void>[] {
    // A child may itself be waiting for the loader, through a service or an event.
    this.#childDeadline = this.#hasStartingChild()
      ? (this.#childDeadline ?? now() + this.#childMs)
      : undefined
    const remainingMs = (this.#childDeadline ?? 0) - now()
    if (remainingMs > 0) this.#childTimer = setTimeout(() => this.#expireDecision(), remainingMs)
    else if (!this.#isFailing()) return []
    return [new Promise((resolve) => (this.#endGateTask = resolve))]
  }

  #expireDecision(): void {
    clearTimeout(this.#childTimer)
    this.#endGateTask?.()
    this.#gateTasks = undefined
  }

  /** Skips a child that may be the caller, through its parent or the root: it would await itself. */
  #hasStartingChild(): boolean {
    if (this.#callers.has(undefined)) return false
    return [...this.#tracker.fibers.keys()].some(
      ({ state, entry }) => state === LOADING && entry && !this.#callers.has(entry),
    )
  }

  #block(caller: Fiber | undefined, tasks: Promise<void>[]): Promise<void>[] {
    const { loaderWaiters } = this.#tracker
    if (caller?.runtime && !isLoaderFiber(caller) && !loaderWaiters.has(caller)) {
      loaderWaiters.add(caller)
      this.#tracker.emit('awaits-loader')
    }
    return tasks
  }
}
