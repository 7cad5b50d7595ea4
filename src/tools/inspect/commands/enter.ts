import { usageError } from '../../../app/arguments.ts'
import type { Invocation } from '../../../app/invocation.ts'
import { STATUS } from '../../../boot/exit.ts'
import { describeCause } from '../../../report/cause.ts'
import { isFatal, problem } from '../../../report/problem.ts'
import { renderBanner } from '../render/status.ts'
import { enter } from '../shell/enter.ts'
import { renderScript, type Shell } from '../shell/syntax.ts'

/** A broken project must not break the shell, so it gets one line and status 0. */
export async function run(invocation: Invocation): Promise<number> {
  const { name, args, app, proc, exit } = invocation
  const shell = args.flags.shell as Shell | undefined
  if (!shell) throw usageError(name, '--shell is needed', 'give one of bash, zsh, fish, direnv')
  try {
    const { snapshot, script, banner, skipped } = await enter(app)
    proc.stdout.write(renderScript(shell, script))
    const [fatal, ...more] = snapshot.problems.filter(isFatal)
    if (fatal) {
      const hint = more.length > 0 ? `"${name} check" lists ${more.length} more` : fatal.hint
      exit.reporter.problems([{ ...fatal, hint }])
    } else {
      proc.stderr.write(renderBanner(snapshot, banner, proc.stderr, process.env))
      exit.reporter.problems(skipped)
    }
  } catch (cause) {
    const message = `the project could not be read: ${describeCause(cause)}`
    exit.reporter.problems([problem('inspect-failed', { message })])
  }
  return STATUS.done
}
