// How long an entry took to import, to wait for its services, and to start.

import type { Entry } from '@cordisjs/plugin-loader'
import type { Fiber } from 'cordis'
import type { Tracker } from '../../tree/tracker.ts'
import type { Timing } from './record.ts'

/** Empty unless the imports were timed. */
export function timingOf(entry: Entry, children: readonly Fiber[], tracker?: Tracker): Timing {
  const span = tracker?.imports.get(entry)?.span
  if (!tracker || !span) return {}
  const own = tracker.starts.get(entry)
  const importMs = span.ended - span.began
  if (own?.isDuringBoot === false) return { importMs }
  const beganMs = span.began - tracker.createdAt
  if (own?.startMs === undefined)
    return { beganMs, importMs, waitMs: own && own.startedAt - span.ended }

  // The boot waits for its children too. Time in which several starts overlap counts once.
  const starts = [own, ...children.flatMap((child) => tracker.fibers.get(child) ?? [])]
  let startMs = 0
  let endedAt = own.startedAt
  for (const start of starts.sort((a, b) => a.startedAt - b.startedAt)) {
    if (!start.isDuringBoot || start.startMs === undefined) continue
    const end = Math.max(endedAt, start.startedAt + start.startMs)
    startMs += end - Math.max(endedAt, start.startedAt)
    endedAt = end
  }
  return { beganMs, importMs, waitMs: endedAt - span.ended - startMs, startMs }
}
