import type { EntryState } from '../../../diagnose/records/record.ts'
import type { Entry, Snapshot } from '../snapshot.ts'
import { type Cell, type Tone, toned } from './table.ts'
import { ownMs, slowestOf, timelineOf } from './timeline.ts'

const TONES: Partial<Record<EntryState, Tone>> = {
  active: 'green',
  failed: 'red',
  disabled: 'dim',
  unknown: 'dim',
  stopped: 'dim',
}

/** The entries of the tier that knows most about them. `from` names that tier for a heading. */
export function bestEntries({ app, lastBoot, plugins, config }: Omit<Snapshot, 'git'>): {
  entries: Entry[]
  from: string
} {
  if (app.value) return { entries: app.value.entries, from: 'as they are running' }
  // An import may fail now that worked in that boot, though none of its files has changed.
  const hasFailedSince =
    lastBoot.value?.ok &&
    plugins.value?.entries.some(({ problem }) => problem?.severity === 'error')
  if (lastBoot.value?.entries.length && !hasFailedSince)
    return { entries: lastBoot.value.entries, from: `as they booted at ${lastBoot.value.at}` }
  return plugins.value
    ? { ...plugins.value, from: 'imported, not started' }
    : { entries: config.value?.entries ?? [], from: 'as written' }
}

/** One row for each entry, with the branches drawn. */
export function treeRows(entries: readonly Entry[], isTerminal = false): Cell[][] {
  const timeline = timelineOf(entries, isTerminal)
  const slowest = slowestOf(entries)
  const lastChildOf = new Map(entries.map(({ parent }, index) => [parent, index]))
  const indents = new Map<number | undefined, string>()
  const rows = entries.map((entry, index) => {
    const { specifier, parent, state, version, injects, provides, problem } = entry
    const ms = ownMs(entry)
    const time = ms === undefined ? '' : `${ms} ms`
    const indent = indents.get(parent) ?? ''
    const isLast = lastChildOf.get(parent) === index
    indents.set(index, indent + (isLast ? '   ' : '│  '))
    const listed = (verb: string, services: string[] = []): string[] =>
      services.length > 0 ? [`${verb} ${services.join(', ')}`] : []
    return [
      `${indent}${isLast ? '└─' : '├─'} ${specifier}`,
      toned('dim', version?.value ?? ''),
      toned(TONES[state] ?? 'yellow', state + (problem ? ` (${problem.code})` : '')),
      entry === slowest ? toned('yellow', `${time} (slowest)`) : time,
      timeline.cellOf(entry),
      [...listed('provides', provides), ...listed('injects', injects)].join('; '),
    ]
  })
  return [...rows, ...timeline.legend]
}
