import type { Readable } from 'node:stream'
import type { RealStdout } from '../app/stdout-guard.ts'
import { type Exit, STATUS } from '../boot/exit.ts'
import { findStalls } from '../diagnose/index.ts'
import { withoutHeld } from '../diagnose/promises.ts'
import { isFatal, problem, type Problem } from '../report/problem.ts'
import { nextTurn, now, waitFor } from '../system/wait.ts'

type Stdin = Readable & { isTTY?: boolean; ref?: () => void; unref?: () => void }

const PROGRESS_CHECK_MS = 250

/** Stops an agent when its stdin ends, once the requests that it accepted have been answered. */
export class EndOfInput {
  /** Each with whether it has a deadline of its own. */
  readonly #holds = new Map<Promise<unknown>, boolean>()
  readonly #ended: Promise<unknown>
  #wasEmpty = false
  #bootGrace?: NodeJS.Timeout
  readonly #stdin: Stdin
  readonly #exit: Exit

  constructor(stdin: Stdin, exit: Exit) {
    this.#stdin = stdin
    this.#exit = exit
    this.#ended = new Promise((resolve) => stdin.once('end', resolve).once('close', resolve))
    if (stdin.isTTY) return
    // This looks without taking anything. An open stdin must not hide that a stuck boot is idle.
    stdin.once('readable', this.#peek).once('end', this.#peek)
    stdin.unref?.()
  }

  hold(work: Promise<unknown>, hasDeadline = false): void {
    this.#holds.set(work, hasDeadline)
    // A rejection stays unhandled, and so is reported.
    void work.finally(() => this.#holds.delete(work))
  }

  /** Call when the tree is up. `quietMs` bounds how long held work may go without any output. */
  async watch(stdout: RealStdout, quietMs: number): Promise<void> {
    clearTimeout(this.#bootGrace)
    this.#stdin.off('readable', this.#peek).off('end', this.#peek).ref?.()
    await nextTurn()
    if (this.#wasEmpty) return this.#exit.leave(STATUS.done)
    // With no reader, the end would never be seen.
    if (this.#holds.size === 0 && this.#stdin.readableFlowing === null) this.#stdin.resume()
    await this.#ended
    await nextTurn()
    if (await this.#drain(stdout, quietMs)) return this.#exit.leave(STATUS.done)
    const message = `stdin ended, and a request was left unanswered after ${quietMs} ms without output`
    const hint = 'if it is only slow, raise --timeout'
    this.#fail([problem('request-unfinished', { message, hint })])
  }

  async #drain(stdout: RealStdout, quietMs: number): Promise<boolean> {
    let progress = { bytes: stdout.bytesWritten, at: now() }
    while (this.#holds.size > 0 && this.#exit.status === undefined) {
      if (
        (await waitFor(Promise.all(this.#holds.keys()), Math.min(quietMs, PROGRESS_CHECK_MS))) ===
        'idle'
      )
        return false
      const isBounded = [...this.#holds.values()].includes(true)
      if (isBounded || stdout.bytesWritten > progress.bytes || stdout.writableLength > 0)
        progress = { bytes: stdout.bytesWritten, at: now() }
      if (this.#holds.size > 0 && now() - progress.at >= quietMs) return false
    }
    return true
  }

  readonly #peek = (): void => {
    this.#wasEmpty = this.#stdin.readableLength === 0 && !this.#stdin.readableDidRead
    if (this.#wasEmpty)
      this.#bootGrace ??= setTimeout(
        () => this.#giveUpBoot(),
        this.#exit.deadlines.bootAfterInput,
      ).unref()
  }

  #giveUpBoot(): void {
    const stall = { text: ` within ${this.#exit.deadlines.bootAfterInput} ms of the end of stdin` }
    const starting = [...this.#exit.boots].filter(({ phase }) => phase === 'starting')
    // What has failed outright is reported on the way out.
    const stuck = starting
      .flatMap((handle) => findStalls(withoutHeld(handle.records()), stall))
      .filter(isFatal)
    if (stuck.length > 0) this.#fail(stuck)
  }

  #fail(problems: Problem[]): void {
    this.#exit.fail(this.#exit.reporter.error(problems))
  }
}
