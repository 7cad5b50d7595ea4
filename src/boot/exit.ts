import { exitDuringBoot, uncaughtProblem } from '../diagnose/rules/uncaught.ts'
import { reporterFor } from '../env/state.ts'
import { isFatal, type Problem } from '../report/problem.ts'
import { isReported, problemsIn, type Reporter } from '../report/reporter.ts'
import type { Secrets } from '../report/secrets/redactor.ts'
import { type Deadlines, DEADLINES } from '../system/wait.ts'
import { type BootHandle, onBoot } from './handle.ts'
import { type Output, Outputs } from './outputs.ts'

/** The little that is needed of `process`, so that a test can pass a fake. */
export interface FailLoudProcess {
  on(event: string, listener: (...args: unknown[]) => void): unknown
  off(event: string, listener: (...args: unknown[]) => void): unknown
  stderr: Output
  exit(status: number): unknown
  /** @internal */
  listeners?(event: string): unknown[]
  /** @internal */
  prependListener?(event: string, listener: (...args: unknown[]) => void): unknown
  /** @internal */
  hasUncaughtExceptionCaptureCallback?(): boolean
  stdout?: Output
  exitCode?: number | string | null
}

export const STATUS = { done: 0, failure: 1, usage: 2, restart: 75 } as const

export function statusOf(problems: readonly Problem[]): number {
  return problems.some(({ code }) => code === 'usage') ? STATUS.usage : STATUS.failure
}

/** The one way out of a process: say what is wrong, dispose every tree, flush, exit. */
export class Exit {
  /** Set once the process is on its way out. */
  status?: number
  deadlines: Deadlines = DEADLINES
  readonly outputs: Outputs
  /** Writes to stderr, and masks the secrets of the trees in `boots`. */
  readonly reporter: Reporter
  /** The trees that have booted since this was made, until they have ended well. */
  readonly boots = new Set<BootHandle>()
  readonly #leaving = new AbortController()
  /** Aborts when the way out begins. */
  readonly leaving: AbortSignal = this.#leaving.signal
  /** Stops adding to `boots`. */
  readonly close: () => void
  hasFailed = false
  /** Set by a bin that will boot a tree. It resolves once that has succeeded. */
  booted?: Promise<void>
  /** The trees that were disposed on the way out. */
  #stopped: BootHandle[] = []
  readonly #proc: FailLoudProcess

  constructor(binName: string, proc: FailLoudProcess) {
    this.#proc = proc
    this.outputs = new Outputs(proc)
    const secrets = (): Secrets[] =>
      [...this.boots, ...this.#stopped].flatMap(({ parts }) => parts.reporter.redactor.secrets())
    this.reporter = reporterFor(binName, (line) => this.outputs.print(line), secrets)
    this.close = onBoot((handle) => {
      this.boots.add(handle)
      handle.on('ended', () => this.boots.delete(handle))
    })
  }

  /** The first failure wins, since later ones mostly follow from it. */
  fail(thrown: unknown, kind = 'uncaught exception'): void {
    if (isReported(thrown)) return
    const boots = [...this.boots]
    const problems = problemsIn(thrown) ?? [
      uncaughtProblem(
        boots.flatMap((handle) => handle.records()),
        thrown,
        kind,
        boots.map((handle) => handle.runningEntry()).find(Boolean),
      ),
    ]
    const isOurDoing = this.status !== undefined && problems.some(({ code }) => code === 'aborted')
    if (this.hasFailed || isOurDoing) return
    const unreported = boots.flatMap((handle) => handle.takeUnreported())
    const isAmongThem = unreported.some(({ cause }) => cause === thrown)
    this.reporter.problems(isAmongThem ? unreported : [...unreported, ...problems])
    this.hasFailed = true
    if (this.status === STATUS.done) this.status = STATUS.failure
    this.leave(statusOf(problems))
  }

  leave(status: number): void {
    if (this.status !== undefined) return
    this.status = this.audit(status)
    this.#stopped = [...this.boots]
    const stops = this.#stopped.map((handle) => handle.stop())
    this.#leaving.abort()
    if (stops.length === 0) return this.#flushAndEnd()
    void Promise.all(stops).then((unstopped) => {
      this.status = this.audit(this.status!, this.#stopped)
      this.reporter.problems(unstopped.flat())
      this.#flushAndEnd()
    })
  }

  /** Call from inside the `exit` event, whose stack holds the caller of `process.exit`. */
  reportExitDuringBoot(status: number): void {
    const trace = new Error()
    if (this.status !== undefined || !trace.stack?.includes('process.exit')) return
    for (const handle of this.boots) {
      if (handle.phase !== 'starting') continue
      const problems = exitDuringBoot(handle.records(), trace, status, handle.runningEntry())
      this.reporter.problems(problems)
    }
  }

  /** Reports the failures that nobody has, and turns status 0 into 1 while a plugin is failed. */
  audit(status: number, boots = [...this.boots]): number {
    for (const handle of boots) {
      handle.parts.logs.release()
      if (status === STATUS.done) handle.noteAppEnding()
    }
    this.reporter.problems(boots.flatMap((handle) => handle.takeUnreported()))
    const isBroken = boots.some((handle) => handle.failures().some(isFatal))
    return status === STATUS.done && isBroken ? STATUS.failure : status
  }

  #flushAndEnd(): void {
    // A slow reader is waited for, as Node would, unless something is wrong.
    if (this.status !== STATUS.done) this.outputs.limitWait(this.deadlines.flush)
    this.outputs.flush(() => this.#proc.exit(this.status!))
  }
}
