// The handle of one running tree, through which bins, tools and the exit path inspect it and stop it.

import { channel } from 'node:diagnostics_channel'
import { EventEmitter } from 'node:events'
import type { Context } from 'cordis'
import { identityOfFiber, readRecords } from '../diagnose/records/read.ts'
import { blame, type EntryIdentity, type EntryRecord } from '../diagnose/records/record.ts'
import { startFailure } from '../diagnose/rules/failures.ts'
import { errorInRollback, withUnstopped, wouldNotStop } from '../diagnose/rules/lifecycle.ts'
import {
  findFailures,
  findProblems,
  type Phase,
  problemsAtEarlyEnd,
  warningsAfterBoot,
} from '../diagnose/verdicts.ts'
import { distinct, isFatal, type Problem, problemKey } from '../report/problem.ts'
import type { Stall } from '../system/wait.ts'
import { isGroupFiber } from '../tree/cordis/internals.ts'
import { disposeTree } from '../tree/dispose.ts'
import type { BootParts } from '../tree/mount.ts'

/**
 * `stopping` comes while the tree is still whole. `ended` comes after disposal, unless a failure
 * after the boot still has to set the exit status.
 */
type BootEvents = Record<'up' | 'stopping' | 'ended', []>

const HANDLE = Symbol('boot handle')
/** `installFailLoud` and `boot` share no argument, so each boot is announced here. */
const boots = channel(Symbol('cordis-boot'))

/** Calls `listener` with each boot of this process as it begins. Returns a stop function. */
export function onBoot(listener: (handle: BootHandle) => void): () => void {
  const subscriber = (handle: unknown): void => listener(handle as BootHandle)
  boots.subscribe(subscriber)
  return () => void boots.unsubscribe(subscriber)
}

/** The boot that a context belongs to, if `boot` made it. */
export function handleOf(ctx: Context): BootHandle | undefined {
  return (ctx as { [HANDLE]?: BootHandle })[HANDLE]
}

/** The records of any context. */
export function recordsOf(ctx: Context): EntryRecord[] {
  return handleOf(ctx)?.records() ?? readRecords(ctx)
}

/** One tree, from the start of its boot to the end of its disposal. It reports each problem once. */
export class BootHandle extends EventEmitter<BootEvents> {
  phase: Phase = 'starting'
  /** Something outside the tree stopped it. */
  wasStopped = false
  /** Resolves once the edits so far are saved or undone. */
  edits?: Promise<void>
  /** Changes what the rules are told of the entries. `check` sets it, since it starts no plugin. */
  reviseRecords = (records: EntryRecord[]): EntryRecord[] => records
  readonly up = new Promise<void>((resolve) => this.on('up', resolve))
  readonly parts: BootParts
  #reportedFailures = new Set<string>()
  readonly #reportedWarnings = new Set<string>()
  /** What was wrong when disposal began, which wipes the evidence. */
  #problemsAtDisposal?: Problem[]
  #failureCheck?: NodeJS.Immediate
  #warningCheck?: NodeJS.Timeout
  #disposal?: Promise<Problem[]>

  constructor(parts: BootParts) {
    super()
    this.setMaxListeners(Infinity)
    const { tracker } = parts
    this.parts = parts
    tracker.listeners.add((change) => {
      if (change === 'disposal') this.#noteDisposal()
      if (change === 'failure' && this.phase === 'up') this.#reportFailuresSoon()
      if (change === 'warning' && this.phase === 'up') this.#reportWarningsLater()
    })
    Reflect.set(tracker.ctx, HANDLE, this)
    boots.publish(this)
  }

  records(): EntryRecord[] {
    return this.reviseRecords(readRecords(this.parts.tracker.ctx, this.parts.tracker))
  }

  /** Runs a rule over the records. No rule can find anything in a healthy tree, so none is run there. */
  ifUnhealthy<Verdict>(rule: (records: EntryRecord[]) => Verdict): Verdict | undefined {
    return this.parts.tracker.isHealthy() ? undefined : rule(this.records())
  }

  /** All that is wrong with a tree that should be up by now. `stall` says why it was not awaited. */
  diagnose(stall: Stall | undefined): Problem[] {
    if (this.phase === 'stopping') return this.failures()
    const found = this.ifUnhealthy((records) => findProblems(records, stall, this.parts.strict))
    return distinct([...this.#interruptedStarts(), ...(found ?? [])])
  }

  /** While the tree starts or stops, an entry that is not up is no problem. */
  problems(): Problem[] {
    if (this.phase !== 'up') return this.failures()
    return [...(this.ifUnhealthy(findProblems) ?? []), ...this.parts.composition.warnings]
  }

  /** The problems that more waiting cannot mend. */
  failures(): Problem[] {
    const known = this.#problemsAtDisposal ?? this.ifUnhealthy(findFailures) ?? []
    return distinct([...known, ...this.#interruptedStarts()])
  }

  /** The failures that nobody has printed yet. The caller must print them. */
  takeUnreported(): Problem[] {
    const failures = this.failures()
    const unreported = failures.filter((one) => !this.#reportedFailures.has(problemKey(one)))
    // Only current failures are kept, so one that was fixed and comes back is reported again.
    this.#reportedFailures = new Set(failures.map(problemKey))
    return unreported
  }

  /** The entry whose start led to the code that runs now, where Node can tell. */
  runningEntry(): EntryIdentity | undefined {
    const { tracker } = this.parts
    const fiber = tracker.runningFiber?.getStore()
    return fiber?.entry && !isGroupFiber(fiber) ? identityOfFiber(fiber, tracker) : undefined
  }

  /** For an app that ends by itself. If that is during the boot, the boot is judged as it stands. */
  noteAppEnding(): void {
    if (this.phase === 'up' && this.#warningCheck) this.#reportWarnings()
    if (this.phase === 'starting')
      this.#problemsAtDisposal ??= this.ifUnhealthy(problemsAtEarlyEnd) ?? []
  }

  /** The tree is up. Prints the warnings of its boot, and from now on reports what goes wrong. */
  finishBoot(warnings: readonly Problem[]): void {
    this.parts.tracker.endBoot()
    this.parts.logs.release()
    this.phase = 'up'
    this.emit('up')
    this.#reportedFailures = new Set(warnings.map(problemKey))
    this.#warnOnce(warnings)
  }

  /** Disposes the tree within about `ms`, and gives the plugins that would not stop. */
  stop(ms = this.parts.deadlines.stop): Promise<Problem[]> {
    this.wasStopped = true
    return this.#dispose(ms)
  }

  /** Disposes a tree whose boot ended with `problems`. Returns those, and any from the disposal. */
  async rollBack(problems: Problem[], ms: number): Promise<Problem[]> {
    const { logs, tracker } = this.parts
    this.#problemsAtDisposal = problems
    if (problems.some(isFatal)) logs.mute()
    const unstopped = await this.#dispose(ms)
    logs.showAfterCause()
    this.emit('ended')
    const thrown = [...logs.rollbackErrors].map(([error, by]) =>
      errorInRollback(by, error, tracker),
    )
    return [...withUnstopped(this.failures(), unstopped), ...thrown]
  }

  #dispose(ms: number): Promise<Problem[]> {
    this.#disposal ??= disposeTree(this.parts, ms)
      .finally(() => this.#editsConcluded())
      .then((stuck) => stuck.map(wouldNotStop))
    return this.#disposal
  }

  /** The starts that threw while their entry was being disposed. No record shows them. */
  #interruptedStarts(): Problem[] {
    return Array.from(this.parts.tracker.interruptedStarts, ([fiber, error]) =>
      blame(identityOfFiber(fiber, this.parts.tracker), startFailure(error)),
    )
  }

  /** By the next turn a parent has had its chance to handle a child's failure. */
  #reportFailuresSoon(): void {
    if (this.#failureCheck) return
    this.#failureCheck = setImmediate(async () => {
      // An edit that fails is undone, and gets a line of its own.
      await this.#editsConcluded()
      this.#failureCheck = undefined
      this.parts.reporter.problems(this.takeUnreported())
    })
  }

  async #editsConcluded(): Promise<void> {
    let awaited: Promise<void> | undefined
    // Another edit may come during the wait.
    while (awaited !== this.edits) {
      awaited = this.edits
      await awaited
    }
  }

  /** Waits as long as the boot would for a provider, which may only be restarting. */
  #reportWarningsLater(): void {
    clearTimeout(this.#warningCheck)
    // An edit that has taken a provider away may yet be undone.
    const report = (): void => void this.#editsConcluded().then(() => this.#reportWarnings())
    this.#warningCheck = setTimeout(report, this.parts.deadlines.service).unref()
  }

  #reportWarnings(): void {
    clearTimeout(this.#warningCheck)
    this.#warningCheck = undefined
    if (this.phase !== 'up') return
    const { warnings, isSettled } = warningsAfterBoot(this.records())
    if (!isSettled) this.#reportWarningsLater()
    this.#warnOnce(warnings)
  }

  #warnOnce(warnings: readonly Problem[]): void {
    const fresh = warnings.filter((warning) => !this.#reportedWarnings.has(problemKey(warning)))
    for (const warning of fresh) this.#reportedWarnings.add(problemKey(warning))
    this.parts.reporter.problems(fresh)
  }

  #noteDisposal(): void {
    if (!this.wasStopped) this.noteAppEnding()
    this.phase = 'stopping'
    this.#problemsAtDisposal ??= this.failures()
    this.emit('stopping')
    void this.parts.tracker.ctx.fiber.await().then(() => {
      if (!this.failures().some(isFatal)) this.emit('ended')
    })
  }
}
