import type { Deadlines } from '../system/deadlines.ts'
import { nextTurn, now, waitFor } from '../system/wait.ts'
import { isDisposed, pendingImport, pendingWork, startError } from './cordis/internals.ts'
import type { Change, Tracker } from './tracker.ts'

/** What the rules make of a tree that is still booting. */
export interface Outlook {
  /** An entry has failed, so the boot will. */
  isLost: boolean
  /** So has a child, perhaps, whose parent may still handle that. */
  hasFailure: boolean
  /** How many entries wait for a service. */
  waiting: number
  /** One of them waits for a service that a running entry has promised. */
  awaitsPromised: boolean
}

/** Why the wait ended before the tree had settled. */
export type Unsettled = 'timeout' | 'idle' | 'after-failure'

/** Waits until nothing more will start, until `deadline`, or until the root is disposed. */
export async function settle(
  tracker: Tracker,
  outlook: () => Outlook,
  deadline: number,
  deadlines: Deadlines,
): Promise<Unsettled | undefined> {
  let lostAt = Infinity
  let grace = { waiting: 0, until: 0 }
  let hasNewFailure = false
  let wake = (_change: Change): void => {}
  const listen = (change: Change): void => {
    hasNewFailure ||= change === 'failure'
    wake(change)
  }
  tracker.listeners.add(listen)

  try {
    for (;;) {
      await nextTurn()
      if (tracker.isDisposed) return
      const tasks = startsUnderWay(tracker)
      if (tasks.length > 0 && hasNewFailure && lostAt === Infinity) {
        hasNewFailure = false
        if (outlook().isLost) lostAt = now()
      }
      let until = Math.min(deadline, lostAt + deadlines.afterFailure)
      if (tasks.length === 0) {
        const { waiting, hasFailure, awaitsPromised } = outlook()
        if (waiting === 0 || hasFailure) return
        // A provider may return at once, and provide its service a moment later.
        if (waiting !== grace.waiting) grace = { waiting, until: now() + deadlines.service }
        if (!awaitsPromised) until = Math.min(deadline, grace.until)
      }

      const progress = new Promise<void>((resolve) => {
        const isMinor = (change: Change): boolean => change === 'state' || change === 'warning'
        wake = (change) => (tasks.length > 0 && isMinor(change) ? undefined : resolve())
        if (tasks.length > 0) void Promise.allSettled(tasks).then(() => resolve())
      })
      const end = now() < until ? await waitFor(progress, until - now()) : 'timeout'
      if (end === 'done' || tracker.isDisposed) continue
      return end === 'timeout' && until < deadline ? 'after-failure' : end
    }
  } finally {
    tracker.listeners.delete(listen)
  }
}

/** Every import and start that may yet end. `loader.await()` would miss child plugins. */
function startsUnderWay({ busyEntries, fibers, heldFibers }: Tracker): Promise<void>[] {
  const imports = [...busyEntries!].flatMap((entry) => pendingImport(entry) ?? [])
  const starts = [...fibers].flatMap(([fiber, { hasBrokenCordis }]) => {
    // A fiber that failed is not waited for, since its disposer may hang.
    const isOver = isDisposed(fiber) || startError(fiber) || hasBrokenCordis
    return isOver || heldFibers.has(fiber) ? [] : (pendingWork(fiber) ?? [])
  })
  return [...imports, ...starts]
}
