import type { Environment } from '../../env/layers.ts'
import type { Warn } from '../../report/problem.ts'

export interface SuperviseOptions {
  /** The program and its arguments. By default, `cordis-boot run` with `config`. */
  command?: readonly string[]
  /** The config to check and watch, with the declarations beside it. Defaults to `cordis.yml`, which a command need not have. */
  config?: string
  /** Restart when the config, its includes, the `.env` files or the declarations change. */
  watch?: boolean
  mode?: string
  /** Beat the launch environment, as `--env` does. */
  overrides?: Environment
  /** Milliseconds for a boot, and for each step of a check. */
  timeout?: number
  /** Milliseconds between the signal that stops the app and SIGKILL. Defaults to 10000. */
  stopTimeout?: number
  /** Receives each labelled line. By default they go to stderr. */
  warn?: Warn
}

/** Runs an app, and restarts it with a fresh environment. It handles this process's signals until it gives the status to exit with. */
export async function supervise(binName: string, options: SuperviseOptions = {}, proc: Pick<NodeJS.Process, 'on' | 'off'> = process): Promise<number> {
  const { Supervisor } = await import('./supervisor.ts')
  return new Supervisor(binName, options, proc).run()
}
