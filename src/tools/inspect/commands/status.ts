import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { renderStatus } from '../render/status.ts'
import { tableFor } from '../render/table.ts'
import { findInFiles, snapshotOf } from '../resolve.ts'
import { toJson, workerFor } from './common.ts'

/** It exits 0 whatever it finds. Only `check` gives a verdict. */
export async function run(invocation: Invocation): Promise<number> {
  const { name, args, app, proc } = invocation
  const find = args.flags.fast ? () => findInFiles(app) : workerFor(invocation)
  const snapshot = await snapshotOf(app, find)
  proc.stdout.write(
    args.flags.json
      ? toJson(snapshot)
      : renderStatus(name, snapshot, tableFor(proc.stdout, process.env)),
  )
  return STATUS.done
}
