import { renderDot, renderMermaid } from '../inspect/render/diagram.ts'
import { tableFor, toned } from '../inspect/render/table.ts'
import { bestEntries, treeRows } from '../inspect/render/tree.ts'
import { displayPath } from '../problems/line.ts'
import { isFatal } from '../problems/problem.ts'
import { STATUS } from '../process/exit.ts'
import { appOf, fullResolver, type Invocation } from './invocation.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { args, proc, exit } = invocation
  const app = appOf(invocation)
  const snapshot = await fullResolver(invocation, app)()
  const { entries, from } = bestEntries(snapshot)
  exit.reporter.problems(snapshot.problems)
  if (entries.length === 0 && snapshot.problems.some(isFatal)) return STATUS.failure

  const title = displayPath(app.config)
  const table = tableFor(proc.stdout, process.env)
  const formats = {
    text: () => table([[toned('bold', `${title}: entries, ${from}`)], ...treeRows(entries)]),
    mermaid: () => renderMermaid(title, entries),
    dot: () => renderDot(title, entries),
  }
  proc.stdout.write(formats[(args.flags.format ?? 'text') as keyof typeof formats]())
  return STATUS.done
}
