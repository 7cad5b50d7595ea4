// A command that does a job and ends, in a bin and in a test alike.

import { describeThrow } from '../report/cause.ts'
import { problem, type Problem } from '../report/problem.ts'
import { problemsIn } from '../report/reporter.ts'
import { stallOf, type WaitEnd, waitFor } from '../system/wait.ts'
import { ownFlagsOf } from './flags.ts'
import type { ParsedCommand } from './invocation.ts'
import { checkedStatus } from './launcher.ts'
import type { Call, CommandCall, CommandOption } from './options.ts'

/** The command line as its types promise it: a switch that was not given is false, and a list empty. */
export function callOf({ options, app }: ParsedCommand): Call {
  const { command, args, flags } = app.call!
  const notGiven = Object.entries(ownFlagsOf(options, command))
    .filter(([, { multiple, type }]) => multiple || type === 'boolean')
    .map(([name, { multiple }]) => [name, multiple ? [] : false])
  return { command, args, flags: { ...Object.fromEntries(notGiven), ...flags } }
}

export function commandOf({ options, args }: ParsedCommand): CommandOption | undefined {
  return options.commands?.[args.command!]
}

/** Calls the command's `run`. Gives the status that it returned, if any, or why it failed. */
export async function runCommand(
  parsed: ParsedCommand,
  given: Pick<CommandCall, 'ctx' | 'env' | 'signal'>,
): Promise<{ status?: number; problems?: Problem[] }> {
  const { command, args, flags } = callOf(parsed)
  const running = (async () => {
    const result = await commandOf(parsed)!.run!({ ...given, args, flags })
    return typeof result === 'number' ? checkedStatus(result) : undefined
  })()
  // One timer cannot wait for ever, and a command has no time limit.
  let end: WaitEnd
  do end = await waitFor(running, Infinity)
  while (end === 'timeout')
  if (end === 'idle') {
    const { text, hint } = stallOf(end, Infinity)
    const message = `${command} did not finish${text}`
    return { problems: [problem('command-failed', { message, hint })] }
  }
  return running.then(
    (status) => ({ status }),
    (cause: unknown) => {
      const message = `${command} failed: ${describeThrow(cause)}`
      return { problems: problemsIn(cause) ?? [problem('command-failed', { message, cause })] }
    },
  )
}
