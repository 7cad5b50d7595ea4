import { STATUS } from '../bin/exit.ts'
import { appOf, fullResolver, type Invocation, toJson } from '../bin/invocation.ts'
import { renderStatus } from './inspect/render/status.ts'
import { tableFor } from './inspect/render/table.ts'
import { resolveFast } from './inspect/resolve.ts'

/** It describes, and so exits 0 whatever it finds. The verdict is `check`'s. */
export async function run(invocation: Invocation): Promise<number> {
  const { name, args, proc } = invocation
  const app = appOf(invocation)
  const snapshot = args.flags.fast
    ? (await resolveFast(app)).snapshot
    : await fullResolver(invocation, app)()
  proc.stdout.write(
    args.flags.json
      ? toJson(snapshot)
      : renderStatus(name, snapshot, tableFor(proc.stdout, process.env)),
  )
  return STATUS.done
}
