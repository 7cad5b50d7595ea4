import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { explain } from '../answers.ts'
import { tableFor } from '../render/table.ts'
import { renderVariables } from '../render/variables.ts'
import { describeApp } from '../resolve.ts'
import { toJson, workerFor } from './common.ts'

/** The problems that bear on a value, or on whether it could be found out. */
const RELEVANT_CODE = /^(?:env-|config-missing$|check-cut-short$|uncaught$)/

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const [query = ''] = args.words
  const found = await workerFor(invocation, { kind: 'declarations' })()
  const snapshot = await describeApp(app, found, { showsUndeclared: query !== '' && query !== '*' })
  exit.reporter.problems(snapshot.problems.filter(({ code }) => RELEVANT_CODE.test(code)))
  const answer = explain(snapshot, query)
  if ('code' in answer) throw exit.reporter.error([answer])
  proc.stdout.write(
    args.flags.json
      ? toJson(answer)
      : renderVariables(answer.variables, tableFor(proc.stdout, process.env)),
  )
  return STATUS.done
}
