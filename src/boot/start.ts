import { Context } from 'cordis'
import { readOutline } from '../config/outline.ts'
import { BootError } from '../report/boot-error.ts'
import { describeCause, describeThrow } from '../report/cause.ts'
import { isFatal, type Problem, warnOf, warnOnStderr } from '../report/problem.ts'
import { installsOf } from './import-plugin.ts'
import { showLogs } from './logs.ts'
import { mountConfig, mountLoader } from './mount.ts'
import type { BootOptions } from './options.ts'
import { distinct, findProblems } from './rules.ts'
import { RunningTree } from './running.ts'
import { settle, stallOf } from './settle.ts'
import { Tracker } from './tracker.ts'
import { now, waitFor } from './wait.ts'

const DEFAULT_TIMEOUT_MS = 30_000
const ROLLBACK_MS = 2000

/** The course of one boot: check the config, mount it, wait, judge, and roll back if need be. */
export async function start(binName: string, configFile: string, options: BootOptions): Promise<Context> {
  const { signal, warn = warnOnStderr } = options
  const timeout = [options.timeout, process.env.CORDIS_BOOT_TIMEOUT_MS].map(Number).find((ms) => ms > 0) ?? DEFAULT_TIMEOUT_MS
  if (signal?.aborted) throw new BootError(binName, [aborted(signal.reason)])

  // Nothing starts from a config that is known to be wrong, where the entry at fault may be one that was meant to be off.
  const { documents, problems: configProblems } = readOutline(configFile)
  if (configProblems.some(isFatal)) throw new BootError(binName, distinct(configProblems.filter(isFatal)))

  const tracker = new Tracker(new Context())
  const report = (problems: readonly Problem[]): void => warnOf(binName, problems, warn)
  const tree = new RunningTree(tracker, report)
  const releaseLogs = showLogs(tracker, binName, warn)
  const rollbackMs = Math.min(timeout, ROLLBACK_MS)
  const abort = (): void => void tree.stop(rollbackMs)
  signal?.addEventListener('abort', abort)

  const problems = await startTree(tree, configFile, timeout, async () => {
    const installs = installsOf([options.resolveFrom ?? []].flat())
    await mountLoader(tracker, { binName, configFile, documents, report, installs, builtins: options.builtins })
    await options.prepare?.(tracker.ctx)
  })
  signal?.removeEventListener('abort', abort)
  documents.clear()
  tracker.stirring = undefined
  releaseLogs()

  if (!tracker.isDisposed && !problems.some(isFatal)) {
    tree.markUp(problems)
    return tracker.ctx
  }
  const all = await tree.rollBack(problems, rollbackMs)
  const errors = [...all.filter(isFatal), ...tree.wasStopped ? [aborted(signal?.reason)] : []]
  const warnings = all.filter((problem) => !isFatal(problem))
  if (errors.length > 0) throw new BootError(binName, [...errors, ...warnings])
  // A plugin disposed the app, with nothing amiss.
  report(warnings)
  return tracker.ctx
}

async function startTree(tree: RunningTree, file: string, timeout: number, prepare: () => Promise<void>): Promise<Problem[]> {
  const { tracker } = tree
  const deadline = now() + timeout
  const refuse = (text: string, cause?: unknown): Problem[] => {
    return [{ code: 'prepare-failed', severity: 'error', message: `the step before the config ${text}`, position: { file }, cause }]
  }
  try {
    const prepared = Promise.race([prepare(), tracker.disposal])
    const end = await waitFor(prepared, timeout)
    if (end !== 'done') return refuse(`did not finish${stallOf(end, timeout).text}`)
    await prepared
    if (!tracker.isDisposed) await mountConfig(tracker, file)
  } catch (cause) {
    return refuse(`failed: ${describeThrow(cause)}`, cause)
  }
  const settled = await settle(tracker, deadline, timeout)
  return settled ? distinct([...tree.cutStarts(), ...findProblems(settled.records, settled.stall)]) : tree.failures()
}

function aborted(cause: unknown): Problem {
  return { code: 'aborted', severity: 'error', message: `the boot was stopped${cause ? `: ${describeCause(cause)}` : ''}`, cause }
}
