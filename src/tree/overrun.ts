import type { Context } from 'cordis'
import { LONGEST_TIMER_MS, now } from '../system/wait.ts'
import { onStateChange } from './cordis/hooks.ts'

/** Fewer late changes than this follow one slow plugin, and the usual deadline deals with that. */
const LATE_CHANGES = 50

/**
 * cordis works through a long chain of services without a pause, so no timer can fire meanwhile.
 * Calls `onOverrun` from inside that work, once it has gone on for `graceMs` past `ms`. Returns the
 * function that ends the watch.
 */
export function watchOverrun(
  ctx: Context,
  ms: number,
  graceMs: number,
  onOverrun: () => void,
): () => void {
  const deadline = now() + ms
  let firstLateAt: number | undefined
  let lateChanges = 0
  const unsubscribe = onStateChange(ctx, check)
  const timer = setTimeout(end, Math.min(ms, LONGEST_TIMER_MS)).unref()

  function check(): void {
    if (now() < deadline) return
    firstLateAt ??= now()
    if (++lateChanges < LATE_CHANGES || now() - firstLateAt < graceMs) return
    end()
    onOverrun()
  }

  function end(): void {
    clearTimeout(timer)
    unsubscribe()
  }

  return end
}
