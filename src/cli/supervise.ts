import { type Arguments, usageError } from '../process/arguments.ts'
import { exitOf } from '../process/fail-loud.ts'
import { supervise } from '../process/supervisor/supervise.ts'
import { BIN_NAME } from './name.ts'

export async function run({ operand: config, command, flags, mode, overrides, timeout }: Arguments, proc: NodeJS.Process): Promise<number> {
  if (command && !command[0]) throw usageError(BIN_NAME, 'no command follows --')
  const stopTimeout = flags['stop-timeout'] as string | undefined
  if (!/^[1-9]\d{0,8}$/.test(stopTimeout ?? '1')) throw usageError(BIN_NAME, '--stop-timeout takes a whole number of milliseconds above 0')
  const { outputs } = exitOf(BIN_NAME, proc)
  return supervise(BIN_NAME, {
    config,
    command,
    mode,
    overrides,
    timeout,
    watch: flags.watch === true,
    stopTimeout: Number(stopTimeout) || undefined,
    warn: (line) => outputs.print(line),
  }, proc)
}
