// Where a start went: each entry's time, and the entries that decided the total.

import type { Entry } from '../snapshot.ts'
import { type Cell, toned } from './table.ts'

const WIDTH = 30
const MARKS = { import: '▒', wait: '┄', start: '█' }
/** A wait or an import counts for the chain if it took this much of the total. */
const NOTABLE_SHARE = 0.1

/** What an entry itself took. A wait is the time of its providers. */
export function ownMs({ importMs, startMs }: Entry): number | undefined {
  if (importMs === undefined) return startMs
  return Math.round((importMs + (startMs ?? 0)) * 10) / 10
}

/** A group's time is that of its members, so only the others compete. */
function leavesOf(entries: readonly Entry[]): Entry[] {
  const holders = new Set(entries.map(({ parent }) => parent))
  return entries.filter((_, index) => !holders.has(index))
}

function highest(entries: readonly Entry[], measure: (entry: Entry) => number): Entry | undefined {
  return entries.toSorted((a, b) => measure(b) - measure(a))[0]
}

export function slowestOf(entries: readonly Entry[]): Entry | undefined {
  const timed = leavesOf(entries).filter((entry) => ownMs(entry) !== undefined)
  const chain = decidingChain(onTimeline(entries))
  // One that only waited while another kept the thread busy takes a little longer than that one.
  const weighed = (entry: Entry): number =>
    ownMs(entry)! * (chain.has(entry) ? 1 + NOTABLE_SHARE : 1)
  return timed.length > 1 ? highest(timed, weighed) : undefined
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
function decidingChain(timed: readonly Entry[]): Set<Entry> {
  const chain = new Set<Entry>()
  const totalMs = totalOf(timed)
  let first: Entry | undefined
  for (let entry = highest(timed, endOf); entry;) {
    chain.add((first = entry))
    const { beganMs, importMs, waitMs = 0, injects = [] } = entry
    const hasWaited = waitMs >= totalMs * NOTABLE_SHARE
    const others = timed.filter((other) => !chain.has(other) && other.provides?.length)
    const providers = others.filter(({ provides }) =>
      provides!.some((name) => injects.includes(name)),
    )
    // A provider may give its service long after its start, and a child's injects are not listed.
    const awaited = providers.length > 0 || !hasWaited ? providers : others
    entry = highest(
      awaited.filter((other) => hasWaited || endOf(other) > beganMs! + importMs!),
      endOf,
    )
  }
  // Its import had to wait for those before it.
  const before = timed.filter(({ beganMs }) => beganMs! <= first!.beganMs!)
  before.sort((a, b) => a.beganMs! - b.beganMs!)
  for (const [index, entry] of before.slice(0, -1).entries())
    if (before[index + 1]!.beganMs! - entry.beganMs! >= totalMs * NOTABLE_SHARE) chain.add(entry)
  return chain
}

export interface Timeline {
  /** The entry's import, wait and start: as a bar on a terminal, and elsewhere in words. */
  cellOf(entry: Entry): Cell
  legend: Cell[][]
}

export function timelineOf(entries: readonly Entry[], isTerminal: boolean): Timeline {
  const timed = onTimeline(entries)
  const totalMs = totalOf(timed)
  const chain = decidingChain(timed)
  const drawn = new Set(isTerminal ? timed : [])
  const key = [
    ...(isTerminal ? Object.entries(MARKS).map(([part, mark]) => `${mark} ${part}`) : []),
    `* decided the total of ${Math.ceil(totalMs)} ms`,
  ]
  return {
    cellOf(entry) {
      const parts = drawn.has(entry)
        ? `│${barOf(entry, totalMs)}│`
        : isTerminal
          ? ''
          : inWords(entry)
      return chain.has(entry) ? toned('yellow', `${parts}*`) : parts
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
  // One that is too short for a column still shows where it lies.
  const least = bar.trim() ? '' : importMs! > startMs ? MARKS.import : MARKS.start
  return (bar + least).padEnd(WIDTH)
}
