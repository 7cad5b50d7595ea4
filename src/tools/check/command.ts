import type { Invocation } from '../../app/invocation.ts'
import { STATUS } from '../../boot/exit.ts'
import { verdictOf } from '../inspect/answers.ts'
import { toJson, workerFor } from '../inspect/commands/common.ts'
import { renderVerdict } from '../inspect/render/status.ts'
import { tableFor } from '../inspect/render/table.ts'
import { describeApp } from '../inspect/resolve.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const { boot, json } = args.flags
  const options = { kind: boot ? 'boot' : 'check', output: json ? 'stderr' : 'stdout' } as const
  const snapshot = await describeApp(app, await workerFor(invocation, options)())
  const verdict = verdictOf(snapshot)
  if (!json) exit.reporter.problems(verdict.problems)
  proc.stdout.write(
    json ? toJson(verdict) : renderVerdict(verdict, snapshot, tableFor(proc.stdout, process.env)),
  )
  return verdict.ok ? STATUS.done : STATUS.failure
}
