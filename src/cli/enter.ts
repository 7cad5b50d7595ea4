import { renderBanner } from '../inspect/render/banner.ts'
import { enter } from '../inspect/shell/enter.ts'
import { renderScript, type Shell } from '../inspect/shell/syntax.ts'
import { type Arguments, usageError } from '../process/arguments.ts'
import { STATUS } from '../process/exit.ts'
import { describeCause } from '../report/cause.ts'
import { formatProblem, isFatal, type Problem } from '../report/problem.ts'
import { BIN_NAME } from './name.ts'
import { targetOf } from './target.ts'

/** A broken project must not break the shell, so it gets one line and status 0. */
export async function run(args: Arguments, proc: NodeJS.Process): Promise<number> {
  const shell = args.flags.shell as Shell | undefined
  if (!shell) throw usageError(BIN_NAME, '--shell is needed', 'give one of bash, zsh, fish, direnv')
  const line = (problem: Problem): string => `${formatProblem(BIN_NAME, problem)}\n`
  try {
    const { snapshot, script, banner, skipped } = await enter(targetOf(args))
    proc.stdout.write(renderScript(shell, script))
    const [fatal, ...more] = snapshot.problems.filter(isFatal)
    if (fatal) proc.stderr.write(line(more.length > 0 ? { ...fatal, hint: `"${BIN_NAME} check" lists ${more.length} more` } : fatal))
    else proc.stderr.write(renderBanner(snapshot, banner, proc.stderr, process.env) + skipped.map(line).join(''))
  } catch (cause) {
    proc.stderr.write(line({ code: 'inspect-failed', severity: 'error', message: `the project could not be read: ${describeCause(cause)}` }))
  }
  return STATUS.done
}
