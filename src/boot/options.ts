// What a caller may ask of a boot.

import type { Context } from 'cordis'
import type { PatchSource, PatchSources } from '../config/source.ts'
import type { LoadedEnv } from '../env/loaded.ts'
import type { Problem } from '../report/problem.ts'
import type { Warn } from '../report/reporter.ts'
import type { Deadlines } from '../system/wait.ts'
import type { LoggedErrorListener } from '../tree/logs.ts'
import type { SaveEdits } from './edits/edit.ts'

export interface BootOptions {
  /** Runs once the loader is there and before any entry mounts: the place to provide services. */
  prepare?: (ctx: Context) => unknown
  /** Patches for the config, or files of them. Later ones win. */
  patches?: readonly PatchSource[]
  /** Imports a plugin's module. With `(url) => import(url)`, a test runner does that. */
  import?: (url: string) => Promise<unknown>
  /** More plugins for a config to name as `cordis:<key>`. */
  builtins?: Record<string, unknown>
  /** Files, such as `import.meta.url`, to resolve packages from after the config's folder. */
  resolveFrom?: string | URL | readonly (string | URL)[]
  /** What the layered form of `loadEnv` gave. Without it, the settings come from `process.env`. */
  env?: LoadedEnv
  /** Milliseconds for the whole tree to start. Defaults to `CORDIS_BOOT_TIMEOUT_MS`, or 30000. */
  timeout?: number
  /** Makes every warning fail the boot. Defaults to `CORDIS_STRICT`. */
  strict?: boolean
  /** Gives up a boot that is under way. It has no effect on one that has ended. */
  signal?: AbortSignal
  /** Takes warnings, plugins' logs and failures after the boot. Defaults to stderr. */
  warn?: Warn
}

/** What only our own bins, tools and `bootForTest` ask for. */
export interface StartExtras {
  /** A bin's patch files, and what else it knows of its config. */
  patchSources?: PatchSources
  /** In `!!js`, `process.env` is then the values of the option `env`. */
  hidesProcessEnv?: boolean
  /** Takes the problems that would go to `warn`, masked. */
  onProblems?: (problems: Problem[]) => void
  /** Takes the errors that plugins log, masked, in place of `warn`. */
  onLoggedError?: LoggedErrorListener
  /** Times each import. */
  isTimed?: boolean
  /** Saves an edit that a plugin has made. Without it, an edit gets a warning. */
  saveEdits?: SaveEdits
  deadlines?: Deadlines
}

/**
 * A user's bin passes `launch.bootOptions()` to the public `boot`, so its extras travel in that
 * object, under this key. A symbol survives a spread, and is no option.
 */
export const EXTRAS: unique symbol = Symbol('extras')

export interface BinBootOptions extends BootOptions {
  [EXTRAS]?: StartExtras
}
