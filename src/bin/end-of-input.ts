import type { Readable } from 'node:stream'
import type { Launcher } from '../app/launcher.ts'
import type { RealStdout } from '../app/stdout-guard.ts'
import { type Exit, STATUS } from '../boot/exit.ts'
import { withoutLoaderWaits } from '../diagnose/service-graph.ts'
import { findStalls } from '../diagnose/verdicts.ts'
import { isFatal, problem } from '../report/problem.ts'
import { nextTurn, now, waitFor } from '../system/wait.ts'

type Stdin = Readable & { isTTY?: boolean; ref?: () => void; unref?: () => void }

const PROGRESS_CHECK_MS = 250

interface EndOfInput extends Pick<Launcher, 'hold'> {
  /** Call when the tree is up. `quietMs` is how long pending work may go without any output. */
  watch(stdout: RealStdout, quietMs: number): Promise<void>
}

/** Stops an agent when its stdin ends, once the requests that it accepted have been answered. */
export function stopAtEndOfInput(stdin: Stdin, exit: Exit): EndOfInput {
  /** What plugins gave to `launcher.hold`, and has not settled yet. */
  const pending = new Map<Promise<unknown>, { hasDeadline: boolean }>()
  const ended = new Promise((resolve) => stdin.once('end', resolve).once('close', resolve))
  /** Stdin ended during the boot, with nothing in it. */
  let wasEmpty = false
  let bootTimer: NodeJS.Timeout | undefined

  function checkForInput(): void {
    wasEmpty = stdin.readableLength === 0 && !stdin.readableDidRead
    if (wasEmpty) bootTimer ??= setTimeout(giveUpBoot, exit.deadlines.bootAfterInput, exit).unref()
  }

  function hold(work: Promise<unknown>, hasDeadline = false): void {
    pending.set(work, { hasDeadline })
    // A rejection stays unhandled, and so is reported.
    void work.finally(() => pending.delete(work))
  }

  async function watch(stdout: RealStdout, quietMs: number): Promise<void> {
    clearTimeout(bootTimer)
    stdin.off('readable', checkForInput).off('end', checkForInput).ref?.()
    await nextTurn()
    if (wasEmpty) return exit.leave(STATUS.done)
    // With no reader, the end would never be seen.
    if (pending.size === 0 && stdin.readableFlowing === null) stdin.resume()
    await ended
    await nextTurn()
    if (await drain(stdout, quietMs)) return exit.leave(STATUS.done)
    const message = `stdin ended, and a request was left unanswered after ${quietMs} ms without output`
    const hint = 'if it is only slow, raise --timeout'
    exit.fail(exit.reporter.error([problem('request-unfinished', { message, hint })]))
  }

  /** Waits for the pending work. False if it can never finish, or is quiet for too long. */
  async function drain(stdout: RealStdout, quietMs: number): Promise<boolean> {
    let progress = { bytes: stdout.bytesWritten, at: now() }
    while (pending.size > 0 && exit.status === undefined) {
      const allDone = Promise.all(pending.keys())
      const end = await waitFor(allDone, Math.min(quietMs, PROGRESS_CHECK_MS))
      if (end === 'idle') return false
      const hasOwnDeadline = [...pending.values()].some(({ hasDeadline }) => hasDeadline)
      const isWriting = stdout.bytesWritten > progress.bytes || stdout.writableLength > 0
      if (hasOwnDeadline || isWriting) progress = { bytes: stdout.bytesWritten, at: now() }
      if (pending.size > 0 && now() - progress.at >= quietMs) return false
    }
    return true
  }

  if (!stdin.isTTY) {
    // This reads nothing, so a plugin still gets all of the input.
    stdin.once('readable', checkForInput).once('end', checkForInput)
    // An open stdin would keep a stuck boot from being seen as idle.
    stdin.unref?.()
  }
  return { hold, watch }
}

function giveUpBoot(exit: Exit): void {
  const stall = { text: ` within ${exit.deadlines.bootAfterInput} ms of the end of stdin` }
  const starting = [...exit.boots].filter(({ phase }) => phase === 'starting')
  // What has failed outright is reported on the way out.
  const stuck = starting
    .flatMap((handle) => findStalls(withoutLoaderWaits(handle.records()), stall))
    .filter(isFatal)
  if (stuck.length > 0) exit.fail(exit.reporter.error(stuck))
}
