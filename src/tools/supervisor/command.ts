import type { App } from '../../app/app.ts'
import { usageError } from '../../app/arguments.ts'
import { spellFlags } from '../../app/flags.ts'
import { appOf, hostOf, type Invocation } from '../../app/invocation.ts'
import { takesConfig } from '../../app/options.ts'
import { EXTRAS } from '../../boot/options.ts'
import type { SuperviseOptions } from './supervised-app.ts'
import { Supervisor } from './supervisor.ts'

export async function run(invocation: Invocation): Promise<number> {
  const { name, args, proc, exit } = invocation
  const { config, rest: command, flags, mode, overrides, timeout } = args
  if (command && !command[0]) throw usageError(name, 'no program follows --')
  if (command && args.patches.length > 0)
    throw usageError(name, '--patch does not reach another program', 'put it after --')
  const options: SuperviseOptions = {
    ...(command && { config, command, mode, overrides, timeout }),
    watch: flags.watch === true,
    stopTimeout: Number(flags['stop-timeout']) || undefined,
    [EXTRAS]: { deadlines: exit.deadlines, own: command ? undefined : ownApp(invocation) },
    warn: (line) => exit.outputs.print(line),
  }
  return new Supervisor(name, options).run(proc)
}

/** This bin again, with its first command unless one was named. `--env` goes as variables. */
function ownApp(invocation: Invocation): { app: App; isAgent: boolean } {
  const { options, args, proc } = invocation
  const [first] = Object.keys(options.commands ?? {})
  const command = args.command ?? first
  const app = appOf({ ...invocation, args: { ...args, command } }, hostOf(invocation))
  const namesConfig = command === undefined || takesConfig(options.commands![command])
  // What a bin has parsed itself stands before the arguments that it gave us.
  const parsedByBin = options.argv ? proc.argv.slice(2, -options.argv.length) : []
  const bin = [
    proc.argv[1]!,
    ...parsedByBin,
    ...(command?.split(' ') ?? []),
    ...(args.config === undefined ? [] : [namesConfig ? app.config : `--config=${app.config}`]),
    ...spellFlags({ ...args.own, safe: args.flags.safe ?? args.own.safe }),
    ...app.lastPatches!.map((file) => `--patch=${file as string}`),
    ...(args.timeout ? [`--timeout=${args.timeout}`] : []),
    ...(args.words.length > 0 ? ['--', ...args.words] : []),
  ]
  return { app: { ...app, bin }, isAgent: options.agent === true }
}
