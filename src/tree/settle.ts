import { findFailures, isBootLost } from '../diagnose/index.ts'
import type { EntryRecord } from '../diagnose/record.ts'
import { readRecords } from '../diagnose/records.ts'
import { awaitsDeclaredService, isWaiting } from '../diagnose/services.ts'
import { isFatal } from '../report/problem.ts'
import type { Deadlines } from '../system/deadlines.ts'
import { nextTurn, now, type Stall, stallOf, waitFor } from '../system/wait.ts'
import type { Change, Tracker } from './tracker.ts'

export interface Settled {
  records: EntryRecord[]
  stall?: Stall
}

export interface SettleOptions {
  /** When the boot's time is up, on the clock of `now`. */
  deadline: number
  /** How long the boot had in all. */
  timeout: number
  deadlines: Deadlines
}

/** Waits until nothing more will start. Undefined when the root was disposed meanwhile. */
export async function settle(
  tracker: Tracker,
  { deadline, timeout, deadlines }: SettleOptions,
): Promise<Settled | undefined> {
  let lostAt = Infinity
  let grace = { waiting: 0, until: 0 }
  // Reading the records takes time, so it is done only when there is a reason to.
  const records = (): EntryRecord[] => readRecords(tracker.ctx, tracker)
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
      const tasks = tracker.bootTasks()
      let until = Math.min(deadline, lostAt + deadlines.afterFailure)
      if (tasks.length === 0) {
        const entries = records()
        const waiting = entries.filter(isWaiting).length
        if (waiting === 0 || findFailures(entries).some(isFatal)) return { records: entries }
        if (waiting !== grace.waiting) grace = { waiting, until: now() + deadlines.service }
        if (!awaitsDeclaredService(entries)) until = Math.min(deadline, grace.until)
      } else if (hasNewFailure && lostAt === Infinity) {
        hasNewFailure = false
        if (isBootLost(records())) lostAt = now()
        continue
      }

      const progress = new Promise<void>((resolve) => {
        wake = (change) =>
          tasks.length > 0 && (change === 'state' || change === 'doubt') ? undefined : resolve()
        if (tasks.length > 0) void Promise.allSettled(tasks).then(() => resolve())
      })
      const end = now() < until ? await waitFor(progress, until - now()) : 'timeout'
      if (end === 'done' || tracker.isDisposed) continue
      const afterFailure = {
        text: ` within ${deadlines.afterFailure} ms of another entry's failure`,
      }
      return {
        records: records(),
        stall: end === 'timeout' && until < deadline ? afterFailure : stallOf(end, timeout),
      }
    }
  } finally {
    tracker.listeners.delete(listen)
  }
}
