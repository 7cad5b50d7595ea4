import type { Context } from 'cordis'
import { formatProblem, isFatal, type Problem } from '../report/problem.ts'
import { disposeTree } from './dispose.ts'
import { blame, startFailure } from './failure.ts'
import { entryPosition, isOptional, readRecords } from './records.ts'
import { distinct, findFailures, findProblems } from './rules.ts'
import { SLIP_CODES } from './slips.ts'
import { type Tracker, trackerOf } from './tracker.ts'

const collections = new Set<Set<RunningTree>>()
const trees = new WeakMap<Tracker, RunningTree>()
/** Told when any tree starts to boot, and when it is up. */
export const phaseListeners = new Set<(phase: RunningTree['phase']) => void>()

/** Collects the trees that boot from now on, for whoever owns the process. A tree leaves once it has ended well. */
export function collectTrees(): { trees: ReadonlySet<RunningTree>; stop: () => void } {
  const collection = new Set<RunningTree>()
  collections.add(collection)
  return { trees: collection, stop: () => void collections.delete(collection) }
}

/** The tree that a context belongs to, if `boot` made it. */
export function runningTreeOf(ctx: Context): RunningTree | undefined {
  return trees.get(trackerOf(ctx)!)
}

/** A tree from the start of its boot to the end of its disposal. */
export class RunningTree {
  phase: 'starting' | 'up' | 'stopping' = 'starting'
  /** Someone outside the tree stopped it. */
  wasStopped = false
  readonly tracker: Tracker
  private readonly report: (problems: readonly Problem[]) => void
  private readonly told = new Set<string>()
  /** What was wrong when disposal began, which wipes the evidence. */
  private verdict?: Problem[]
  /** It came up without a warning, and nothing has failed since. */
  private isKnownSound = false
  private disposal?: Promise<Problem[]>

  constructor(tracker: Tracker, report: (problems: readonly Problem[]) => void) {
    this.tracker = tracker
    this.report = report
    trees.set(tracker, this)
    for (const collection of collections) collection.add(this)
    for (const listener of phaseListeners) listener(this.phase)
    let audit: NodeJS.Immediate | undefined
    tracker.listeners.add((change) => {
      if (change === 'disposal') this.noteDisposal()
      if (change !== 'failure' || this.phase !== 'up') return
      this.isKnownSound = false
      // By the next turn a parent has had its chance to handle a child's failure.
      audit ??= setImmediate(() => {
        audit = undefined
        this.report(this.takeUntold())
      })
    })
  }

  failures(): Problem[] {
    const known = this.verdict ?? (this.isKnownSound ? [] : findFailures(readRecords(this.tracker.ctx)))
    return distinct([...known, ...this.cutStarts()])
  }

  /** The starts that threw while their entry was being disposed. No record shows them. */
  cutStarts(): Problem[] {
    return Array.from(this.tracker.logged.cutStarts, ([{ entry, config }, error]) => {
      return blame({ specifier: entry!.options.name, position: entryPosition(entry!), optional: isOptional(entry) }, startFailure(error, config))
    })
  }

  /** For an app that ends of its own accord during the boot. If nothing was still starting, an entry that waits has failed. */
  concludeBoot(): void {
    if (this.phase !== 'starting') return
    const records = readRecords(this.tracker.ctx)
    const problems = findProblems(records, { text: '' })
    this.verdict ??= problems.some(({ code }) => code === 'start-unfinished') ? findFailures(records) : problems
  }

  /** The failures that no one has printed yet. The caller must print them. */
  takeUntold(): Problem[] {
    const lines = new Map(this.failures().map((problem) => [formatProblem('', problem), problem]))
    const untold = [...lines].flatMap(([line, problem]) => this.told.has(line) ? [] : [problem])
    // Only current failures are kept, so one that was mended and comes back is told again.
    this.told.clear()
    for (const line of lines.keys()) this.told.add(line)
    return untold
  }

  markUp(warnings: readonly Problem[]): void {
    this.phase = 'up'
    this.isKnownSound = warnings.length === 0
    for (const listener of phaseListeners) listener(this.phase)
    for (const warning of warnings) this.told.add(formatProblem('', warning))
    this.report(warnings)
  }

  /** Disposes the tree within about `ms`, and gives the plugins that would not stop. */
  stop(ms: number): Promise<Problem[]> {
    this.wasStopped = true
    return this.dispose(ms)
  }

  /** Disposes a tree whose boot has ended with these problems, and gives them with those that came up on the way. */
  async rollBack(problems: Problem[], ms: number): Promise<Problem[]> {
    this.verdict = problems
    const holdouts = await this.dispose(ms)
    this.leave()
    const failures = this.failures()
    const blamed = new Set(failures.filter(({ code }) => !SLIP_CODES.includes(code)).map(({ entry }) => entry))
    return [...failures, ...holdouts.filter(({ entry }) => !blamed.has(entry))]
  }

  private dispose(ms: number): Promise<Problem[]> {
    return (this.disposal ??= disposeTree(this.tracker, ms))
  }

  private noteDisposal(): void {
    if (!this.wasStopped) this.concludeBoot()
    this.phase = 'stopping'
    this.verdict ??= this.failures()
    // One that ends with a failure stays, so that the process still exits 1.
    void this.tracker.ctx.fiber.await().then(() => this.failures().some(isFatal) || this.leave())
  }

  private leave(): void {
    for (const collection of collections) collection.delete(this)
  }
}
