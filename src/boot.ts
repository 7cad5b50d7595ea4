import type { Context } from 'cordis'
import { BootHandle, handleOf, recordsOf } from './boot/handle.ts'
import { showProgress } from './boot/progress.ts'
import {
  type Layers,
  type PatchSource,
  type TreeSource,
  withMode,
} from './config/patches/layers.ts'
import { absolutePath } from './config/path.ts'
import { findProblems, isFailing, outlookOf } from './diagnose/index.ts'
import { aborted, cordisUnusable, prepareFailed, stallAfter } from './diagnose/lifecycle.ts'
import type { EntryRecord } from './diagnose/records/record.ts'
import { type EditOptions, Edits } from './edit/watch.ts'
import { type LoadedEnv, secretsOf } from './env/gather.ts'
import { readSettings } from './env/settings.ts'
import { envState, reporterFor } from './env/state.ts'
import { typedEnv } from './env/typed.ts'
import { throwSite } from './report/cause.ts'
import { checkOptions, KINDS, type OptionKind } from './report/options.ts'
import { errorsFirst, isFatal, type Problem, withStrictness } from './report/problem.ts'
import type { Reporter, Warn } from './report/reporter.ts'
import { maskProblems, redactorOf } from './report/secrets/redactor.ts'
import { type Deadlines, DEADLINES } from './system/deadlines.ts'
import { now, stallOf, waitFor } from './system/wait.ts'
import { installedCordis } from './tree/cordis/internals.ts'
import type { LoggedErrorListener } from './tree/logs.ts'
import { settle } from './tree/settle.ts'

export interface BootOptions {
  /** Runs once the loader is there and before any entry mounts: the place to provide services. */
  prepare?: (ctx: Context) => unknown
  /** Layers over the config: patches, or files of them. Later ones win. */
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
  /** @internal In `!!js`, `process.env` is then the values of `env`. */
  hidesProcessEnv?: boolean
  /** @internal Takes the problems that would go to `warn`, masked. */
  onProblems?: (problems: Problem[]) => void
  /** @internal Takes the errors that plugins log, masked, in place of `warn`. */
  onLoggedError?: LoggedErrorListener
  /** @internal Times each import. */
  isTimed?: boolean
  /** @internal What becomes of the edits that plugins make. */
  saving?: EditOptions['saving']
  /** @internal */
  deadlines?: Deadlines
  /** @internal A bin's layers. Its `patches` give way to the option of that name. */
  layers?: Layers
}

const OPTIONS: Record<keyof BootOptions, OptionKind> = {
  patches: KINDS.list,
  prepare: KINDS.function,
  import: KINDS.function,
  builtins: KINDS.object,
  resolveFrom: KINDS.paths,
  env: ['what loadEnv() gave', (env) => 'settings' in Object(env)],
  timeout: KINDS.milliseconds,
  strict: KINDS.boolean,
  signal: ['an AbortSignal', (signal) => 'aborted' in Object(signal)],
  warn: KINDS.function,
  hidesProcessEnv: KINDS.internal,
  onProblems: KINDS.internal,
  onLoggedError: KINDS.internal,
  isTimed: KINDS.internal,
  saving: KINDS.internal,
  deadlines: KINDS.internal,
  layers: KINDS.internal,
}

/**
 * Starts the whole tree of a config, and gives its root context. If any of it does not start, this
 * disposes what did, and rejects with a `BootError`. It writes no file, and never exits.
 */
export async function boot(
  binName: string,
  absoluteConfigPath: string,
  options: BootOptions = {},
): Promise<Context> {
  if (arguments.length > 3 || !KINDS.path[1](absoluteConfigPath))
    throw new TypeError('boot() takes a name, a config and its options')
  checkOptions('boot()', options, OPTIONS)
  const { signal } = options
  const { source, reporter, timeout, strict, deadlines } = planOf(
    binName,
    absoluteConfigPath,
    options,
  )
  const rollbackMs = Math.min(timeout, deadlines.rollback)

  // 1. Load cordis. Imported at the top, version 3 would end the process before it could say why.
  const refuseCordis = (error: unknown): never => {
    throw reporter.error([cordisProblem(error)])
  }
  const tree = await import('./tree/mount.ts').catch(refuseCordis)
  const { tracker, logs } = await Promise.resolve()
    .then(() => tree.createRoot(reporter, options.onLoggedError))
    .catch(refuseCordis)
  if (signal?.aborted) throw reporter.error([aborted(signal.reason)])

  // 2. Compose the config with its layers. Nothing starts from one that has a fault.
  const composition = new tree.Composition(source, reporter)
  const inConfig = withStrictness(composition.problems, strict)
  const explained = async (problems: Problem[], entries: EntryRecord[]): Promise<Problem[]> => {
    const { explain } = await import('./diagnose/explain.ts')
    return explain(problems, { source, entries, installs: tree.installsOf(options.resolveFrom) })
  }
  if (inConfig.some(isFatal)) throw reporter.error(await explained(inConfig.filter(isFatal), []))

  // 3. Mount it, and wait until nothing more will start.
  const handle = new BootHandle({ tracker, logs, reporter, deadlines, composition, timeout })
  const abort = (): void => void handle.stop(rollbackMs)
  signal?.addEventListener('abort', abort)
  const endProgress = showProgress(handle, reporter, deadlines.slowBoot)
  const endWatch = handle.watchDeadline(timeout)
  const giveUpAt = now() + timeout
  const mounting = tree.mount(tracker, {
    ...options,
    composition,
    reporter,
    variables: source.variables,
    typedEnv: typedEnv(options.env ?? envState.loaded?.env),
    edits: new Edits({ tracker, composition, reporter, handle, saving: options.saving }),
    // Holds `loader.await()`. The suspects are every entry's record, or none if the tree is healthy.
    isFailing: () => isFailing(handle.suspects(), strict),
  })
  let inTree = await awaitMount(Promise.race([mounting, tracker.disposal]), source.config, timeout)
  if (inTree.length === 0) {
    const unsettled = await settle(tracker, () => outlookOf(handle.suspects()), giveUpAt, deadlines)
    // 4. Check that it is healthy. Only if it is not, find out why.
    inTree = handle.diagnose(stallAfter(unsettled, timeout, deadlines), strict)
  }
  endProgress()
  endWatch()
  signal?.removeEventListener('abort', abort)
  // A file that `!!js` names is read only as it mounts. After a failure, it may never have been.
  const inLateFiles = composition.finishBoot()
  if (!inTree.some(isFatal)) inTree.push(...inLateFiles)
  const problems = withStrictness([...inConfig, ...inTree], strict)

  // 5. Give the tree to the caller, or roll it back.
  if (!tracker.isDisposed && !problems.some(isFatal)) {
    handle.markUp(problems)
    return tracker.ctx
  }
  // Disposal wipes the records.
  const entries = handle.records()
  const afterRollback = await handle.rollBack(problems, rollbackMs)
  if (handle.wasStopped) afterRollback.push(aborted(signal?.reason))
  if (afterRollback.some(isFatal))
    throw reporter.error(await explained(errorsFirst(afterRollback), entries))
  // A plugin disposed the app, and nothing was wrong.
  reporter.problems(afterRollback)
  return tracker.ctx
}

/** What the options and the `CORDIS_*` settings come to. */
interface Plan {
  source: TreeSource
  reporter: Reporter
  /** Milliseconds for the whole boot. */
  timeout: number
  strict: boolean
  /** The bounds of the shorter waits. */
  deadlines: Deadlines
}

function planOf(binName: string, configPath: string, options: BootOptions): Plan {
  const { env, patches, onProblems, deadlines = DEADLINES } = options
  const settings = env?.settings ?? readSettings(process.env)
  // The tree keeps the secrets that it starts with, even if another environment is loaded later.
  const secrets = [env ? secretsOf(env) : envState.secrets()]
  const reporter = reporterFor(
    binName,
    options.warn,
    () => secrets,
    () => settings,
  )
  if (onProblems) reporter.problems = (found) => onProblems(maskProblems(found, reporter.redactor))
  const source = {
    // A patch that is no file is placed at the call that gave it.
    caller: patches?.length ? throwSite(new Error()) : undefined,
    ...options.layers,
    config: absolutePath(configPath),
    patches,
    variables: options.hidesProcessEnv ? env?.values : undefined,
  }
  return {
    source: withMode(source, settings),
    reporter,
    timeout: options.timeout ?? settings.timeout,
    strict: options.strict ?? settings.strict,
    deadlines: { ...deadlines, stop: settings.stopTimeout ?? deadlines.stop },
  }
}

/** Throws a `BootError` when an enabled entry did not load, has failed or still waits. */
export function assertEntriesLoaded(ctx: Context, binName: string): void {
  const problems = findProblems(handleOf(ctx)?.suspects() ?? recordsOf(ctx)).filter(isFatal)
  if (problems.length === 0) return
  throw reporterFor(binName, undefined, () => redactorOf(ctx).secrets()).error(problems)
}

/** @internal Why cordis or its loader cannot be used. */
export function cordisProblem(cause: unknown): Problem {
  return cordisUnusable(cause, installedCordis())
}

/** The only code of the caller's that a mount waits for is `prepare`, so that is what can fail. */
async function awaitMount(mounting: Promise<void>, file: string, ms: number): Promise<Problem[]> {
  const end = await waitFor(mounting, ms)
  if (end !== 'done') return [prepareFailed(file, { stall: stallOf(end, ms) })]
  return mounting.then(
    () => [],
    (cause: unknown) => [prepareFailed(file, { cause })],
  )
}
