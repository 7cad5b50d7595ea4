import { GIVEN_SERVICES } from '../boot/services.ts'
import { isFatal } from '../report/problem.ts'
import { type Snapshot, SNAPSHOT_VERSION } from './snapshot.ts'

export interface Verdict {
  version: typeof SNAPSHOT_VERSION
  ok: boolean
  booted: boolean
  problems: Snapshot['problems']
  /** What only a start can show: the injected services that no plugin declares, and the entries that may be disabled. */
  unknown: { services: string[]; entries: string[] }
}

export function verdictOf({ problems, plugins, lastBoot }: Snapshot): Verdict {
  const booted = lastBoot.status === 'resolved'
  const entries = booted ? [] : plugins.value?.entries ?? []
  const provided = new Set([...GIVEN_SERVICES, ...entries.flatMap(({ provides = [] }) => provides)])
  const services = [...new Set(entries.flatMap(({ injects = [] }) => injects))].filter((service) => !provided.has(service))
  const undecided = entries.filter(({ state, injects }) => state === 'unknown' && !injects).map(({ specifier }) => specifier)
  return { version: SNAPSHOT_VERSION, ok: !problems.some(isFatal), booted, problems, unknown: { services, entries: undecided } }
}
