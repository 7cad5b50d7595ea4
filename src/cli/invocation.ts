// What every command is given, and the little that several of them share.

import { dirname, join } from 'node:path'
import { absolutePath, findFile, launchConfigPath } from '../config/path.ts'
import { type App, createApp, launchSettings } from '../env/app.ts'
import type { EnvDeclarations } from '../env/declarations/define.ts'
import { importDeclarations } from '../env/declarations/import.ts'
import { readSettings } from '../env/settings.ts'
import { envState } from '../env/state.ts'
import { userConfigFolder } from '../files/folders.ts'
import type { FullOptions } from '../inspect/full.ts'
import type { Snapshot } from '../inspect/snapshot.ts'
import { escapeControls } from '../problems/line.ts'
import { Exit } from '../process/exit.ts'
import { stopOnSignals } from '../process/signals.ts'
import type { Arguments } from './arguments.ts'

/** One command line of one bin. */
export interface Invocation {
  name: string
  args: Arguments
  proc: NodeJS.Process
  exit: Exit
}

/** The app that a command line means. `config` is as it was typed. */
export function appOf(
  { name, args, exit }: Invocation,
  config = args.operand,
  builtIn?: string | URL,
): App {
  const { mode, overrides, timeout } = args
  const { snapshotMode } = readSettings({ ...process.env, ...overrides })
  const file = launchConfigPath(config ?? absolutePath(builtIn ?? 'cordis.yml'), snapshotMode)
  const lastPatches = args.patches.map((patch) => findFile(patch, ['.', dirname(file)]))
  const app = createApp({
    name,
    mode,
    overrides,
    timeout,
    lastPatches,
    config: file,
    deadlines: exit.deadlines,
  })
  // From the launch environment, since a project's `.env` must not choose a file that runs code.
  const folder = config === undefined && builtIn !== undefined && userConfigFolder(app.launch)
  return folder ? { ...app, userPatch: join(folder, name, 'cordis.patch.yml') } : app
}

/** Imports the declarations into this process, unless a supervisor has found them broken. */
export async function declarationsOf(app: App, exit: Exit): Promise<EnvDeclarations | undefined> {
  if (envState.handover?.settledFolder === dirname(app.config)) return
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
    const { resolveFull } = await import('../inspect/full.ts')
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
