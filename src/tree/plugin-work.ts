import { types } from 'node:util'
import type { Fiber } from 'cordis'
import { watchEffects, watchStart } from './cordis/hooks.ts'
import { isOwnDisposer } from './cordis/internals.ts'

/** What has no effect in cordis 4: a plain function's result, or listening for one of these events. */
export type IgnoredAction = 'promise' | 'disposer' | 'ready' | 'dispose'

/** Hears what cordis drops of a plugin's work. */
export interface WorkObserver {
  /** Runs the plugin's start. */
  start(run: () => unknown): unknown
  /** What its start really threw. cordis replaces any value that is no Error. */
  threw(thrown: unknown): void
  ignored(action: IgnoredAction): void
  /** Work that nobody waits for has begun. `ended` never rejects. */
  detached(ended: Promise<unknown>): void
  /** A plugin that awaits its effect gets the rejection, and may handle it. */
  effectRejected(thrown: unknown, isAwaited: () => boolean): void
}

/** Only observes: the plugin gets the same arguments, and cordis the same results. */
export function watchWork(fiber: Fiber, observer: WorkObserver): void {
  watchStart(fiber, {
    around: (run) => observer.start(() => watchThrows(run, (thrown) => observer.threw(thrown))),
    constructed(result) {
      if (typeof result === 'function' && !isOwnDisposer(result)) observer.ignored('disposer')
      if (!types.isPromise(result)) return
      observer.ignored('promise')
      // `finally` leaves a rejection unhandled, as it would be without us.
      observer.detached(new Promise((resolve) => void result.finally(() => resolve(undefined))))
    },
  })
  watchEffects(fiber, {
    listened: (event) => (event === 'ready' || event === 'dispose') && observer.ignored(event),
    began(task, isAwaited) {
      observer.detached(task.catch((thrown) => observer.effectRejected(thrown, isAwaited)))
    },
  })
}

/** Tells `onThrow` what `work` throws: at once, through its promise, or in a generator's step. */
function watchThrows(work: () => unknown, onThrow: (thrown: unknown) => void): unknown {
  try {
    const result = work()
    if (types.isPromise(result)) result.catch(onThrow)
    if (types.isGeneratorObject(result)) {
      const next = result.next.bind(result)
      Object.assign(result, { next: () => watchThrows(next, onThrow) })
    }
    return result
  } catch (thrown) {
    onThrow(thrown)
    throw thrown
  }
}
