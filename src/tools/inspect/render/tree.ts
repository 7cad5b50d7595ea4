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

/** The entries from the tier that knows most, and words for which tier that is. */
export function bestEntries({ app, lastBoot, plugins, config }: Omit<Snapshot, 'git'>): {
  entries: Entry[]
  from: string
} {
  if (app.value) return { entries: app.value.entries, from: 'as they are running' }
  // Unless a module has failed since, with none of its files changed.
  const isOvertaken =
    lastBoot.value?.ok &&
    plugins.value?.entries.some(({ problem }) => problem?.severity === 'error')
  if (lastBoot.value?.entries.length && !isOvertaken)
    return { entries: lastBoot.value.entries, from: `as they booted at ${lastBoot.value.at}` }
  return plugins.value
    ? { ...plugins.value, from: 'imported, not started' }
    : { entries: config.value?.entries ?? [], from: 'as written' }
}

/** One row for each entry, with the branches drawn. */
export function treeRows(entries: readonly Entry[], isTerminal = false): Cell[][] {
  const timeline = timelineOf(entries, isTerminal)
  const slowest = slowestOf(entries)
  const lastOf = new Map(entries.map(({ parent }, index) => [parent, index]))
  const stems = new Map<number | undefined, string>()
  const rows = entries.map((entry, index) => {
    const { specifier, parent, state, version, injects, provides, problem } = entry
    const ms = ownMs(entry)
    const stem = stems.get(parent) ?? ''
    const isLast = lastOf.get(parent) === index
    stems.set(index, stem + (isLast ? '   ' : '│  '))
    const listed = (verb: string, services: string[] = []): string[] =>
      services.length > 0 ? [`${verb} ${services.join(', ')}`] : []
    return [
      `${stem}${isLast ? '└─' : '├─'} ${specifier}`,
      toned('dim', version?.value ?? ''),
      toned(TONES[state] ?? 'yellow', state + (problem ? ` (${problem.code})` : '')),
      entry === slowest
        ? toned('yellow', `${ms} ms (slowest)`)
        : ms === undefined
          ? ''
          : `${ms} ms`,
      timeline.cellOf(entry),
      [...listed('provides', provides), ...listed('injects', injects)].join('; '),
    ]
  })
  return [...rows, ...timeline.legend]
}
