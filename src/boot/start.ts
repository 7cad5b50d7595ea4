// One boot, from loading cordis to a tree that is up or has been rolled back.

import { fileURLToPath } from 'node:url'
import type { Entry } from '@cordisjs/plugin-loader'
import type { Context } from 'cordis'
import { absolutePath } from '../config/path.ts'
import { type TreeSource, withMode } from '../config/source.ts'
import type { EntryRecord } from '../diagnose/records/record.ts'
import { aborted, cordisProblem, prepareFailed } from '../diagnose/rules/lifecycle.ts'
import { bootStatusOf, isFailing, waitingFor } from '../diagnose/verdicts.ts'
import { secretsOf, typedEnv } from '../env/loaded.ts'
import { readSettings } from '../env/settings.ts'
import { ENV_PLUGIN, envState, reporterFor } from '../env/state.ts'
import { throwSite } from '../report/cause.ts'
import { listSome } from '../report/line.ts'
import { errorsFirst, isFatal, problem, type Problem, withStrictness } from '../report/problem.ts'
import { maskProblems, type Secrets } from '../report/secrets/redactor.ts'
import { DEADLINES, now, stallOf, waitFor } from '../system/wait.ts'
import { settle } from '../tree/settle.ts'
import { Edits } from './edits/watch.ts'
import { BootHandle } from './handle.ts'
import { type BinBootOptions, EXTRAS } from './options.ts'

/** What `boot` does once it has checked its options. */
export async function start(
  binName: string,
  configPath: string,
  options: BinBootOptions,
): Promise<Context> {
  const extras = options[EXTRAS] ?? {}
  const { signal, env } = options
  const settings = env?.settings ?? readSettings(process.env)
  const { timeout = settings.timeout, strict = settings.strict } = options
  const deadlines = { ...(extras.deadlines ?? DEADLINES) }
  deadlines.stop = settings.stopTimeout ?? deadlines.stop
  const rollbackMs = Math.min(timeout, deadlines.rollback)
  // The tree keeps the secrets that it starts with, even if another environment is loaded later.
  const loaded = env ?? envState.loaded?.env
  const secrets = (): Secrets[] => (loaded ? [secretsOf(loaded)] : [])
  const reporter = reporterFor(binName, options.warn, secrets, () => settings)
  const { onProblems } = extras
  if (onProblems) reporter.problems = (found) => onProblems(maskProblems(found, reporter.redactor))
  const source = withMode(sourceOf(configPath, options), settings)

  // 1. Load cordis. Imported at the top, version 3 would end the process before it could say why.
  const { tree, tracker, logs } = await import('../tree/mount.ts')
    .then((tree) => ({ tree, ...tree.createRoot(reporter, extras.onLoggedError) }))
    .catch((error: unknown) => {
      throw reporter.error([cordisProblem(error)])
    })
  if (signal?.aborted) throw reporter.error([aborted(signal.reason)])

  // 2. Compose the config with its patches. Nothing starts from one that has a fault.
  const composition = new tree.Composition(source, reporter)
  const configProblems = withStrictness(composition.problems, strict)
  const withHints = async (problems: Problem[], entries: EntryRecord[]): Promise<Problem[]> => {
    const { addHints } = await import('../diagnose/hints.ts')
    const fallbackUrls = tree.fallbackUrlsOf(options.resolveFrom)
    return addHints(problems, { source, entries, fallbackUrls })
  }
  if (configProblems.some(isFatal))
    throw reporter.error(await withHints(configProblems.filter(isFatal), []))

  // 3. Mount it, and wait until nothing more will start.
  const parts = { tracker, logs, reporter, composition, deadlines, timeout, strict }
  const handle = new BootHandle(parts)
  const abort = (): void => void handle.stop(rollbackMs)
  signal?.addEventListener('abort', abort)
  const endProgress = showProgress(handle)
  const beganAt = now()
  const mounting = tree.mount(parts, {
    ...options,
    isTimed: extras.isTimed,
    typedEnv: typedEnv(loaded),
    edits: new Edits({ ...parts, handle, save: extras.saveEdits }),
    beforeImport: makeWayForEnvPlugin,
    isFailing: () => handle.ifUnhealthy((records) => isFailing(records, strict)) ?? false,
  })
  const mounted = Promise.race([mounting, tracker.disposal])
  let treeProblems = await awaitMount(mounted, source.config, timeout)
  if (treeProblems.length === 0) {
    const stall = await settle(parts, () => handle.ifUnhealthy(bootStatusOf), beganAt)
    // 4. Check that it is healthy. Only if it is not, find out why.
    treeProblems = handle.diagnose(stall)
  }
  endProgress()
  signal?.removeEventListener('abort', abort)
  // A file that `!!js` names is read only as it mounts. After a failure, it may never have been.
  const lateFileProblems = composition.finishBoot()
  if (!treeProblems.some(isFatal)) treeProblems.push(...lateFileProblems)
  const problems = withStrictness([...configProblems, ...treeProblems], strict)

  // 5. Give the tree to the caller, or roll it back.
  if (!tracker.isDisposed && !problems.some(isFatal)) {
    handle.finishBoot(problems)
    return tracker.ctx
  }
  // Disposal wipes the records.
  const entries = handle.records()
  const afterRollback = await handle.rollBack(problems, rollbackMs)
  if (handle.wasStopped) afterRollback.push(aborted(signal?.reason))
  if (afterRollback.some(isFatal))
    throw reporter.error(await withHints(errorsFirst(afterRollback), entries))
  // A plugin disposed the app, and nothing was wrong.
  reporter.problems(afterRollback)
  return tracker.ctx
}

function sourceOf(config: string, { env, patches, [EXTRAS]: extras }: BinBootOptions): TreeSource {
  return {
    // A patch that is no file is placed at the call that gave it.
    caller: patches?.length ? throwSite(new Error()) : undefined,
    ...extras?.patchSources,
    config: absolutePath(config),
    patches,
    variables: extras?.hidesProcessEnv ? env?.values : undefined,
  }
}

/** plugin-env sets only what is unset, so unset what the one-file `loadEnv` read from its `.env`. */
function makeWayForEnvPlugin({ options, ctx }: Entry): void {
  if (options.name === ENV_PLUGIN) envState.withdraw(fileURLToPath(new URL('.env', ctx.baseUrl)))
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

/** Says what a slow boot waits for, each time after twice as long. Returns a stop function. */
function showProgress(handle: BootHandle): () => void {
  const { logs, reporter, deadlines } = handle.parts
  const began = now()
  let timer = setTimeout(report, deadlines.slowBoot, deadlines.slowBoot).unref()
  function report(ms: number): void {
    timer = setTimeout(report, 2 * ms, 2 * ms).unref()
    const records = handle.records()
    // A boot with a failed entry ends within a few seconds, and reports that.
    if (handle.phase !== 'starting' || bootStatusOf(records).hasFailedEntry) return
    logs.release()
    const isMounted = records.some(({ options }) => options)
    const what = isMounted ? listSome(waitingFor(records)) : 'prepare() has not ended'
    if (!what) return
    const message = `still starting after ${Math.round((now() - began) / 1000)} s: ${what}`
    reporter.problems([problem('boot-slow', { message })])
  }
  return () => clearTimeout(timer)
}
