import type { Exit } from '../boot/exit.ts'
import type { BootHandle } from '../boot/handle.ts'
import { checksumsNotStored } from '../diagnose/rules/warnings.ts'
import { storeChecksums } from '../env/checksums.ts'
import type { LoadedEnv } from '../env/loaded.ts'
import { isFatal, type Problem } from '../report/problem.ts'
import { nextTurn } from '../system/wait.ts'

/**
 * A plugin skips a step while its checksum is unchanged. That step may still be running in an async
 * effect, and may yet fail, so the new checksums are stored only once it has ended well.
 */
export async function storeChecksumsAfterWork(
  env: LoadedEnv,
  handle: BootHandle,
  exit: Exit,
): Promise<void> {
  let isPending = env.checksums.some(({ changed }) => changed)
  if (!isPending) return
  const storeOrWarn = (): void => {
    if (!isPending) return
    isPending = false
    // A failure is reported elsewhere.
    if (exit.hasFailed || handle.failures().some(isFailedWork)) return
    const [work] = handle.checksumGuardedWork()
    exit.reporter.problems(work ? [checksumsNotStored(work.entry)] : storeChecksums(env))
  }
  handle.on('stopping', storeOrWarn)
  for (
    let work = handle.checksumGuardedWork();
    work.length > 0;
    work = handle.checksumGuardedWork()
  ) {
    await Promise.all(work.map(({ ended }) => ended))
    // A failure is noted by then, also that of a rejection which nobody handled.
    await nextTurn()
  }
  storeOrWarn()
}

function isFailedWork(problem: Problem): boolean {
  return isFatal(problem) || problem.code === 'effect-failed'
}
