import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { displayPath } from '../../../report/line.ts'
import { isFatal } from '../../../report/problem.ts'
import { renderDot, renderMermaid } from '../render/diagram.ts'
import { tableFor, toned } from '../render/table.ts'
import { bestEntries, treeRows } from '../render/tree.ts'
import { describeApp } from '../resolve.ts'
import { appTier } from '../tiers/app.ts'
import { workerFor } from './common.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const found = await workerFor(invocation)()
  const snapshot = { ...(await describeApp(app, found)), app: await appTier(found.env.stateDir) }
  const { entries, from } = bestEntries(snapshot)
  exit.reporter.problems(snapshot.problems)
  if (entries.length === 0 && snapshot.problems.some(isFatal)) return STATUS.failure

  const title = displayPath(app.config)
  const table = tableFor(proc.stdout, process.env)
  const formats = {
    text: () =>
      table([
        [toned('bold', `${title}: entries, ${from}`)],
        ...treeRows(entries, table.isTerminal),
      ]),
    mermaid: () => renderMermaid(title, entries),
    dot: () => renderDot(title, entries),
  }
  proc.stdout.write(formats[(args.flags.format ?? 'text') as keyof typeof formats]())
  return STATUS.done
}
