import { Supervisor } from '../supervisor/supervisor.ts'
import type { SuperviseOptions } from '../supervisor/target.ts'
import { usageError } from './arguments.ts'
import type { Invocation } from './invocation.ts'

export async function run({ name, args, proc, exit }: Invocation): Promise<number> {
  const { operand: config, rest: command, flags, mode, overrides, timeout } = args
  if (command && !command[0]) throw usageError(name, 'no command follows --')
  if (command && args.patches.length > 0)
    throw usageError(name, '--patch does not reach a command', 'give it to the command, after --')
  const options: SuperviseOptions = {
    patches: args.patches,
    config,
    command,
    mode,
    overrides,
    timeout,
    watch: flags.watch === true,
    stopTimeout: Number(flags['stop-timeout']) || undefined,
    deadlines: exit.deadlines,
    warn: (line) => exit.outputs.print(line),
  }
  return new Supervisor(name, options, proc).run()
}
