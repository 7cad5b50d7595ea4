import type { Readable, Writable } from 'node:stream'
import type {} from 'cordis'
import { STATUS } from '../boot/exit.ts'
import { type ProjectOrigin, projectOrigin } from '../env/layers/project-origin.ts'
import type { LoadedEnv } from '../env/loaded.ts'
import type { Reporter } from '../report/reporter.ts'
import type { Environment } from '../system/folders.ts'
import type { Call, CallOf, ValuesOf } from './options.ts'

/** The service `launcher`: what a plugin may ask of the process that runs it. */
export interface Launcher extends Partial<Call> {
  /** The bin's name, which labels its lines. */
  readonly name: string
  /** The variables that the tree was started with. In a test, `process.env` does not have them. */
  readonly env?: Environment
  /** The declared variables, typed: what `env.NAME` gives in `!!js`. */
  readonly values?: Readonly<Record<string, unknown>>
  readonly state: 'starting' | 'ready' | 'stopping'
  /**
   * Resolves once the whole boot has succeeded, and otherwise never. Do not await it in `apply`,
   * since the boot waits for `apply`.
   */
  readonly ready: Promise<void>
  readonly stdin: Readable & { isTTY?: boolean }
  /** The real stdout, even while `process.stdout` is sent to stderr. */
  readonly stdout: Writable & { isTTY?: boolean }
  /** Prints one labelled line on stderr, with secrets masked. */
  warn(message: string): void
  /** The project's `.env` file and line that gave this variable its value, if one did. */
  projectOrigin(variable: string): ProjectOrigin | undefined
  /**
   * When stdin ends, an agent waits for `work`, within a bound, before it stops. With `hasDeadline`,
   * the default bound is lifted while that work lasts.
   */
  hold(work: Promise<unknown>, hasDeadline?: boolean): void
  /** @internal Where a plugin may keep what outlasts a start. A test and a replay have none. */
  readonly stateFolder?: string
  /** @internal Each variable, with where it was set. */
  readonly variables?: LoadedEnv['variables']
  /** @internal A test was given an app, whose own code may do what no plugin does. */
  readonly isTestOfApp?: boolean
  /** Disposes the tree and ends the process. */
  exit(status?: number): void
  /** Ends the process with status 75, which asks its supervisor for a fresh start. */
  restart(): void
}

/** Add `app: typeof app` to this interface, and `ctx.launcher` has that app's types. */
export interface Register {}

type RegisteredApp = Register extends { app: infer App } ? App : undefined

/** What a plugin gets. A stand-in of your own may leave out the optional members of `Launcher`. */
export interface FullLauncher<App = RegisteredApp> extends Omit<
  Launcher,
  'command' | 'flags' | 'values'
> {
  readonly command?: CallOf<App>['command']
  readonly args: readonly string[]
  /** Those that were given, or have a default. */
  readonly flags: Partial<CallOf<App>['flags']>
  readonly env: Environment
  readonly values: Readonly<ValuesOf<App>>
}

declare module 'cordis' {
  interface Context {
    get launcher(): FullLauncher
    set launcher(value: Launcher)
  }
}

/** Marks the launcher of `check --boot`. Shared, since a project may have its own copy of us. */
export const TRIAL_BOOT: unique symbol = Symbol.for('cordis-boot.rehearsal')

/** @internal */
interface LauncherHost {
  warn: Reporter['line']
  env: () => LoadedEnv
  /** Called only on use, since Node takes time to open its own. */
  stdin: () => Launcher['stdin']
  stdout: Launcher['stdout']
  isStopping: () => boolean
  exit: (status: number) => void
  hold?: Launcher['hold']
  stateFolder?: () => string | undefined
}

/** @internal The launcher of a bin, of `check --boot` or of a test. */
export function createLauncher(
  { name, call }: { name: string; call?: Call },
  host: LauncherHost,
): { launcher: FullLauncher; markReady: () => void } {
  const { stdout, warn, hold = () => {} } = host
  let isReady = false
  let announce: () => void
  const launcher: FullLauncher = {
    name,
    ...(call ?? { args: [], flags: {} }),
    get env() {
      return host.env().values
    },
    get values() {
      return host.env().declared.values
    },
    get variables() {
      return host.env().variables
    },
    get stateFolder() {
      return host.stateFolder?.()
    },
    get state() {
      return host.isStopping() ? 'stopping' : isReady ? 'ready' : 'starting'
    },
    ready: new Promise((resolve) => (announce = resolve)),
    get stdin() {
      return host.stdin()
    },
    stdout,
    warn: (message) => warn(message, { severity: 'warning' }),
    projectOrigin: (variable) => projectOrigin(host.env(), variable),
    hold,
    exit: (status = STATUS.done) => host.exit(checkedStatus(status)),
    restart: () => host.exit(STATUS.restart),
  }
  const markReady = (): void => {
    isReady = true
    announce()
  }
  return { launcher, markReady }
}

/** @internal */
export function checkedStatus(status: number): number {
  // The system keeps only the low byte, so 256 would read as success.
  if (Number.isInteger(status) && status >= 0 && status <= 255) return status
  throw new RangeError(`an exit status is a whole number from 0 to 255, not ${status}`)
}
