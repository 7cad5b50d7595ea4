import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { renderStatus } from '../render/status.ts'
import { tableFor } from '../render/table.ts'
import { resolveFast } from '../resolve.ts'
import { fullResolver, toJson } from './common.ts'

/** It describes, and so exits 0 whatever it finds. The verdict is `check`'s. */
export async function run(invocation: Invocation): Promise<number> {
  const { name, args, app, proc } = invocation
  const snapshot = args.flags.fast
    ? (await resolveFast(app)).snapshot
    : await fullResolver(invocation)()
  proc.stdout.write(
    args.flags.json
      ? toJson(snapshot)
      : renderStatus(name, snapshot, tableFor(proc.stdout, process.env)),
  )
  return STATUS.done
}
