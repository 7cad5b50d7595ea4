import type { Exit } from '../boot/exit.ts'
import type { BootHandle } from '../boot/handle.ts'
import { checksumsHeldBack } from '../diagnose/warnings.ts'
import { storeChecksums } from '../env/checksums.ts'
import type { LoadedEnv } from '../env/gather.ts'
import { isFatal, type Problem } from '../report/problem.ts'
import { nextTurn } from '../system/wait.ts'

/** A step that the checksums guard may be running in an async effect, and may yet fail. */
export async function storeChecksumsAfterWork(
  env: LoadedEnv,
  handle: BootHandle,
  exit: Exit,
): Promise<void> {
  let isDue = env.checksums.some(({ changed }) => changed)
  if (!isDue) return
  const conclude = (): void => {
    if (!isDue) return
    isDue = false
    // The failure has its own line.
    if (exit.hasFailed || handle.failures().some(isUnfinishedWork)) return
    const [work] = handle.guardedWork()
    exit.reporter.problems(work ? [checksumsHeldBack(work.entry)] : storeChecksums(env))
  }
  handle.on('stopping', conclude)
  for (let work = handle.guardedWork(); work.length > 0; work = handle.guardedWork()) {
    await Promise.all(work.map(({ ended }) => ended))
    // A failure is noted by then, also that of a rejection which nobody handled.
    await nextTurn()
  }
  conclude()
}

function isUnfinishedWork(problem: Problem): boolean {
  return isFatal(problem) || problem.code === 'effect-failed'
}
