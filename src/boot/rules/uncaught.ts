import { realpathSync } from 'node:fs'
import { attempt, describeThrow, sitesOf } from '../../problems/cause.ts'
import type { Position, Problem } from '../../problems/problem.ts'
import type { EntryRecord } from './record.ts'

/** An error that nothing caught. `kind` is "uncaught exception" or the like. */
export function uncaughtProblem(
  entries: readonly EntryRecord[],
  cause: unknown,
  kind: string,
): Problem {
  const owner = ownerOf(entries, sitesOf(cause))
  const message = `${kind}${owner ? ` in ${owner.specifier}` : ''}: ${describeThrow(cause)}`
  return {
    code: 'uncaught',
    severity: 'error',
    message,
    entry: owner?.specifier,
    position: owner?.position,
    cause,
  }
}

/** The entry whose module comes first among `frames`, unless several entries share that module. */
function ownerOf(
  entries: readonly EntryRecord[],
  frames: readonly Position[],
): EntryRecord | undefined {
  // A stack shows a module by its real path.
  const files = entries.map(({ url }) => attempt(() => realpathSync(new URL(url!))))
  const frame = frames.find(({ file }) => files.includes(file))
  const owners = entries.filter((_, index) => frame && files[index] === frame.file)
  return owners.length === 1 ? owners[0] : undefined
}
