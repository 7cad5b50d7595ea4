import { dirname, join, resolve } from 'node:path'
import type { Context } from 'cordis'
import { type BinBootOptions, EXTRAS, type StartExtras } from '../boot/options.ts'
import { resolveConfigPath } from '../config-path.ts'
import { readConfigFacts } from '../config/facts.ts'
import { isReplayConfig } from '../config/path.ts'
import { type TreeSource, withMode } from '../config/source.ts'
import { gatherEnv, type GatherOptions } from '../env/layered.ts'
import { withoutUnset } from '../env/layers/layers.ts'
import type { LoadedEnv } from '../env/loaded.ts'
import { readSettings, type Settings } from '../env/settings.ts'
import { envState } from '../env/state.ts'
import type { Environment } from '../system/folders.ts'
import { runningBin } from '../system/processes.ts'
import { type Deadlines, DEADLINES } from '../system/wait.ts'
import type { Call, ProcessOptions } from './options.ts'

type OptionsAsGiven = 'declarations' | 'builtins' | 'prepare' | 'projectEnv' | 'usedVariables'

/** One app and how it is launched. Apart from its code, it is data that a worker can be given. */
export interface App extends TreeSource, Pick<ProcessOptions, OptionsAsGiven> {
  /** The bin's name. It labels the lines, and names the user's `.env` folder. */
  name: string
  /** The first of these that exists holds more declarations. The bin's own beat them. */
  declarationFiles: readonly string[]
  /** Files to resolve packages from, after the config's folder. */
  resolveFrom: readonly string[]
  /** The environment that the process was started with. */
  launch: Environment
  /** Where the search for `.env` files starts, if not in the working directory. Absolute. */
  cwd?: string
  /** Beat the launch environment, as `--env` does. */
  overrides?: Environment
  /** Beats `CORDIS_BOOT_TIMEOUT_MS`. */
  timeout?: number
  /** The file and the arguments with which `ownProcess` makes this app again. */
  bin?: readonly string[]
  /** What its command line gives to plugins. */
  call?: Call
  /** Required variables that its command can do without. */
  optional?: readonly string[]
  deadlines: Deadlines
  /** As they are before any file is read. `LoadedEnv` has the final ones. */
  settings: Settings
}

/** The parts of an app that JSON cannot hold. */
export type AppCode = Pick<
  App,
  'declarations' | 'builtins' | 'prepare' | 'patches' | 'commandPatches'
>

export type AppOptions = Pick<App, 'name'> & Partial<Omit<App, 'settings'>>

/** By default the app is the `cordis.yml` of the working directory, under the running bin. */
export function createApp(options: AppOptions): App {
  const { launch = envState.launchEnvironment(), overrides, mode, timeout } = options
  const cwd = options.cwd && resolve(options.cwd)
  const config = resolve(cwd ?? '.', options.config ?? 'cordis.yml')
  const given = { ...withoutUnset({ ...overrides }), ...withoutUnset({ CORDIS_MODE: mode }) }
  return {
    ...options,
    config,
    cwd,
    launch,
    declarationFiles: options.declarationFiles ?? declarationFilesOf(config),
    resolveFrom: options.resolveFrom ?? runningBin(),
    deadlines: options.deadlines ?? DEADLINES,
    settings: readSettings({ ...launch, ...given }, timeout),
  }
}

/** The first of these that exists holds the declarations of a config. */
export function declarationFilesOf(config: string): string[] {
  return ['mjs', 'js', 'ts'].map((extension) => join(dirname(config), `cordis.env.${extension}`))
}

/** In a replay, a bin boots the replay config in place of any other, whatever its name. */
export function withReplayConfig(app: App): App {
  const { snapshotMode } = app.settings
  const config = resolveConfigPath(pathToResolve(app.config, snapshotMode), snapshotMode)
  return { ...app, config }
}

/** `resolveConfigPath` swaps only a `cordis.yml`, so in a replay any other name is swapped here. */
export function pathToResolve(path: string, snapshotMode: string | undefined): string {
  if (snapshotMode !== 'replay' || isReplayConfig(resolveConfigPath(path, snapshotMode)))
    return path
  return path.endsWith('.json')
    ? path.replace(/json$/, 'snapshot.json')
    : `${path.replace(/\.ya?ml$/, '')}.snapshot.yml`
}

/** The environment that an app would start in. It changes nothing. */
export function envOf(app: App, more?: Partial<GatherOptions>): LoadedEnv {
  return gatherEnv({
    ...app,
    readConfig: (source) => readConfigFacts({ ...app, ...source }),
    ...more,
  })
}

/** The config and the patches that an app boots. */
export function treeOf(app: App): TreeSource {
  return withMode(app, app.settings)
}

/** The options with which an app boots. `setUp` provides the launcher, before the app's `prepare`. */
export function bootOptionsOf(
  app: App,
  env: LoadedEnv,
  setUp: (ctx: Context) => void,
  more?: StartExtras,
): BinBootOptions {
  const { builtins, patches, resolveFrom, timeout, deadlines } = app
  const prepare = (ctx: Context): unknown => {
    setUp(ctx)
    return app.prepare?.(ctx)
  }
  const extras = { patchSources: app, deadlines, ...more }
  return { builtins, patches, resolveFrom, timeout, env, prepare, [EXTRAS]: extras }
}
