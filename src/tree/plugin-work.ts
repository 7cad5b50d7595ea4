// Notes the parts of a plugin's work that cordis drops: what its start really threw, results that
// cordis ignores, and async effects. The plugin and cordis get the same values as without us.

import { types } from 'node:util'
import type { Fiber } from 'cordis'
import { watchEffects, watchStart } from './cordis/hooks.ts'
import {
  ACTIVE,
  isCancellation,
  isDisposed,
  isEntryFiber,
  isOwnDisposer,
  LOADING,
} from './cordis/internals.ts'
import type { IgnoredAction, Tracker } from './tracker.ts'

export function watchPluginWork(tracker: Tracker): void {
  tracker.ctx.on('internal/plugin', (fiber) => {
    if (!isDisposed(fiber)) watchFiber(fiber, tracker)
  })
}

function watchFiber(fiber: Fiber, tracker: Tracker): void {
  function runStart(start: () => unknown): unknown {
    const run = (): unknown => watchThrows(start, noteThrown)
    return tracker.runningFiber ? tracker.runningFiber.run(fiber, run) : run()
  }

  function noteThrown(thrown: unknown): void {
    tracker.fibers.get(fiber)!.thrown = thrown
    if (!tracker.isDisposed && !isDisposed(fiber)) return
    tracker.hideFromLog(thrown)
    if (!isEntryFiber(fiber) || isCancellation(thrown)) return
    tracker.interruptedStarts.set(fiber, thrown)
    tracker.emit('failure')
  }

  function noteResult(result: unknown): void {
    if (typeof result === 'function' && !isOwnDisposer(result)) noteIgnored('disposer')
    if (!types.isPromise(result)) return
    noteIgnored('promise')
    // `finally` leaves a rejection unhandled, as it would be without us.
    noteBackgroundWork(new Promise<void>((resolve) => void result.finally(resolve)))
  }

  function noteListener(event: string): void {
    if (event === 'ready' || event === 'dispose') noteIgnored(event)
    if (event !== 'ready' || tracker.emitsReady !== undefined) return
    // Watching events slows them all, so it begins only now.
    tracker.emitsReady = false
    tracker.ctx.on('internal/dispatch', (_type, emitted) => {
      if (emitted === 'ready') tracker.emitsReady = true
    })
  }

  function noteIgnored(action: IgnoredAction): void {
    tracker.fibers.get(fiber)?.ignored.add(action)
    tracker.emit('warning')
  }

  function noteAsyncEffect(task: Promise<unknown>, isAwaited: () => boolean): void {
    const ended = task.catch((thrown: unknown) => {
      // cordis itself logs the error of an effect that it is undoing.
      const isRunning = (fiber.state === LOADING || fiber.state === ACTIVE) && !isDisposed(fiber)
      // A plugin that awaits its effect gets the rejection, and may handle it.
      if (!isRunning || isCancellation(thrown) || isAwaited()) return
      tracker.fibers.get(fiber)!.rejectedEffects.push({ thrown, isAwaited })
      tracker.emit('failure')
    })
    noteBackgroundWork(ended)
  }

  function noteBackgroundWork(ended: Promise<unknown>): void {
    tracker.backgroundWork.set(ended, fiber)
    void ended.then(() => tracker.backgroundWork.delete(ended))
  }

  watchStart(fiber, runStart, noteResult)
  watchEffects(fiber, noteListener, noteAsyncEffect)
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
