import { Context } from 'cordis'
import type { PatchSource, TreeSource } from '../config/layers.ts'
import { withMode } from '../config/layers.ts'
import { readOutline } from '../config/outline.ts'
import { findProblems } from '../diagnose/index.ts'
import { showProgress } from '../diagnose/progress.ts'
import { doubtsAbout } from '../diagnose/values.ts'
import { type LoadedEnv, secretsOf } from '../env/gather.ts'
import { readSettings } from '../env/settings.ts'
import { envState, reporterFor } from '../env/state.ts'
import { describeCause, describeThrow } from '../report/cause.ts'
import { distinct, errorsFirst, isFatal, type Problem, withStrictness } from '../report/problem.ts'
import { maskProblems, redactorOf } from '../report/redactor.ts'
import type { Warn } from '../report/reporter.ts'
import { type Deadlines, DEADLINES } from '../system/deadlines.ts'
import { now, stallOf, waitFor } from '../system/wait.ts'
import { Composition } from './composition.ts'
import { setExpressionGlobal } from './cordis-internals.ts'
import { announceBoot } from './find-boot.ts'
import { BootHandle } from './handle.ts'
import { installsOf } from './import-plugin.ts'
import { showLogs } from './logs.ts'
import { mountConfig, mountLoader } from './mount.ts'
import { settle, type Settled } from './settle.ts'
import { Tracker } from './tracker.ts'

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
  /** Milliseconds for the whole tree to start. Defaults to `CORDIS_BOOT_TIMEOUT_MS`, or 30000. */
  timeout?: number
  /** Makes every warning fail the boot. Defaults to `CORDIS_STRICT`. */
  strict?: boolean
  /** Gives up a boot that is under way. It has no effect on one that has ended. */
  signal?: AbortSignal
  /** Takes warnings, plugins' logs and failures after the boot. Defaults to stderr. */
  warn?: Warn
  /** What the layered form of `loadEnv` gave. By default, the settings come from `process.env`. */
  env?: LoadedEnv
  /** @internal In `!!js`, `process.env` is then the values of `env`. */
  hidesProcessEnv?: boolean
  /** @internal Takes the problems that would go to `warn`, masked. `warn` then gets only logs. */
  onProblems?: (problems: Problem[]) => void
  /** @internal */
  deadlines?: Deadlines
  /** @internal The layers above the mode's. */
  layers?: Pick<TreeSource, 'userPatch' | 'lastPatches' | 'caller'>
  /** @internal Takes the place of `process.env`, for our settings and for `!!js`. */
  ownEnv?: LoadedEnv
}

/** The course of one boot: check the config, mount it, wait, judge, and roll back if need be. */
export async function start(
  binName: string,
  configFile: string,
  options: BootOptions,
): Promise<Context> {
  const { signal, env = options.ownEnv, deadlines: usual = DEADLINES } = options
  const settings = readSettings(env?.values ?? process.env, options.timeout)
  const { timeout } = settings
  const deadlines = { ...usual, stop: settings.stopTimeout ?? usual.stop }
  const strict = options.strict ?? settings.strict
  envState.handover?.reply('timeout', timeout)
  // The tree keeps the values that it starts with, even if another environment is loaded later.
  const secretsAtStart = env ? secretsOf(env) : envState.secrets()
  const reporter = reporterFor(binName, options.warn, () => [secretsAtStart])
  const { onProblems } = options
  if (onProblems) reporter.problems = (found) => onProblems(maskProblems(found, reporter.redactor))
  if (signal?.aborted) throw reporter.error([aborted(signal.reason)])

  // Nothing starts from a config with a fault. The entry at fault may have been meant to be off.
  const source = withMode(
    { ...options.layers, config: configFile, patches: options.patches },
    settings,
  )
  const outline = readOutline(source)
  const doubts = strict
    ? outline.entries.flatMap(({ options, enabled }) => (enabled ? doubtsAbout(options) : []))
    : []
  const faults = [...outline.problems, ...withStrictness(doubts, true)].filter(isFatal)
  if (faults.length > 0) throw reporter.error(distinct(faults))
  const composition = new Composition(source, outline, reporter)

  const ctx = new Context()
  redactorOf(ctx, reporter.redactor)
  if (env && (options.ownEnv || options.hidesProcessEnv))
    setExpressionGlobal(ctx, 'process', Object.create(process, { env: { value: env.values } }))
  const tracker = new Tracker(ctx)
  const flushLogs = showLogs(tracker, reporter, deadlines.logExporter)
  const handle = new BootHandle(tracker, { reporter, deadlines, flushLogs, source })
  announceBoot(ctx, handle)
  const rollbackMs = Math.min(timeout, deadlines.rollback)
  const abort = (): void => void handle.stop(rollbackMs)
  signal?.addEventListener('abort', abort)

  const endProgress = showProgress(handle, reporter, deadlines.slowBoot)
  const endWatch = handle.watchDeadline(timeout)
  const deadline = now() + timeout
  const unmounted = await mount(tracker, configFile, timeout, async () => {
    const installs = installsOf([options.resolveFrom ?? []].flat())
    await mountLoader(tracker, {
      composition,
      reporter,
      installs,
      builtins: options.builtins,
      // A mock of vitest's throws at any export that it lacks, and its copy does not.
      load: options.import && (async (url) => ({ ...Object(await options.import!(url)) })),
    })
    await options.prepare?.(ctx)
  })
  const found = unmounted
    ? [unmounted]
    : await judge(handle, settle(tracker, { deadline, timeout, deadlines }))
  const problems = withStrictness(
    [...found, ...(found.some(isFatal) ? [] : composition.unmatched())],
    strict,
  )
  endProgress()
  endWatch()
  signal?.removeEventListener('abort', abort)
  outline.documents.clear()
  tracker.busyEntries = undefined
  flushLogs()

  if (!tracker.isDisposed && !problems.some(isFatal)) {
    handle.markUp(problems)
    return ctx
  }
  const all = await handle.rollBack(problems, rollbackMs)
  if (handle.wasStopped) all.push(aborted(signal?.reason))
  if (all.some(isFatal)) throw reporter.error(errorsFirst(all))
  // A plugin disposed the app, and nothing was wrong.
  reporter.problems(all)
  return ctx
}

/** Runs `prepare` and mounts the config. Gives the problem that kept it from that, if any. */
async function mount(
  tracker: Tracker,
  file: string,
  timeout: number,
  prepare: () => Promise<void>,
): Promise<Problem | undefined> {
  const failed = (text: string, cause?: unknown): Problem => {
    return {
      code: 'prepare-failed',
      severity: 'error',
      message: `prepare() ${text}`,
      position: { file },
      cause,
    }
  }
  try {
    const prepared = Promise.race([prepare(), tracker.disposal])
    const end = await waitFor(prepared, timeout)
    if (end !== 'done') return failed(`did not finish${stallOf(end, timeout).text}`)
    await prepared
    if (!tracker.isDisposed) await mountConfig(tracker, file)
  } catch (cause) {
    return failed(`failed: ${describeThrow(cause)}`, cause)
  }
}

async function judge(
  handle: BootHandle,
  settling: Promise<Settled | undefined>,
): Promise<Problem[]> {
  const settled = await settling
  if (!settled) return handle.failures()
  return distinct([...handle.interruptedStarts(), ...findProblems(settled.records, settled.stall)])
}

function aborted(cause: unknown): Problem {
  return {
    code: 'aborted',
    severity: 'error',
    message: `the boot was stopped${cause ? `: ${describeCause(cause)}` : ''}`,
    cause,
  }
}
