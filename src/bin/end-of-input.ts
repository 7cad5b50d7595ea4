import type { Readable } from 'node:stream'
import type { RealStdout } from '../app/stdout-guard.ts'
import { type Exit, STATUS } from '../boot/exit.ts'
import { withoutLoaderWaits } from '../diagnose/service-graph.ts'
import { findStalls } from '../diagnose/verdicts.ts'
import { isFatal, problem, type Problem } from '../report/problem.ts'
import { nextTurn, now, waitFor } from '../system/wait.ts'

type Stdin = Readable & { isTTY?: boolean; ref?: () => void; unref?: () => void }

const PROGRESS_CHECK_MS = 250

/** Stops an agent when its stdin ends, once the requests that it accepted have been answered. */
export class EndOfInput {
  /** What plugins gave to `launcher.hold`, and has not settled yet. */
  readonly #pending = new Map<Promise<unknown>, { hasDeadline: boolean }>()
  readonly #ended: Promise<unknown>
  /** Stdin ended during the boot, with nothing in it. */
  #wasEmpty = false
  #bootTimer?: NodeJS.Timeout
  readonly #stdin: Stdin
  readonly #exit: Exit

  constructor(stdin: Stdin, exit: Exit) {
    this.#stdin = stdin
    this.#exit = exit
    this.#ended = new Promise((resolve) => stdin.once('end', resolve).once('close', resolve))
    if (stdin.isTTY) return
    // This reads nothing, so a plugin still gets all of the input.
    stdin.once('readable', this.#checkForInput).once('end', this.#checkForInput)
    // An open stdin would keep a stuck boot from being seen as idle.
    stdin.unref?.()
  }

  hold(work: Promise<unknown>, hasDeadline = false): void {
    this.#pending.set(work, { hasDeadline })
    // A rejection stays unhandled, and so is reported.
    void work.finally(() => this.#pending.delete(work))
  }

  /** Call when the tree is up. `quietMs` is how long pending work may go without any output. */
  async watch(stdout: RealStdout, quietMs: number): Promise<void> {
    clearTimeout(this.#bootTimer)
    this.#stdin.off('readable', this.#checkForInput).off('end', this.#checkForInput).ref?.()
    await nextTurn()
    if (this.#wasEmpty) return this.#exit.leave(STATUS.done)
    // With no reader, the end would never be seen.
    if (this.#pending.size === 0 && this.#stdin.readableFlowing === null) this.#stdin.resume()
    await this.#ended
    await nextTurn()
    if (await this.#drain(stdout, quietMs)) return this.#exit.leave(STATUS.done)
    const message = `stdin ended, and a request was left unanswered after ${quietMs} ms without output`
    const hint = 'if it is only slow, raise --timeout'
    this.#fail([problem('request-unfinished', { message, hint })])
  }

  /** Waits for the pending work. False if it can never finish, or is quiet for too long. */
  async #drain(stdout: RealStdout, quietMs: number): Promise<boolean> {
    let progress = { bytes: stdout.bytesWritten, at: now() }
    while (this.#pending.size > 0 && this.#exit.status === undefined) {
      const allDone = Promise.all(this.#pending.keys())
      const end = await waitFor(allDone, Math.min(quietMs, PROGRESS_CHECK_MS))
      if (end === 'idle') return false
      const hasOwnDeadline = [...this.#pending.values()].some(({ hasDeadline }) => hasDeadline)
      const isWriting = stdout.bytesWritten > progress.bytes || stdout.writableLength > 0
      if (hasOwnDeadline || isWriting) progress = { bytes: stdout.bytesWritten, at: now() }
      if (this.#pending.size > 0 && now() - progress.at >= quietMs) return false
    }
    return true
  }

  readonly #checkForInput = (): void => {
    this.#wasEmpty = this.#stdin.readableLength === 0 && !this.#stdin.readableDidRead
    if (this.#wasEmpty)
      this.#bootTimer ??= setTimeout(
        () => this.#giveUpBoot(),
        this.#exit.deadlines.bootAfterInput,
      ).unref()
  }

  #giveUpBoot(): void {
    const stall = { text: ` within ${this.#exit.deadlines.bootAfterInput} ms of the end of stdin` }
    const starting = [...this.#exit.boots].filter(({ phase }) => phase === 'starting')
    // What has failed outright is reported on the way out.
    const stuck = starting
      .flatMap((handle) => findStalls(withoutLoaderWaits(handle.records()), stall))
      .filter(isFatal)
    if (stuck.length > 0) this.#fail(stuck)
  }

  #fail(problems: Problem[]): void {
    this.#exit.fail(this.#exit.reporter.error(problems))
  }
}
