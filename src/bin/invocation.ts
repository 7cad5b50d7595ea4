// What every command is given, and the little that several of them share.

import { dirname, join } from 'node:path'
import { absolutePath, findFile } from '../config/path.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import { importDeclarations } from '../env/declarations/import.ts'
import { readSettings } from '../env/settings.ts'
import { envState } from '../env/state.ts'
import { escapeControls } from '../report/line.ts'
import { userConfigFolder } from '../system/folders.ts'
import { runningBin } from '../system/processes.ts'
import type { FullOptions } from '../tools/inspect/full.ts'
import type { Snapshot } from '../tools/inspect/snapshot.ts'
import { type App, createApp, launchSettings } from './app.ts'
import { usageError } from './arguments.ts'
import type { CommandLine } from './command-line.ts'
import { launchConfigPath } from './config-path.ts'
import type { Exit } from './exit.ts'
import type { ProcessOptions } from './options.ts'
import { stopOnSignals } from './signals.ts'

/** One command line of one bin. */
export interface Invocation {
  name: string
  options: ProcessOptions
  args: CommandLine
  proc: NodeJS.Process
  exit: Exit
}

/** The app that a command line means. */
export function appOf({ name, options, args, proc, exit }: Invocation): App {
  const { mode, overrides, timeout, command } = args
  const { defaultConfig, declarations, builtins, projectEnv } = options
  const { snapshotMode } = readSettings({ ...process.env, ...overrides })
  const usual = absolutePath(defaultConfig ?? 'cordis.yml')
  const config = launchConfigPath(args.config ?? usual, snapshotMode)
  const isBuiltIn = args.config === undefined && defaultConfig !== undefined
  const spec = options.commands?.[command!]
  const patches = [...(options.patches ?? []), ...(spec?.patches ?? [])]
  const defaults = Object.entries({ ...options.flags, ...spec?.flags }).flatMap(([flag, option]) =>
    option.default === undefined ? [] : [[flag, option.default]],
  )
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
    patches: patches.map((patch) =>
      typeof patch === 'string' ? findFile(patch, [dirname(usual)]) : patch,
    ),
    lastPatches: args.patches.map((patch) => findFile(patch, ['.', dirname(config)])),
    caller: { file: proc.argv[1]! },
    resolveFrom: [...[options.resolveFrom ?? []].flat().map(String), ...runningBin()],
    bin: proc.argv.slice(1),
    call: { command, args: args.words, flags: { ...Object.fromEntries(defaults), ...args.own } },
    deadlines: exit.deadlines,
  })
  // From the launch environment, since a project's `.env` must not choose a file that runs code.
  const folder = isBuiltIn && userConfigFolder(app.launch)
  return folder ? { ...app, userPatch: join(folder, name, 'cordis.patch.yml') } : app
}

/** A flag's value that its variable's declaration refuses is wrong usage. */
export function checkFlagValues(
  { name, options, args }: Invocation,
  declarations?: EnvDeclarations,
): void {
  const flags = { ...options.flags, ...options.commands?.[args.command!]?.flags }
  for (const flag of Object.keys(args.own)) {
    const { env = '' } = flags[flag]!
    const reading = declarations?.variables[env]?.read(args.overrides[env]!)
    if (reading && 'complaint' in reading) throw usageError(name, `--${flag} ${reading.complaint}`)
  }
}

/** Imports the declarations into this process, unless a supervisor has found them broken. */
export async function declarationsOf(app: App, exit: Exit): Promise<EnvDeclarations | undefined> {
  if (envState.handover?.settledFolder === dirname(app.config)) return app.declarations
  const { declarations, problem } = await importDeclarations(app, launchSettings(app).timeout)
  if (problem) throw exit.reporter.error([problem])
  return declarations
}

/** Gives the function that takes a full snapshot. Its worker is stopped when this process is. */
export function fullResolver(
  { proc, exit }: Invocation,
  app: App,
  options: Partial<FullOptions> = {},
): () => Promise<Snapshot> {
  stopOnSignals(proc, exit)
  return async () => {
    const { resolveFull } = await import('../tools/inspect/full.ts')
    return resolveFull(app, {
      kind: 'preview',
      writesCache: true,
      signal: exit.leaving,
      ...options,
    })
  }
}

export function toJson(value: unknown): string {
  // JSON leaves these as they are, and a terminal obeys them.
  return `${JSON.stringify(value, undefined, 2).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escapeControls)}\n`
}
