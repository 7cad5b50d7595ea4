// Faults that arise outside a start, and the entries that they are traced to.

import { describeThrow, sitesOf } from '../report/cause.ts'
import { listSome } from '../report/line.ts'
import { problem, type Problem } from '../report/problem.ts'
import { type EntryIdentity, type EntryRecord, secretsOf } from './records/record.ts'

/**
 * An error that nothing caught. `kind` is "uncaught exception" or the like. `running` is blamed
 * when the stack shows no entry.
 */
export function uncaughtProblem(
  entries: readonly EntryRecord[],
  cause: unknown,
  kind: string,
  running?: EntryIdentity,
): Problem {
  const owners = ownersOf(entries, cause)
  const first = owners.at(-1) ?? running
  const callee = owners.length > 1 ? `, which called ${owners[0]!.specifier}` : ''
  // With no owner, it may quote the config of any plugin.
  const suspects = owners.length > 0 ? owners : entries
  return problem('uncaught', {
    secrets: suspects.flatMap((entry) => [entry, ...entry.children].flatMap(secretsOf)),
    message: `${kind}${first ? ` in ${first.specifier}` : ''}${callee}: ${describeThrow(cause)}`,
    entry: first?.specifier,
    position: first?.position,
    cause,
  })
}

/** `trace` was made inside the call. A lone command that ends well as it starts needs no line. */
export function exitDuringBoot(
  entries: readonly EntryRecord[],
  trace: Error,
  status: number,
  running?: EntryIdentity,
): Problem[] {
  const caller = ownersOf(entries, trace).at(-1) ?? running
  const holders = new Set(entries.map(({ parent }) => parent))
  const unstarted = entries
    .filter(({ state, id }) => /^(?:importing|starting|waiting)$/.test(state) && !holders.has(id))
    .filter((entry) => entry !== caller && !(entry.state === 'waiting' && entry.options?.mayWait))
    .map(({ specifier }) => specifier)
  if (status === 0 && unstarted.length === 0) return []
  trace.message = `process.exit(${status}) during the boot`
  const rest = unstarted.length > 0 ? `, before ${listSome(unstarted)} had started` : ''
  return [
    problem('exit-during-boot', {
      severity: status === 0 ? 'warning' : 'error',
      message: `${caller?.specifier ?? 'something'} called ${describeThrow(trace)}${rest}`,
      entry: caller?.specifier,
      position: caller?.position,
    }),
  ]
}

/** The entries on a stack, innermost first. A module that several entries share names none. */
function ownersOf(entries: readonly EntryRecord[], thrown: unknown): EntryRecord[] {
  const files = entries.map(({ realFile }) => realFile)
  const owners = sitesOf(thrown).flatMap(({ file }) => {
    const found = entries.filter((_, index) => files[index] === file)
    return found.length === 1 ? found : []
  })
  return [...new Set(owners.toReversed())].toReversed()
}
