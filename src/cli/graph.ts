import { renderDot, renderMermaid } from '../inspect/render/diagram.ts'
import { tableFor, toned } from '../inspect/render/style.ts'
import { bestEntries, treeRows } from '../inspect/render/tree.ts'
import type { Arguments } from '../process/arguments.ts'
import { STATUS } from '../process/exit.ts'
import { exitOf } from '../process/fail-loud.ts'
import { displayPath, isFatal } from '../report/problem.ts'
import { fullResolver } from './full-snapshot.ts'
import { BIN_NAME } from './name.ts'

export async function run(args: Arguments, proc: NodeJS.Process): Promise<number> {
  const snapshot = await fullResolver(args, proc)()
  const { entries, from } = bestEntries(snapshot)
  exitOf(BIN_NAME, proc).tell(snapshot.problems)
  if (entries.length === 0 && snapshot.problems.some(isFatal)) return STATUS.failure
  const title = displayPath(snapshot.project.value!.config)
  const text = (): string => tableFor(proc.stdout, process.env)([[toned('bold', `${title}: entries, ${from}`)], ...treeRows(entries)])
  const render = { text, mermaid: renderMermaid, dot: renderDot }[(args.flags.format ?? 'text') as 'text' | 'mermaid' | 'dot']
  proc.stdout.write(render(title, entries))
  return STATUS.done
}
