// Plugins take `loader.await()` and `inject: { loader: { await: true } }` to mean that the tree is
// up. Both ask the loader for its tasks, so a tree that is failing, or whose child plugins may yet
// fail, is given one task more.

import type { Entry } from '@cordisjs/plugin-loader'
import type { Fiber } from 'cordis'
import {
  isLoaderFiber,
  LOADING,
  pendingImport,
  pendingWork,
  wakeLoaderWaiters,
} from './cordis/internals.ts'
import type { Tracker } from './tracker.ts'

interface Answer {
  isHeld: boolean
  changed: Promise<void>
  expire: () => void
}

export class LoaderHold {
  readonly #tracker: Tracker
  readonly #isFailing: () => boolean
  /** The entries whose plugins have asked. `undefined` stands for the root context. */
  readonly #askers = new Set<Entry | undefined>()
  /** It stands until the tree changes. */
  #answer?: Answer

  constructor(tracker: Tracker, isFailing: () => boolean) {
    this.#tracker = tracker
    this.#isFailing = isFailing
    tracker.listeners.add((change) => change === 'hold' || this.#expire())
  }

  /** What `loader.getTasks()` gives to `caller`. Undefined once the tree has come up. */
  tasksFor(caller?: Fiber): Promise<void>[] | undefined {
    const { busyEntries, heldFibers, starts, isDisposed } = this.#tracker
    if (!busyEntries) return
    if (isDisposed) return this.#hold(caller, new Promise(() => {}))
    const isPlugin = caller !== undefined && !isLoaderFiber(caller)
    if (isPlugin && !this.#askers.has(caller.entry)) {
      this.#askers.add(caller.entry)
      this.#expire()
    }

    const tasks: Promise<void>[] = []
    for (const entry of busyEntries) {
      const task = pendingImport(entry) ?? (entry.fiber && pendingWork(entry.fiber))
      // A start that broke down inside cordis leaves a rejected task for good.
      if (task && !starts.get(entry)?.hasBrokenCordis) tasks.push(task)
      else busyEntries.delete(entry)
      // The loader asks once for each entry, and only whether there is any.
      if (!isPlugin && tasks.length > 0) break
    }
    if (tasks.length > 0) return tasks

    const { isHeld, changed } = (this.#answer ??= this.#ask())
    if (isHeld) return this.#hold(caller, changed)
    heldFibers.clear()
    return []
  }

  /** The loader wakes those that inject it only as an entry mounts, and a hold may end later. */
  async wakeWaiters(): Promise<void> {
    let tasks = this.tasksFor()!
    for (;;) {
      await Promise.allSettled(tasks)
      if (!this.tasksFor()?.length) wakeLoaderWaiters(this.#tracker.ctx)
      const more = this.tasksFor()
      if (!more?.length) return
      tasks = more
    }
  }

  #ask(): Answer {
    let expire!: () => void
    const changed = new Promise<void>((resolve) => (expire = resolve))
    return { isHeld: this.#hasStartingChild() || this.#isFailing(), changed, expire }
  }

  #expire(): void {
    this.#answer?.expire()
    this.#answer = undefined
  }

  /** A child that asks would wait for itself, and it may ask through its parent or the root. */
  #hasStartingChild(): boolean {
    const mayAsk = ({ entry }: Fiber): boolean =>
      this.#askers.has(entry) || this.#askers.has(undefined)
    return [...this.#tracker.fibers.keys()].some(
      (fiber) => fiber.state === LOADING && fiber.entry && !mayAsk(fiber),
    )
  }

  #hold(caller: Fiber | undefined, until: Promise<void>): Promise<void>[] {
    const { heldFibers } = this.#tracker
    if (caller?.runtime && !isLoaderFiber(caller) && !heldFibers.has(caller)) {
      heldFibers.add(caller)
      this.#tracker.emit('hold')
    }
    return [until]
  }
}
