// The answers of `explain` and `check` as data, for the terminal, HTTP and MCP alike.

import { undeclaredServices } from '../../diagnose/rules/services.ts'
import { isFatal, problem, type Problem } from '../../report/problem.ts'
import { didYouMean } from '../../report/suggest.ts'
import type { Description } from './resolve.ts'
import { type Snapshot, SNAPSHOT_VERSION, type Variable } from './snapshot.ts'

export interface Explanation {
  version: typeof SNAPSHOT_VERSION
  mode?: string
  variables: Variable[]
}

/** The variable of that name, or else all that start with it. A final `*` asks for the latter. */
export function explain({ environment }: Description, query = ''): Explanation | Problem {
  const { mode, variables: all } = environment.value!
  const exact = all.filter(({ name }) => name === query)
  const variables =
    exact.length > 0 ? exact : all.filter(({ name }) => name.startsWith(query.replace(/\*$/, '')))
  if (variables.length > 0 || query === '') return { version: SNAPSHOT_VERSION, mode, variables }
  // Someone may paste a whole assignment.
  const name = query.split('=', 1)[0]!.slice(0, 100)
  const names = all.map((variable) => variable.name)
  return problem('variable-unknown', {
    message: `no file or declaration has a variable "${name}", or one with that prefix`,
    hint: didYouMean(name, names) ?? 'a variable that only the shell sets is never shown',
  })
}

export interface Verdict {
  version: typeof SNAPSHOT_VERSION
  ok: boolean
  booted: boolean
  problems: Snapshot['problems']
  /** What only a start can show: who provides these services, and whether these entries are on. */
  unknown: { services: string[]; entries: string[] }
}

export function verdictOf({ problems, plugins, lastBoot }: Description): Verdict {
  const booted = lastBoot.status === 'resolved'
  const entries = booted ? [] : (plugins.value?.entries ?? [])
  const services = undeclaredServices(entries)
  // An entry that may be disabled has no injects, not even an empty list.
  const undecided = entries
    .filter(({ state, injects }) => state === 'unknown' && !injects)
    .map(({ specifier }) => specifier)
  return {
    version: SNAPSHOT_VERSION,
    ok: !problems.some(isFatal),
    booted,
    problems,
    unknown: { services, entries: undecided },
  }
}
