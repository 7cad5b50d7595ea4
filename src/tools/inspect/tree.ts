// The entries as a tree, with their states, services and times.

import type { EntryState } from '../../diagnose/records/record.ts'
import { type Cell, type Tone, toned } from './output.ts'
import type { Entry, Snapshot } from './snapshot.ts'

const TONES: Partial<Record<EntryState, Tone>> = {
  active: 'green',
  failed: 'red',
  disabled: 'dim',
  unknown: 'dim',
  stopped: 'dim',
}
const BAR_WIDTH = 30

/** The entries of the tier that knows most about them. `from` names that tier for a heading. */
export function bestEntries({ app, lastBoot, plugins, config }: Omit<Snapshot, 'git'>): {
  entries: Entry[]
  from: string
} {
  if (app.value) return { entries: app.value.entries, from: 'as they are running' }
  if (lastBoot.value?.entries.length)
    return { entries: lastBoot.value.entries, from: `as they started at ${lastBoot.value.at}` }
  return plugins.value
    ? { ...plugins.value, from: 'imported, not started' }
    : { entries: config.value?.entries ?? [], from: 'as written' }
}

/** One row for each entry. Its import, wait and start are a bar on a terminal, and else words. */
export function treeRows(entries: readonly Entry[], isTerminal = false): Cell[][] {
  const slowest = slowestOf(entries)
  const totalMs = entries.reduce((latest, entry) => Math.max(latest, endOf(entry)), 1)
  const lastChildOf = new Map(entries.map(({ parent }, index) => [parent, index]))
  const indents = new Map<number | undefined, string>()
  const rows = entries.map((entry, index) => {
    const { specifier, parent, state, version, injects, provides, problem } = entry
    const indent = indents.get(parent) ?? ''
    const isLast = lastChildOf.get(parent) === index
    indents.set(index, indent + (isLast ? '   ' : '│  '))
    const listed = (verb: string, services: string[] = []): string[] =>
      services.length > 0 ? [`${verb} ${services.join(', ')}`] : []
    return [
      `${indent}${isLast ? '└─' : '├─'} ${specifier}`,
      toned('dim', version?.value ?? ''),
      toned(TONES[state] ?? 'yellow', state + (problem ? ` (${problem.code})` : '')),
      entry === slowest ? toned('yellow', `${timeOf(entry)} (slowest)`) : timeOf(entry),
      isTerminal ? barOf(entry, totalMs) : inWords(entry),
      [...listed('provides', provides), ...listed('injects', injects)].join('; '),
    ]
  })
  if (isTerminal && entries.some(({ beganMs }) => beganMs !== undefined))
    rows.push([toned('dim', `▒ import  ┄ wait  █ start  ${Math.ceil(totalMs)} ms in all`)])
  return rows
}

/** Its import and its start. A wait is left out, since that is the time of its providers. */
export function timeOf({ importMs, startMs }: Entry): string {
  if (importMs === undefined && startMs === undefined) return ''
  return `${Math.round(((importMs ?? 0) + (startMs ?? 0)) * 10) / 10} ms`
}

/** A group's time is that of its members, so only the others compete. */
export function slowestOf(entries: readonly Entry[]): Entry | undefined {
  const parents = new Set(entries.map(({ parent }) => parent))
  const timed = entries.filter((entry, index) => !parents.has(index) && timeOf(entry))
  // An async start also counts the time in which an import blocked the thread, so imports weigh more.
  const weightOf = ({ importMs = 0, startMs = 0 }: Entry): number => 1.1 * importMs + startMs
  return timed.length > 1 ? timed.sort((a, b) => weightOf(b) - weightOf(a))[0] : undefined
}

function endOf({ beganMs = 0, importMs = 0, waitMs = 0, startMs = 0 }: Entry): number {
  return beganMs + importMs + waitMs + startMs
}

function inWords({ importMs, waitMs, startMs }: Entry): string {
  if (importMs === undefined) return ''
  return Object.entries({ import: importMs, wait: waitMs, start: startMs })
    .flatMap(([part, ms]) => (ms === undefined ? [] : `${part} ${ms}`))
    .join(', ')
}

function barOf(entry: Entry, totalMs: number): string {
  const { beganMs, importMs = 0, waitMs = 0, startMs = 0 } = entry
  if (beganMs === undefined) return ''
  const columnAt = (ms: number): number => Math.round((ms / totalMs) * BAR_WIDTH)
  let bar = ' '
    .repeat(Math.min(columnAt(beganMs), BAR_WIDTH - 1))
    .padEnd(columnAt(beganMs + importMs), '▒')
    .padEnd(columnAt(beganMs + importMs + waitMs), '┄')
    .padEnd(columnAt(endOf(entry)), '█')
  // An entry that took less than one column still gets a mark.
  if (!bar.trim()) bar += importMs > startMs ? '▒' : '█'
  return `│${bar.padEnd(BAR_WIDTH)}│`
}
