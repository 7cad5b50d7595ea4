import type { Context } from 'cordis'
import type { Warn } from '../report/problem.ts'

export interface BootOptions {
  /** Runs once the loader is there and before any entry mounts: the place to provide services. */
  prepare?: (ctx: Context) => unknown
  /** More plugins for a config to name as `cordis:<key>`. */
  builtins?: Record<string, unknown>
  /** Files, such as `import.meta.url`, to resolve packages from after the config's folder and before the running bin. */
  resolveFrom?: string | URL | readonly (string | URL)[]
  /** Milliseconds for the whole tree to start. Defaults to `CORDIS_BOOT_TIMEOUT_MS`, or 30000. */
  timeout?: number
  /** Gives up a boot that is under way. It has no effect on one that has ended. */
  signal?: AbortSignal
  /** Takes the lines that do not stop the app: warnings, plugins' logs and later failures. Defaults to stderr. */
  warn?: Warn
}
