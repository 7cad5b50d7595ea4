// Waits until a booting tree has started all that it is going to start.

import { nextTurn, now, type Stall, stallOf, waitFor } from '../system/wait.ts'
import { isDisposed, pendingImport, pendingWork, startError } from './cordis/internals.ts'
import type { BootParts } from './mount.ts'
import type { Change, Tracker } from './tracker.ts'

/** What the rules say of a tree that is still booting. It decides how long the wait goes on. */
export interface BootStatus {
  /** A required entry has failed, so the boot will. */
  hasFailedEntry: boolean
  /** A required entry's child has failed. A parent that is still starting may yet handle that. */
  hasFailedChild: boolean
  /** How many entries wait for a service. */
  waitingCount: number
  /** One of them waits for a service that a running plugin names in `provide`. */
  awaitsDeclaredService: boolean
}

/**
 * Resolves once the tree has settled or is disposed. If the wait has to be given up first, at the
 * latest `timeout` ms after `beganAt`, it resolves to the reason. A healthy tree has no status.
 */
export async function settle(
  { tracker, timeout, deadlines }: BootParts,
  readStatus: () => BootStatus | undefined,
  beganAt: number,
): Promise<Stall | undefined> {
  const deadline = beganAt + timeout
  let failedAt = Infinity
  let lastWaiting = { count: 0, since: 0 }
  let hasNewFailure = false
  let wake: ((change: Change) => void) | undefined
  const listen = (change: Change): void => {
    if (change === 'failure') hasNewFailure = true
    wake?.(change)
  }

  /** Slow starts get until the deadline, but only a short time once an entry has failed. */
  function limitForStarts(): number {
    if (hasNewFailure && failedAt === Infinity && readStatus()?.hasFailedEntry) failedAt = now()
    hasNewFailure = false
    return failedAt + deadlines.afterFailure
  }

  /** A provider may return at once, and provide its service a moment later. */
  function limitForServices(): number | undefined {
    const status = readStatus()
    if (!status?.waitingCount || status.hasFailedEntry || status.hasFailedChild) return
    const { waitingCount, awaitsDeclaredService } = status
    if (waitingCount !== lastWaiting.count) lastWaiting = { count: waitingCount, since: now() }
    return awaitsDeclaredService ? deadline : lastWaiting.since + deadlines.service
  }

  /** Resolves when the tree is worth another look. While starts run, few changes make it so. */
  function nextProgress(starts: Promise<void>[]): Promise<void> {
    return new Promise((resolve) => {
      wake = (change) => {
        const isMinor = change === 'state' || change === 'warning'
        if (starts.length === 0 || !isMinor) resolve()
      }
      if (starts.length > 0) void Promise.allSettled(starts).then(() => resolve())
    })
  }

  tracker.listeners.add(listen)
  try {
    for (;;) {
      await nextTurn()
      if (tracker.isDisposed) return
      const starts = startsUnderWay(tracker)
      const limit = starts.length > 0 ? limitForStarts() : limitForServices()
      if (limit === undefined) return

      const remainingMs = Math.min(limit, deadline) - now()
      const end = remainingMs > 0 ? await waitFor(nextProgress(starts), remainingMs) : 'timeout'
      if (end === 'done' || tracker.isDisposed) continue
      if (end === 'idle' || limit >= deadline) return stallOf(end, timeout)
      return { text: ` within ${deadlines.afterFailure} ms of another entry's failure` }
    }
  } finally {
    tracker.listeners.delete(listen)
  }
}

/** Every import and start that may yet end. `loader.await()` would miss child plugins. */
function startsUnderWay(tracker: Tracker): Promise<void>[] {
  const { isBooting, changedEntries, fibers, loaderWaiters } = tracker
  const entries = isBooting ? [...changedEntries] : tracker.entries()
  const imports = entries.flatMap((entry) => pendingImport(entry) ?? [])
  const starts = [...fibers].flatMap(([fiber, { hasBrokenCordis }]) => {
    // A fiber that failed is not waited for, since its disposer may hang.
    const isOver = isDisposed(fiber) || startError(fiber) || hasBrokenCordis
    if (isOver || loaderWaiters.has(fiber)) return []
    return pendingWork(fiber) ?? []
  })
  return [...imports, ...starts]
}
