import { resolveFast } from '../inspect/fast.ts'
import { renderStatus } from '../inspect/render/status.ts'
import { tableFor } from '../inspect/render/style.ts'
import type { Arguments } from '../process/arguments.ts'
import { STATUS } from '../process/exit.ts'
import { BIN_NAME } from './name.ts'
import { targetOf, toJson } from './target.ts'

/** It describes, and so exits 0 whatever it finds. The verdict is `check`'s. */
export async function run(args: Arguments, proc: NodeJS.Process): Promise<number> {
  const { fast, json } = args.flags
  const snapshot = fast ? (await resolveFast(targetOf(args))).snapshot : await (await import('./full-snapshot.ts')).fullResolver(args, proc)()
  proc.stdout.write(json ? toJson(snapshot) : renderStatus(BIN_NAME, snapshot, tableFor(proc.stdout, process.env)))
  return STATUS.done
}
