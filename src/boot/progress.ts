import { bootStatusOf, waitingFor } from '../diagnose/verdicts.ts'
import { listSome } from '../report/line.ts'
import { problem } from '../report/problem.ts'
import type { Reporter } from '../report/reporter.ts'
import { now } from '../system/wait.ts'
import type { BootHandle } from './handle.ts'

/** Says what a slow boot waits for, each time after twice as long. Returns a stop function. */
export function showProgress(handle: BootHandle, reporter: Reporter, firstMs: number): () => void {
  const began = now()
  let timer = setTimeout(report, firstMs, firstMs).unref()
  function report(ms: number): void {
    timer = setTimeout(report, 2 * ms, 2 * ms).unref()
    const records = handle.records()
    // A boot with a failed entry ends within a few seconds, and reports that.
    if (handle.phase !== 'starting' || bootStatusOf(records).hasFailedEntry) return
    handle.flushLogs()
    const isMounted = records.some(({ options }) => options)
    const what = isMounted ? listSome(waitingFor(records)) : 'prepare() has not ended'
    if (!what) return
    const message = `still starting after ${Math.round((now() - began) / 1000)} s: ${what}`
    reporter.problems([problem('boot-slow', { message })])
  }
  return () => clearTimeout(timer)
}
