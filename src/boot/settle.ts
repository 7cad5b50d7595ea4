import { isFatal } from '../report/problem.ts'
import { type EntryRecord, readRecords } from './records.ts'
import { findFailures, type Stall } from './rules.ts'
import type { Change, Tracker } from './tracker.ts'
import { nextTurn, now, type WaitEnd, waitFor } from './wait.ts'

/** A provider may return at once and offer its service a moment later. */
const SERVICE_GRACE_MS = 2000
/** Once the boot is lost, slow entries get this long to show faults of their own. */
const AFTER_FAILURE_MS = 5000

const IDLE: Stall = { text: ', and nothing is left that could wake it', hint: 'look for a promise that never settles' }
const LOST: Stall = { text: ` within ${AFTER_FAILURE_MS} ms of another entry's failure` }

export interface Settled {
  records: EntryRecord[]
  stall?: Stall
}

export function stallOf(end: WaitEnd, timeout: number): Stall {
  return end === 'idle' ? IDLE : { text: ` within ${timeout} ms`, hint: 'if it is only slow, raise CORDIS_BOOT_TIMEOUT_MS' }
}

/** Waits until nothing more will start. Undefined when the root was disposed meanwhile. */
export async function settle(tracker: Tracker, deadline: number, timeout: number): Promise<Settled | undefined> {
  let lostAt = Infinity
  let grace = { waiting: 0, until: 0 }
  // Reading the records takes time, so it is done only when there is a reason to.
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
      const tasks = pendingTasks(tracker)
      let until = Math.min(deadline, lostAt + AFTER_FAILURE_MS)
      if (tasks.length === 0) {
        const records = readRecords(tracker.ctx)
        const waiting = records.filter(({ state }) => state === 'waiting').length
        if (waiting === 0 || findFailures(records).some(isFatal)) return { records }
        if (waiting !== grace.waiting) grace = { waiting, until: now() + SERVICE_GRACE_MS }
        until = Math.min(deadline, grace.until)
      } else if (hasNewFailure && lostAt === Infinity) {
        hasNewFailure = false
        // A child's failure does not count yet, as its parent may still handle it.
        if (readRecords(tracker.ctx).some(({ failure, optional }) => failure && !optional)) lostAt = now()
        continue
      }

      const progress = new Promise<void>((resolve) => {
        wake = (change) => change === 'state' && tasks.length > 0 ? undefined : resolve()
        if (tasks.length > 0) void Promise.allSettled(tasks).then(() => resolve())
      })
      const end = now() < until ? await waitFor(progress, until - now()) : 'timeout'
      if (end === 'done' || tracker.isDisposed) continue
      return { records: readRecords(tracker.ctx), stall: end === 'timeout' && until < deadline ? LOST : stallOf(end, timeout) }
    }
  } finally {
    tracker.listeners.delete(listen)
  }
}

/** `loader.await()` would miss child plugins, and would wait on a failed plugin's disposer. */
function pendingTasks(tracker: Tracker): Promise<void>[] {
  const imports = [...tracker.stirring!].flatMap((entry) => entry._initTask ?? [])
  const starts = [...tracker.fibers.keys()].flatMap((fiber) => fiber.uid !== null && tracker.isBusy(fiber) ? fiber.inertia! : [])
  return [...imports, ...starts]
}
