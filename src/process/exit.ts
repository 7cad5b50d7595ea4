import { culpritOf } from '../boot/culprit.ts'
import { collectTrees } from '../boot/running.ts'
import { isBootError } from '../report/boot-error.ts'
import { describeThrow } from '../report/cause.ts'
import { isFatal, type Problem, warnOf } from '../report/problem.ts'
import { type Output, Outputs } from './outputs.ts'

/** The little that is needed of `process`, so that a test can pass a fake. */
export interface FailLoudProcess {
  on(event: string, listener: (...args: unknown[]) => void): unknown
  off(event: string, listener: (...args: unknown[]) => void): unknown
  stderr: Output
  exit(status: number): unknown
  stdout?: Output
  exitCode?: number | string | null
}

export const STATUS = { done: 0, failure: 1, usage: 2, restart: 75 } as const
/** How long plugins get to stop. */
export const STOP_MS = 5000

/** The one way out of a process: say what is wrong, dispose every tree under a deadline, flush, exit. */
export class Exit {
  /** Set once the process is on its way out. */
  status?: number
  readonly outputs: Outputs
  /** Run when the way out begins. */
  readonly onLeave = new Set<() => void>()
  /** Run just before the process ends. */
  readonly onEnd = new Set<() => void>()
  readonly booted = collectTrees()
  private hasFailed = false
  private readonly binName: string
  private readonly proc: FailLoudProcess

  constructor(binName: string, proc: FailLoudProcess) {
    this.binName = binName
    this.proc = proc
    this.outputs = new Outputs(proc)
  }

  /** The first failure wins, since later ones are mostly its echoes. */
  fail(thrown: unknown, kind = 'uncaught exception'): void {
    const problems = isBootError(thrown) ? thrown.problems : [this.uncaught(thrown, kind)]
    const isOurDoing = this.status !== undefined && problems.some(({ code }) => code === 'aborted')
    if (this.hasFailed || isOurDoing) return
    const untold = [...this.booted.trees].flatMap((tree) => tree.takeUntold())
    this.tell([...untold, ...(untold.some(({ cause }) => cause === thrown) ? [] : problems)])
    this.hasFailed = true
    if (this.status === STATUS.done) this.status = STATUS.failure
    this.leave(problems.some(({ code }) => code === 'usage') ? STATUS.usage : STATUS.failure)
  }

  leave(status: number): void {
    if (this.status !== undefined) return
    this.status = this.audit(status)
    const trees = [...this.booted.trees]
    const stops = trees.map((tree) => tree.stop(STOP_MS))
    for (const hook of this.onLeave) hook()
    const flush = (): void => {
      // Output that a slow reader has yet to take is waited for, as Node would, unless something is wrong.
      if (this.status !== STATUS.done) this.outputs.limitWait()
      this.outputs.flush(() => this.endNow(this.status!))
    }
    if (stops.length === 0) return flush()
    void Promise.all(stops).then((holdouts) => {
      this.status = this.audit(this.status!, trees)
      this.tell(holdouts.flat())
      flush()
    })
  }

  endNow(status: number): void {
    for (const hook of this.onEnd) hook()
    this.proc.exit(status)
  }

  /** Tells of failures that nobody has told of, and lets no process end with 0 while a plugin is failed. */
  audit(status: number, trees = [...this.booted.trees]): number {
    for (const tree of trees) {
      tree.tracker.tell('exit')
      if (status === STATUS.done) tree.concludeBoot()
    }
    this.tell(trees.flatMap((tree) => tree.takeUntold()))
    const isBroken = trees.some((tree) => tree.failures().some(isFatal))
    return status === STATUS.done && isBroken ? STATUS.failure : status
  }

  tell(problems: readonly Problem[]): void {
    warnOf(this.binName, problems, (line) => this.outputs.print(line))
  }

  private uncaught(cause: unknown, kind: string): Problem {
    const culprit = [...this.booted.trees].map(({ tracker }) => culpritOf(tracker, cause)).find(Boolean)
    const message = `${kind}${culprit ? ` in ${culprit.entry}` : ''}: ${describeThrow(cause)}`
    return { code: 'uncaught', severity: 'error', message, ...culprit, cause }
  }
}
