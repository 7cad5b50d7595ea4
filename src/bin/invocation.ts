// One command line of one bin, and the app that it means.

import { dirname, join } from 'node:path'
import { absolutePath, findFile } from '../config/path.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import { userConfigFolder } from '../system/folders.ts'
import type { Supervision } from '../system/note.ts'
import { runningBin } from '../system/processes.ts'
import {
  type App,
  createApp,
  importAppDeclarations,
  misspeltFlagVariable,
  withReplayConfig,
} from './app.ts'
import { type CommandLine, usageError } from './arguments.ts'
import type { Exit } from './exit.ts'
import { secretsInFlag } from './flags.ts'
import type { FlagOption, ProcessOptions } from './options.ts'

/** One command line of one bin. */
export interface Invocation {
  name: string
  options: ProcessOptions
  args: CommandLine
  /** The app that the command line means. */
  app: App
  proc: NodeJS.Process
  exit: Exit
  supervisor?: Supervision
}

/** The app that a command line means. */
export function appOf({ name, options, args, proc, exit }: Omit<Invocation, 'app'>): App {
  const { mode, overrides, timeout, command } = args
  const { defaultConfig, declarations, builtins, projectEnv, commands = {} } = options
  const usual = usualConfig(options)
  const config = args.config ?? usual
  const isBuiltIn = args.config === undefined && defaultConfig !== undefined
  const patches = [...(options.patches ?? []), ...(commands[command!]?.patches ?? [])]
  const defaults = Object.entries(ownFlagsOf(options, command)).flatMap(([flag, option]) =>
    option.default === undefined ? [] : [[flag, option.default]],
  )
  const flagVariables = [options, ...Object.values(commands)]
    .flatMap(({ flags = {} }) => Object.entries(flags))
    .flatMap(([flag, { env }]) => (env ? [[flag, env] as const] : []))
  const app = createApp({
    name,
    config,
    mode,
    overrides,
    timeout,
    declarations,
    declarationFiles: declarations && isBuiltIn ? [] : undefined,
    builtins,
    projectEnv,
    usedVariables: options.usedVariables,
    patches: patches.map((patch) =>
      typeof patch === 'string' ? findFile(patch, [dirname(usual)]) : patch,
    ),
    lastPatches: args.patches.map((patch) => findFile(patch, ['.', dirname(config)])),
    caller: { file: proc.argv[1]! },
    resolveFrom: [...[options.resolveFrom ?? []].flat().map(String), ...runningBin()],
    bin: proc.argv.slice(1),
    call: { command, args: args.words, flags: { ...Object.fromEntries(defaults), ...args.own } },
    flagVariables,
    deadlines: exit.deadlines,
  })
  // From the launch environment, since a project's `.env` must not choose a file that runs code.
  const folder = isBuiltIn && userConfigFolder(app.launch)
  const userPatch = folder ? join(folder, name, 'cordis.patch.yml') : undefined
  return withReplayConfig({ ...app, userPatch })
}

/** The config of a command line that names none. */
export function usualConfig({ defaultConfig = 'cordis.yml' }: ProcessOptions): string {
  return absolutePath(defaultConfig)
}

function ownFlagsOf(options: ProcessOptions, command?: string): Record<string, FlagOption> {
  return { ...options.flags, ...options.commands?.[command!]?.flags }
}

/** Throws for a flag whose variable is misspelt, or whose value its variable's declaration refuses. */
export function checkFlags(
  { name, options, args, app, exit }: Invocation,
  declarations: EnvDeclarations | undefined,
): void {
  const misspelt = misspeltFlagVariable(app, declarations)
  if (misspelt) throw exit.reporter.error([misspelt])
  const flags = ownFlagsOf(options, args.command)
  for (const flag of Object.keys(args.own)) {
    const { env = '' } = flags[flag]!
    const reading = declarations?.variables[env]?.read(args.overrides[env]!)
    if (reading && 'complaint' in reading) throw usageError(name, `--${flag} ${reading.complaint}`)
  }
}

/** The secrets in the bin's own flags and in `--env`. */
export function commandLineSecrets(
  { options, args, app }: Invocation,
  declarations: EnvDeclarations | undefined,
): string[] {
  const flags = ownFlagsOf(options, args.command)
  const fields = declarations?.variables ?? {}
  return [
    ...Object.entries(app.call!.flags).flatMap(([flag, given]) => {
      const { env = '' } = flags[flag]!
      return secretsInFlag(given, [flag, env], fields[env])
    }),
    ...Object.entries(args.overrides).flatMap(([variable, value]) =>
      secretsInFlag(value, [variable], fields[variable]),
    ),
  ]
}

/** Imports the app's declarations into this process. */
export async function declarationsOf(app: App, exit: Exit): Promise<EnvDeclarations | undefined> {
  const { declarations, problem } = await importAppDeclarations(app)
  if (problem) throw exit.reporter.error([problem])
  return declarations
}
