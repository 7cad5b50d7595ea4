// A plugin skips a step while its checksum is unchanged. That step may still be running in an async
// effect, and may yet fail, so the new checksums are stored only once it has ended well.

import type { Fiber } from 'cordis'
import type { Exit } from '../boot/exit.ts'
import type { BootHandle } from '../boot/handle.ts'
import { identityOfFiber, usesChecksum } from '../diagnose/records/read.ts'
import { type Failure, warnAbout } from '../diagnose/records/record.ts'
import { changedChecksums, storeChecksums } from '../env/checksums.ts'
import type { LoadedEnv } from '../env/loaded.ts'
import { isFatal } from '../report/problem.ts'
import { nextTurn } from '../system/wait.ts'
import type { Tracker } from '../tree/tracker.ts'

const NOT_STORED: Failure = {
  code: 'env-checksum-not-stored',
  text: 'has async work that did not end, so the checksums were not stored',
  hint: 'read the checksum with !!js in the entry that needs it, so that only that entry is awaited',
}

export async function storeChecksumsAfterWork(
  env: LoadedEnv,
  handle: BootHandle,
  exit: Exit,
): Promise<void> {
  const { tracker } = handle.parts
  let isPending = changedChecksums(env).length > 0
  if (!isPending) return
  const storeOrWarn = (): void => {
    if (!isPending) return
    isPending = false
    const hasFailed = handle.failures().some((one) => isFatal(one) || one.code === 'effect-failed')
    // A failure is reported elsewhere.
    if (exit.hasFailed || hasFailed) return
    const [busy] = guardedWork(tracker).values()
    const warning = busy && warnAbout(identityOfFiber(busy, tracker), NOT_STORED)
    exit.reporter.problems(warning ? [warning] : storeChecksums(env))
  }
  handle.on('stopping', storeOrWarn)
  while (guardedWork(tracker).size > 0) {
    await Promise.all(guardedWork(tracker).keys())
    // A failure is noted by then, also that of a rejection which nobody handled.
    await nextTurn()
  }
  storeOrWarn()
}

/** The work that the boot did not wait for, and that a checksum may guard. */
function guardedWork(tracker: Tracker): Map<Promise<unknown>, Fiber> {
  // Where the config names no checksum, any plugin may be reading one.
  if (!tracker.entries().some(usesChecksum)) return tracker.backgroundWork
  return new Map([...tracker.backgroundWork].filter(([, { entry }]) => usesChecksum(entry)))
}
