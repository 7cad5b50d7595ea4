// Shows each entry's time, and the critical path: the entries that decided the total.

import type { Entry } from '../snapshot.ts'
import { type Cell, toned } from './table.ts'

const WIDTH = 30
const MARKS = { import: '▒', wait: '┄', start: '█' }
/** A wait or an import counts for the path if it took this much of the total. */
const NOTABLE_SHARE = 0.1

/** Its import and its start. A wait is left out, since that is the time of its providers. */
export function ownMs({ importMs, startMs }: Entry): number | undefined {
  if (importMs === undefined) return startMs
  return Math.round((importMs + (startMs ?? 0)) * 10) / 10
}

/** A group's time is that of its members, so only the others compete. */
function leavesOf(entries: readonly Entry[]): Entry[] {
  const parents = new Set(entries.map(({ parent }) => parent))
  return entries.filter((_, index) => !parents.has(index))
}

function highest(entries: readonly Entry[], measure: (entry: Entry) => number): Entry | undefined {
  return entries.toSorted((a, b) => measure(b) - measure(a))[0]
}

export function slowestOf(entries: readonly Entry[]): Entry | undefined {
  const timed = leavesOf(entries).filter((entry) => ownMs(entry) !== undefined)
  const path = criticalPath(onTimeline(entries))
  // An async start also counts the time in which another plugin blocked the thread, and so can
  // seem slower than that plugin. The critical path gets a bonus to make up for this.
  const weightedMs = (entry: Entry): number =>
    ownMs(entry)! * (path.has(entry) ? 1 + NOTABLE_SHARE : 1)
  return timed.length > 1 ? highest(timed, weightedMs) : undefined
}

function onTimeline(entries: readonly Entry[]): Entry[] {
  return leavesOf(entries).filter(({ beganMs }) => beganMs !== undefined)
}

function totalOf(timed: readonly Entry[]): number {
  return timed.reduce((most, entry) => Math.max(most, endOf(entry)), 1)
}

function endOf({ beganMs = 0, importMs = 0, waitMs = 0, startMs = 0 }: Entry): number {
  return beganMs + importMs + waitMs + startMs
}

/** From the entry that ended last, back through each provider that it had to wait for. */
function criticalPath(timed: readonly Entry[]): Set<Entry> {
  const notableMs = totalOf(timed) * NOTABLE_SHARE
  const path = new Set<Entry>()
  let entry = highest(timed, endOf)
  while (entry) {
    path.add(entry)
    const candidates = timed.filter((other) => !path.has(other) && other.provides?.length)
    entry = awaitedProvider(entry, candidates, notableMs)
  }

  // Imports run one by one, so each slow one before the path's earliest entry has delayed it.
  const earliest = [...path].at(-1)
  const before = timed.filter(({ beganMs }) => beganMs! <= earliest!.beganMs!)
  before.sort((a, b) => a.beganMs! - b.beganMs!)
  for (const [index, earlier] of before.slice(0, -1).entries())
    if (before[index + 1]!.beganMs! - earlier.beganMs! >= notableMs) path.add(earlier)
  return path
}

function awaitedProvider(entry: Entry, candidates: Entry[], notableMs: number): Entry | undefined {
  const { beganMs, importMs, waitMs = 0, injects = [] } = entry
  const providers = candidates.filter(({ provides }) =>
    provides!.some((name) => injects.includes(name)),
  )
  const latest = highest(providers, endOf)
  // A provider may give its service long after its start, and a child's injects are not listed.
  if (waitMs >= notableMs) return latest ?? highest(candidates, endOf)
  return latest && endOf(latest) > beganMs! + importMs! ? latest : undefined
}

export interface Timeline {
  /** The entry's import, wait and start: as a bar on a terminal, and elsewhere in words. */
  cellOf(entry: Entry): Cell
  legend: Cell[][]
}

export function timelineOf(entries: readonly Entry[], isTerminal: boolean): Timeline {
  const timed = onTimeline(entries)
  const totalMs = totalOf(timed)
  const path = criticalPath(timed)
  const drawn = new Set(timed)
  const key = [
    ...(isTerminal ? Object.entries(MARKS).map(([part, mark]) => `${mark} ${part}`) : []),
    `* decided the total of ${Math.ceil(totalMs)} ms`,
  ]
  return {
    cellOf(entry) {
      const bar = drawn.has(entry) ? `│${barOf(entry, totalMs)}│` : ''
      const parts = isTerminal ? bar : inWords(entry)
      return path.has(entry) ? toned('yellow', `${parts}*`) : parts
    },
    legend: timed.length > 0 ? [[toned('dim', key.join('  '))]] : [],
  }
}

function inWords({ importMs, waitMs, startMs }: Entry): string {
  if (importMs === undefined) return ''
  return Object.entries({ import: importMs, wait: waitMs, start: startMs })
    .flatMap(([part, ms]) => (ms === undefined ? [] : `${part} ${ms}`))
    .join(', ')
}

function barOf(entry: Entry, totalMs: number): string {
  const { beganMs, importMs, waitMs = 0, startMs = 0 } = entry
  const columnAt = (ms: number): number => Math.round((ms / totalMs) * WIDTH)
  const bar = ' '
    .repeat(Math.min(columnAt(beganMs!), WIDTH - 1))
    .padEnd(columnAt(beganMs! + importMs!), MARKS.import)
    .padEnd(columnAt(beganMs! + importMs! + waitMs), MARKS.wait)
    .padEnd(columnAt(endOf(entry)), MARKS.start)
  if (bar.trim()) return bar.padEnd(WIDTH)
  // An entry that took less than one column still gets a mark.
  return (bar + (importMs! > startMs ? MARKS.import : MARKS.start)).padEnd(WIDTH)
}
