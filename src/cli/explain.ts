import { explain } from '../inspect/explanation.ts'
import { tableFor } from '../inspect/render/style.ts'
import { renderVariables } from '../inspect/render/variables.ts'
import type { Arguments } from '../process/arguments.ts'
import { STATUS } from '../process/exit.ts'
import { exitOf } from '../process/fail-loud.ts'
import { BootError } from '../report/boot-error.ts'
import { fullResolver } from './full-snapshot.ts'
import { BIN_NAME } from './name.ts'
import { toJson } from './target.ts'

/** Those that bear on a value, or on whether it could be found out. */
const RELEVANT_CODE = /^(?:env-|config-missing$|check-cut-short$|uncaught$)/

export async function run(args: Arguments, proc: NodeJS.Process): Promise<number> {
  const snapshot = await fullResolver({ ...args, operand: args.flags.config as string | undefined }, proc, { depth: 'declarations' })()
  exitOf(BIN_NAME, proc).tell(snapshot.problems.filter(({ code }) => RELEVANT_CODE.test(code)))
  const answer = explain(snapshot, args.operand)
  if ('code' in answer) throw new BootError(BIN_NAME, [answer])
  proc.stdout.write(args.flags.json ? toJson(answer) : renderVariables(answer.variables, tableFor(proc.stdout, process.env)))
  return STATUS.done
}
