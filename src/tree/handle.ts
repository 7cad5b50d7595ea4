import type { TreeSource } from '../config/layers.ts'
import { startFailure, treeTooSlow, unfinishedStarts } from '../diagnose/failures.ts'
import {
  findFailures,
  findProblems,
  findWarnings,
  judgeEarlyEnd,
  type Phase,
} from '../diagnose/index.ts'
import { blame, type EntryIdentity, type EntryRecord } from '../diagnose/record.ts'
import { identityOfFiber, readRecords, usesChecksum } from '../diagnose/records.ts'
import { lostProviders } from '../diagnose/services.ts'
import { distinct, isFatal, type Problem, problemKey } from '../report/problem.ts'
import type { Redactor } from '../report/redactor.ts'
import type { Reporter } from '../report/reporter.ts'
import type { Deadlines } from '../system/deadlines.ts'
import { isGroupFiber } from './cordis-internals.ts'
import { disposeTree, hasDisposers } from './dispose.ts'
import { watchOverrun } from './overrun.ts'
import type { Tracker } from './tracker.ts'

/**
 * `ended` comes once a tree has nothing left to report. One that failed after its boot never ends.
 * `overrun` comes when cordis is busy past a deadline, and only an exit can still keep it.
 */
type BootEvent = 'up' | 'stopping' | 'ended' | 'overrun'

interface HandleOptions {
  reporter: Reporter
  deadlines: Deadlines
  /** Prints the log messages that are being held back. */
  flushLogs: () => void
  source: TreeSource
}

/**
 * One tree, from the start of its boot to the end of its disposal. Only `boot/` sees more of it.
 */
export class BootHandle {
  phase: Phase = 'starting'
  /** Set when `overrun` is emitted. */
  overrun?: Problem
  /** Something outside the tree stopped it. */
  wasStopped = false
  readonly redactor: Redactor
  /** The config and the layers that it was booted from. */
  readonly source: TreeSource
  readonly flushLogs: () => void
  readonly #tracker: Tracker
  readonly #reporter: Reporter
  readonly #deadlines: Deadlines
  readonly #listeners: [BootEvent, () => void][] = []
  #reported = new Set<string>()
  /** What was wrong when disposal began, which wipes the evidence. */
  #problemsAtDisposal?: Problem[]
  /** It came up without a warning, and nothing has failed since. */
  #isKnownGood = false
  #isAuditDue = false
  readonly #warned = new Set<string>()
  #review?: NodeJS.Timeout
  #disposal?: Promise<Problem[]>

  constructor(tracker: Tracker, { reporter, deadlines, flushLogs, source }: HandleOptions) {
    this.#tracker = tracker
    this.#reporter = reporter
    this.#deadlines = deadlines
    this.redactor = reporter.redactor
    this.flushLogs = flushLogs
    this.source = source
    tracker.listeners.add((change) => {
      if (change === 'disposal') this.#noteDisposal()
      if (change === 'failure' && this.phase === 'up') this.#auditSoon()
      if (change === 'doubt' && this.phase === 'up') this.#reviewLater()
    })
  }

  /** `stopping` comes while the tree is still whole. */
  on(event: BootEvent, listener: () => void): void {
    this.#listeners.push([event, listener])
  }

  records(): EntryRecord[] {
    return readRecords(this.#tracker.ctx, this.#tracker)
  }

  /** While the tree starts or stops, an entry that is not up is no problem. */
  problems(): Problem[] {
    return this.phase === 'up' ? findProblems(this.records()) : this.failures()
  }

  /** What has gone wrong for good. */
  failures(): Problem[] {
    const known =
      this.#problemsAtDisposal ?? (this.#isKnownGood ? [] : findFailures(this.records()))
    return distinct([...known, ...this.interruptedStarts()])
  }

  /** The starts that threw while their entry was being disposed. No record shows them. */
  interruptedStarts(): Problem[] {
    return Array.from(this.#tracker.logged.interruptedStarts, ([fiber, error]) =>
      blame(identityOfFiber(fiber), startFailure(error, fiber.config)),
    )
  }

  /** The failures that nobody has printed yet. The caller must print them. */
  takeUnreported(): Problem[] {
    const failures = this.failures()
    const unreported = failures.filter((problem) => !this.#reported.has(problemKey(problem)))
    // Only current failures are kept, so one that was fixed and comes back is reported again.
    this.#reported = new Set(failures.map(problemKey))
    return unreported
  }

  /** The async effects, and other work that the boot did not wait for, that checksums may guard. */
  guardedWork(): { entry: EntryIdentity; ended: Promise<unknown> }[] {
    const { ctx, detachedWork } = this.#tracker
    if (detachedWork.size === 0) return []
    // Where the config names no checksum, any plugin may be reading one.
    const isNamed = [...ctx.loader.entries()].some(usesChecksum)
    return [...detachedWork]
      .filter(([, { entry }]) => !isNamed || usesChecksum(entry))
      .map(([ended, fiber]) => ({ entry: identityOfFiber(fiber), ended }))
  }

  /** The entry whose start led to the code that runs now, where Node can tell. */
  runningEntry(): EntryIdentity | undefined {
    const fiber = this.#tracker.runningFiber?.getStore()
    return fiber?.entry && !isGroupFiber(fiber) ? identityOfFiber(fiber) : undefined
  }

  hasDisposers(): boolean {
    return hasDisposers(this.#tracker)
  }

  /**
   * For an app that ends by itself. If that is during the boot, the boot is judged as it stands.
   */
  noteOwnEnd(): void {
    if (this.phase === 'up' && this.#review) this.#reportWarnings()
    if (this.phase === 'starting') this.#problemsAtDisposal ??= judgeEarlyEnd(this.records())
  }

  markUp(warnings: readonly Problem[]): void {
    this.phase = 'up'
    this.#isKnownGood = warnings.length === 0
    this.#emit('up')
    for (const key of warnings.map(problemKey)) {
      this.#reported.add(key)
      this.#warned.add(key)
    }
    this.#reporter.problems(warnings)
  }

  /** Emits `overrun` if need be. Returns the function that ends the watch. */
  watchDeadline(ms: number): () => void {
    return watchOverrun(this.#tracker.ctx, ms, this.#deadlines.overrun, () => {
      this.overrun = treeTooSlow(this.phase === 'starting', ms, this.source.config)
      this.#emit('overrun')
    })
  }

  /** Disposes the tree within about `ms`, and gives the plugins that would not stop. */
  stop(ms = this.#deadlines.stop): Promise<Problem[]> {
    this.wasStopped = true
    return this.#dispose(ms)
  }

  /** Disposes a tree whose boot ended with these problems. Gives them with those that follow. */
  async rollBack(problems: Problem[], ms: number): Promise<Problem[]> {
    this.#problemsAtDisposal = problems
    const unstopped = await this.#dispose(ms)
    this.#emit('ended')
    const failures = this.failures()
    // An entry that is blamed for its start needs no second line for its stop.
    const blamed = new Set(failures.filter(({ isAdvice }) => !isAdvice).map(({ entry }) => entry))
    const others = unstopped.filter(({ entry }) => !blamed.has(entry))
    // No setting changes the deadline of a rollback.
    return [...failures, ...others.map((problem) => ({ ...problem, hint: undefined }))]
  }

  #dispose(ms: number): Promise<Problem[]> {
    if (this.#disposal) return this.#disposal
    const endWatch = this.watchDeadline(ms)
    return (this.#disposal = disposeTree(this.#tracker, ms, this.#deadlines).finally(endWatch))
  }

  #auditSoon(): void {
    this.#isKnownGood = false
    if (this.#isAuditDue) return
    this.#isAuditDue = true
    // By the next turn a parent has had its chance to handle a child's failure.
    setImmediate(() => {
      this.#isAuditDue = false
      this.#reporter.problems(this.takeUnreported())
    })
  }

  /** A provider that restarts is back within the time that it has during the boot. */
  #reviewLater(): void {
    clearTimeout(this.#review)
    this.#review = setTimeout(() => this.#reportWarnings(), this.#deadlines.service).unref()
  }

  #reportWarnings(): void {
    clearTimeout(this.#review)
    this.#review = undefined
    if (this.phase !== 'up') return
    const records = this.records()
    const isSettled = unfinishedStarts(records).length === 0
    if (!isSettled) this.#reviewLater()
    const fresh = [...(isSettled ? lostProviders(records) : []), ...findWarnings(records)].filter(
      (warning) => !this.#warned.has(problemKey(warning)),
    )
    for (const warning of fresh) this.#warned.add(problemKey(warning))
    this.#reporter.problems(fresh)
  }

  #noteDisposal(): void {
    if (!this.wasStopped) this.noteOwnEnd()
    this.phase = 'stopping'
    this.#problemsAtDisposal ??= this.failures()
    this.#emit('stopping')
    void this.#tracker.ctx.fiber
      .await()
      .then(() => this.failures().some(isFatal) || this.#emit('ended'))
  }

  #emit(event: BootEvent): void {
    for (const [wanted, listener] of this.#listeners) if (wanted === event) listener()
  }
}
