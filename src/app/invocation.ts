// One command line of one bin, and the app that it means.

import { dirname, join } from 'node:path'
import type { Exit } from '../boot/exit.ts'
import { absolutePath, findFile } from '../config/path.ts'
import type { PatchSource } from '../config/source.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import { secretsInValue } from '../report/secrets/forms.ts'
import { isSecretName } from '../report/secrets/names.ts'
import { userConfigFolder } from '../system/folders.ts'
import { runningBin } from '../system/processes.ts'
import { type App, type AppOptions, createApp, withReplayConfig } from './app.ts'
import { type CommandLine, usageError } from './arguments.ts'
import { importDeclarations } from './declarations.ts'
import { ownFlagsOf } from './flags.ts'
import type { FlagValues, ProcessOptions } from './options.ts'

export interface ParsedCommand {
  name: string
  options: ProcessOptions
  args: CommandLine
  app: App
}

/** A command line in the process that was given it. */
export interface Invocation extends ParsedCommand {
  proc: NodeJS.Process
  exit: Exit
}

/** The app that a command line means. `host` has what only a process or a test can say. */
export function appOf(
  { name, options, args }: Omit<ParsedCommand, 'app'>,
  host: Pick<AppOptions, 'bin' | 'caller' | 'deadlines' | 'launch'>,
): App {
  const { mode, overrides, timeout, command } = args
  const { defaultConfig, declarations, builtins, prepare, projectEnv, usedVariables } = options
  const { patches: commandPatches, optional } = options.commands?.[command!] ?? {}
  const usual = usualConfig(options)
  const config = args.config ?? usual
  const isBuiltIn = args.config === undefined && defaultConfig !== undefined
  const besideUsual = (patch: PatchSource): PatchSource =>
    typeof patch === 'string' ? findFile(patch, [dirname(usual)]) : patch
  const defaults = Object.entries(ownFlagsOf(options, command)).flatMap(([flag, option]) =>
    option.default === undefined ? [] : [[flag, option.default]],
  )
  const app = createApp({
    ...host,
    name,
    config,
    isBuiltIn,
    pluginCommand: args.hasPluginTool ? `${name} plugin` : undefined,
    mode,
    overrides,
    timeout,
    declarations,
    declarationFiles: declarations && isBuiltIn ? [] : undefined,
    optional,
    builtins,
    prepare,
    projectEnv,
    usedVariables,
    patches: options.patches?.map(besideUsual),
    commandPatches: commandPatches?.map(besideUsual),
    lastPatches: args.patches.map((patch) => findFile(patch, ['.', dirname(config)])),
    resolveFrom: [...[options.resolveFrom ?? []].flat().map(String), ...runningBin()],
    call: { command, args: args.words, flags: { ...Object.fromEntries(defaults), ...args.own } },
  })
  // From the launch environment, since a project's `.env` must not choose a file that runs code.
  const folder = isBuiltIn && !args.flags.safe && userConfigFolder(app.launch)
  const userPatch = folder ? join(folder, name, 'cordis.patch.yml') : undefined
  return withReplayConfig({ ...app, userPatch })
}

/** What a running bin adds to its app. */
export function hostOf({ proc, exit }: Pick<Invocation, 'proc' | 'exit'>): Partial<App> {
  return { bin: proc.argv.slice(1), caller: { file: proc.argv[1]! }, deadlines: exit.deadlines }
}

/** The config of a command line that names none. */
export function usualConfig({ defaultConfig = 'cordis.yml' }: ProcessOptions): string {
  return absolutePath(defaultConfig)
}

/** Throws for a flag whose value its variable's declaration refuses. */
export function checkFlagValues(
  { name, options, args }: ParsedCommand,
  declarations: EnvDeclarations | undefined,
): void {
  const flags = ownFlagsOf(options, args.command)
  for (const flag of Object.keys(args.own)) {
    const { env = '' } = flags[flag]!
    const reading = declarations?.variables[env]?.read(args.overrides[env]!)
    if (reading && 'complaint' in reading) throw usageError(name, `--${flag} ${reading.complaint}`)
  }
}

/** The secrets in the bin's own flags and in `--env`. */
export function commandLineSecrets(
  { options, app }: ParsedCommand,
  declarations: EnvDeclarations | undefined,
): string[] {
  const flags = ownFlagsOf(options, app.call!.command)
  /** The variable's declaration decides, or else the name of the flag or of the variable. */
  function secretsIn(given: FlagValues[string], flag: string, variable: string): string[] {
    const field = declarations?.variables[variable]
    return [given].flat().flatMap((value) => {
      if (typeof value !== 'string') return []
      const hasSecretName = isSecretName(flag, value) || isSecretName(variable, value)
      return field?.secret || (hasSecretName && !field?.isPublic) ? [value] : secretsInValue(value)
    })
  }
  const ofFlags = Object.entries(app.call!.flags).flatMap(([flag, given]) =>
    secretsIn(given, flag, flags[flag]?.env ?? ''),
  )
  const overrides = Object.entries({ ...app.overrides })
  return [...ofFlags, ...overrides.flatMap(([name, value]) => secretsIn(value, name, name))]
}

/** Imports the app's declarations into this process. */
export async function declarationsOf(app: App, exit: Exit): Promise<EnvDeclarations | undefined> {
  const { declarations, problem } = await importDeclarations(app)
  if (problem) throw exit.reporter.error([problem])
  return declarations
}
