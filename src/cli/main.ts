import { didYouMean } from '../problems/suggest.ts'
import { Exit, STATUS } from '../process/exit.ts'
import { exitOf } from '../process/fail-loud.ts'
import { stopOnClosedPipe } from '../process/signals.ts'
import { answerTo, columns, parseArguments, usageError } from './arguments.ts'
import { COMMANDS } from './commands.ts'

const BIN_NAME = 'cordis-boot'

/** Runs the command that `proc.argv` names. What it throws, `installFailLoud` reports. */
export async function main(proc: NodeJS.Process): Promise<void> {
  const exit = exitOf(BIN_NAME, proc)
  stopOnClosedPipe(proc, exit)
  const status = await dispatch(proc.argv.slice(2), proc, exit)
  if (status !== undefined) exit.leave(status)
}

async function dispatch(
  [name, ...rest]: string[],
  proc: NodeJS.Process,
  exit: Exit,
): Promise<number | undefined> {
  const print = (text: string): number => {
    proc.stdout.write(text)
    return STATUS.done
  }
  if (name === undefined) throw usageError(BIN_NAME, 'no command was given')
  if (name === 'help') return dispatch([...rest, '--help'], proc, exit)
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined
  if (command) {
    const args = parseArguments(BIN_NAME, rest, command)
    const answer = answerTo(BIN_NAME, args, command)
    return answer === undefined
      ? (await command.load()).run({ name: BIN_NAME, args, proc, exit })
      : print(answer)
  }
  if (!name.startsWith('-')) {
    const hint = /\.(?:ya?ml|json)$/.test(name)
      ? `did you mean "run ${name}"?`
      : didYouMean(name, Object.keys(COMMANDS))
    throw usageError(BIN_NAME, `unknown command "${name}"`, hint)
  }
  const list = columns(Object.values(COMMANDS).map(({ usage, summary }) => [usage, summary]))
  const syntax = {
    usage: 'COMMAND [flags]',
    summary: `Commands (the config defaults to ./cordis.yml):\n${list.trimEnd()}`,
  }
  const answer = answerTo(BIN_NAME, parseArguments(BIN_NAME, [name, ...rest], syntax), syntax)
  if (answer === undefined) throw usageError(BIN_NAME, 'the command comes before its flags')
  return print(answer)
}
