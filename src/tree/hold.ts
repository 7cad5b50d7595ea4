// Plugins take `loader.await()` and `inject: { loader: { await: true } }` to mean that the tree is
// up. Both ask the loader for its tasks, so a tree that is failing is given one task more.

import type { Fiber } from 'cordis'
import { isLoaderFiber, pendingImport, pendingWork, wakeLoaderWaiters } from './cordis-internals.ts'
import type { Tracker } from './tracker.ts'

export class LoaderHold {
  readonly #tracker: Tracker
  readonly #isFailing: () => boolean
  /** The answer of `isFailing`, until the tree changes. */
  #answer?: { isFailing: boolean; changed: Promise<void>; expire: () => void }

  constructor(tracker: Tracker, isFailing: () => boolean) {
    this.#tracker = tracker
    this.#isFailing = isFailing
    tracker.listeners.add((change) => {
      if (change === 'hold') return
      this.#answer?.expire()
      this.#answer = undefined
    })
  }

  /** What `loader.getTasks()` gives to `caller`. Undefined once the tree has come up. */
  tasksFor(caller: Fiber): Promise<void>[] | undefined {
    const { busyEntries, heldFibers, starts, isDisposed } = this.#tracker
    if (!busyEntries) return
    if (isDisposed) return this.#hold(caller, new Promise(() => {}))

    // The loader asks once for each entry, and its own answer would scan every entry.
    const tasks: Promise<void>[] = []
    for (const entry of busyEntries) {
      const task = pendingImport(entry) ?? (entry.fiber && pendingWork(entry.fiber))
      // A start that broke down inside cordis leaves a rejected task for good.
      if (task && !starts.get(entry)?.hasBrokenCordis) tasks.push(task)
      else busyEntries.delete(entry)
    }
    if (tasks.length > 0) return tasks

    const { isFailing, changed } = (this.#answer ??= this.#ask())
    if (isFailing) return this.#hold(caller, changed)
    heldFibers.clear()
    return []
  }

  /** The loader wakes those that inject it only as an entry mounts, and a hold may end later. */
  async wakeWaiters(): Promise<void> {
    const { ctx } = this.#tracker
    let tasks = this.tasksFor(ctx.fiber)!
    for (;;) {
      await Promise.allSettled(tasks)
      if (!this.tasksFor(ctx.fiber)?.length) wakeLoaderWaiters(ctx)
      const more = this.tasksFor(ctx.fiber)
      if (!more?.length) return
      tasks = more
    }
  }

  #ask(): { isFailing: boolean; changed: Promise<void>; expire: () => void } {
    let expire!: () => void
    const changed = new Promise<void>((resolve) => (expire = resolve))
    return { isFailing: this.#isFailing(), changed, expire }
  }

  #hold(caller: Fiber, until: Promise<void>): Promise<void>[] {
    const { heldFibers } = this.#tracker
    if (caller.runtime && !isLoaderFiber(caller) && !heldFibers.has(caller)) {
      heldFibers.add(caller)
      this.#tracker.emit('hold')
    }
    return [until]
  }
}
