import { treeOf } from '../../../app/app.ts'
import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { composedEntries, flattenComposed, maskComposed } from '../../../config/composed.ts'
import { didYouMeanId, findById } from '../../../config/ids.ts'
import { readOutline } from '../../../config/outline.ts'
import { isFatal, problem } from '../../../report/problem.ts'
import { maskProblem } from '../../../report/secrets/redactor.ts'
import { renderConfig } from '../render/config.ts'
import { describeApp, findInFiles } from '../resolve.ts'
import { SNAPSHOT_VERSION } from '../snapshot.ts'
import { maskerOf } from '../tiers/environment.ts'
import { toJson, workerFor } from './common.ts'

/** A tree with a fault is printed too, as far as it is known, since that helps to find the fault. */
export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const { evaluated, entry: id, json } = args.flags
  const found = evaluated ? await workerFor(invocation, { withTree: true })() : findInFiles(app)
  const mask = maskerOf(found)
  const outline = readOutline(treeOf(app))
  const { problems } = evaluated ? await describeApp(app, found) : outline
  exit.reporter.problems(problems.map((one) => maskProblem(one, mask)))
  if (!('items' in outline.documents.get(app.config)!)) return STATUS.failure

  let entries = found.tree ?? maskComposed(composedEntries(app.config, outline.entries), mask)
  if (typeof id === 'string') {
    const all = flattenComposed(entries).filter((entry) => entry.id)
    entries = findById(all, id, (entry) => entry.id!.split(':'))
    if (entries.length === 0) {
      const ids = all.map((entry) => entry.id!)
      const details = { message: `no entry has the id "${id}"`, hint: didYouMeanId(id, ids) }
      throw exit.reporter.error([problem('entry-unknown', details)])
    }
  }
  proc.stdout.write(json ? toJson({ version: SNAPSHOT_VERSION, entries }) : renderConfig(entries))
  return problems.some(isFatal) ? STATUS.failure : STATUS.done
}
