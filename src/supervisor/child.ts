import { type ChildProcess, spawn } from 'node:child_process'
import { closeSync } from 'node:fs'
import { setTimeout as sleep } from 'node:timers/promises'
import { type BootStep, NOTE_FD, readNote } from '../env/note.ts'
import type { Environment } from '../files/folders.ts'
import { isLiving, signalAll, withDescendants } from '../files/processes.ts'

export interface Ending {
  status: number | null
  signal: NodeJS.Signals | null
  /** Why it never started. */
  error?: unknown
  uptime: number
  /** What cordis-boot bins, in it or below it, said of their boot. */
  steps: ReadonlySet<BootStep>
}

const POLL_MS = 20

/** One run of the app. */
export class Child {
  ending?: Ending
  readonly #process?: ChildProcess
  readonly #note: number | undefined
  readonly #startedAt = performance.now()
  readonly #onEnd: () => void
  #family = new Set<number>()

  /** It takes `note` over, and closes it. */
  constructor(
    [file, ...args]: readonly string[],
    env: Environment,
    note: number | undefined,
    onEnd: () => void,
  ) {
    this.#note = note
    this.#onEnd = onEnd
    try {
      const stdio = [
        0,
        1,
        2,
        ...Array<'ignore'>(NOTE_FD - 3).fill('ignore'),
        note ?? 'ignore',
      ] as const
      this.#process = spawn(file!, args, { env, stdio: [...stdio] })
      this.#process.on('exit', (status, signal) => this.#end({ status, signal }))
      this.#process.on(
        'error',
        (error) => this.#process!.pid ?? this.#end({ status: null, signal: null, error }),
      )
    } catch (error) {
      this.#end({ status: null, signal: null, error })
    }
  }

  steps(): ReadonlySet<BootStep> {
    return this.ending?.steps ?? new Set(this.#replies().map(({ step }) => step))
  }

  signal(signal: NodeJS.Signals): void {
    this.#process?.kill(signal)
  }

  kill(): void {
    signalAll(this.#findFamily(), 'SIGKILL')
    this.signal('SIGKILL')
  }

  /**
   * Ends it and whatever it has started. False if that took SIGKILL. If a terminal has sent the
   * signal already, a program that is not ours gets time first: it may take a second as "end now".
   */
  async stop(signal: NodeJS.Signals, ms: number, terminalSentIt = false): Promise<boolean> {
    const deadline = performance.now() + ms
    const family = this.#findFamily()
    const ours = new Set(this.#replies().map(({ pid }) => pid))
    const reportingBins = [...family].filter((pid) => ours.has(pid) && pid !== this.#process?.pid)
    const isOver = (): boolean => Boolean(this.ending) && ![...this.#family].some(isLiving)
    const until = async (isDone: () => boolean, limit: number): Promise<boolean> => {
      while (!isDone() && performance.now() < limit) await sleep(POLL_MS)
      return isDone()
    }

    // A wrapper such as `sh -c` passes no signal on.
    signalAll(reportingBins, signal)
    if (terminalSentIt && !ours.has(this.#process!.pid!)) await until(isOver, deadline - ms / 2)
    this.signal(signal)
    if (await until(() => Boolean(this.ending), deadline))
      signalAll([...family].filter(isLiving), signal)
    if (await until(isOver, deadline)) return true
    this.kill()
    await until(isOver, performance.now() + ms)
    return false
  }

  /** It is kept, since a process whose parent has ended can no longer be traced to it. */
  #findFamily(): ReadonlySet<number> {
    return (this.#family = withDescendants([
      ...this.#family,
      ...(this.ending ? [] : [this.#process!.pid!]),
    ]))
  }

  #replies(): { pid: number; step: BootStep }[] {
    return (this.#note !== undefined && !this.ending && readNote(this.#note)?.steps) || []
  }

  #end(how: Pick<Ending, 'status' | 'signal' | 'error'>): void {
    this.ending = { ...how, uptime: performance.now() - this.#startedAt, steps: this.steps() }
    if (this.#note !== undefined) closeSync(this.#note)
    this.#onEnd()
  }
}
