import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { type ComposedEntry, flattenComposed } from '../../../config/composed.ts'
import { isFatal, problem, type Problem } from '../../../report/problem.ts'
import { didYouMean } from '../../../report/suggest.ts'
import { renderConfig } from '../render/config.ts'
import { resolveFast } from '../resolve.ts'
import { fullResolver, toJson } from './common.ts'

/**
 * A tree with a fault is printed too, as far as it is known, since that helps to find the fault.
 */
export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const { evaluated, entry, json } = args.flags
  const { version, tree, problems } = evaluated
    ? await fullResolver(invocation, { withTree: true })()
    : (await resolveFast(app, { withTree: true })).snapshot
  const faults = evaluated ? problems : (tree?.value?.problems ?? problems)
  exit.reporter.problems(faults)
  if (!tree?.value) return STATUS.failure

  const all = tree.value.entries
  const entries = typeof entry === 'string' ? entriesWithId(all, entry) : all
  if (!Array.isArray(entries)) throw exit.reporter.error([entries])
  proc.stdout.write(json ? toJson({ version, entries }) : renderConfig(entries))
  return faults.some(isFatal) ? STATUS.failure : STATUS.done
}

function entriesWithId(tree: readonly ComposedEntry[], id: string): ComposedEntry[] | Problem {
  const all = flattenComposed(tree).filter((entry) => entry.id)
  const exact = all.filter((entry) => entry.id === id)
  const found = exact.length > 0 ? exact : all.filter((entry) => entry.id!.endsWith(`:${id}`))
  if (found.length > 0) return found
  const ids = all.flatMap((entry) => [entry.id!, entry.id!.split(':').at(-1)!])
  return problem('entry-unknown', {
    message: `no entry has the id "${id}"`,
    hint: didYouMean(id, ids),
  })
}
