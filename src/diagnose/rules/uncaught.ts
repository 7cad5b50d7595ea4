// Traces an uncaught error, or a call of `process.exit`, to an entry by the files on its stack.

import { realpathSync } from 'node:fs'
import { attempt, describeThrow, stackPositions } from '../../report/cause.ts'
import { listSome } from '../../report/line.ts'
import { problem, type Problem } from '../../report/problem.ts'
import { type EntryIdentity, type EntryRecord, secretsOf } from '../records/record.ts'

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
  const onStack = entriesOnStack(entries, cause)
  const blamed = onStack.at(-1) ?? running
  const callee = onStack.length > 1 ? `, which called ${onStack[0]!.specifier}` : ''
  // With no entry on its stack, it may quote the config of any plugin.
  const mayBeQuoted = onStack.length > 0 ? onStack : entries
  return problem('uncaught', {
    secrets: mayBeQuoted.flatMap((entry) => [entry, ...entry.children].flatMap(secretsOf)),
    message: `${kind}${blamed ? ` in ${blamed.specifier}` : ''}${callee}: ${describeThrow(cause)}`,
    entry: blamed?.specifier,
    position: blamed?.position,
    cause,
  })
}

/** `trace` was made inside the call. No warning for exit(0) if no other entry is still starting. */
export function exitDuringBoot(
  entries: readonly EntryRecord[],
  trace: Error,
  status: number,
  running?: EntryIdentity,
): Problem[] {
  const caller = entriesOnStack(entries, trace).at(-1) ?? running
  const parents = new Set(entries.map(({ parent }) => parent))
  const unstarted = entries
    .filter(
      ({ state, id }) => ['importing', 'starting', 'waiting'].includes(state) && !parents.has(id),
    )
    .filter((entry) => entry !== caller && !(entry.state === 'waiting' && entry.options?.mayWait))
    .map(({ specifier }) => specifier)
  if (status === 0 && unstarted.length === 0) return []
  trace.message = `process.exit(${status}) during the start`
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
function entriesOnStack(entries: readonly EntryRecord[], thrown: unknown): EntryRecord[] {
  // A stack shows paths with their links resolved.
  const files = entries.map(({ url }) => attempt(() => realpathSync(new URL(url!))))
  const onStack = stackPositions(thrown).flatMap(({ file }) => {
    const found = entries.filter((_, index) => files[index] === file)
    return found.length === 1 ? found : []
  })
  // An entry that is on the stack twice counts at its outermost frame.
  return [...new Set(onStack.toReversed())].toReversed()
}
