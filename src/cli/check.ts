import { tableFor } from '../inspect/render/style.ts'
import { renderVerdict } from '../inspect/render/verdict.ts'
import { verdictOf } from '../inspect/verdict.ts'
import type { Arguments } from '../process/arguments.ts'
import { STATUS } from '../process/exit.ts'
import { exitOf } from '../process/fail-loud.ts'
import { fullResolver } from './full-snapshot.ts'
import { BIN_NAME } from './name.ts'
import { toJson } from './target.ts'

export async function run(args: Arguments, proc: NodeJS.Process): Promise<number> {
  const { boot, json } = args.flags
  const snapshot = await fullResolver(args, proc, { depth: boot ? 'boot' : 'plugins', sharesStdout: !json })()
  const verdict = verdictOf(snapshot)
  if (!json) exitOf(BIN_NAME, proc).tell(verdict.problems)
  proc.stdout.write(json ? toJson(verdict) : renderVerdict(verdict, snapshot, tableFor(proc.stdout, process.env)))
  return verdict.ok ? STATUS.done : STATUS.failure
}
