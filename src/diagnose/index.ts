// The list of rules, and every verdict that is drawn from it.

import { distinct, errorsFirst, isFatal, type Problem, withStrictness } from '../report/problem.ts'
import type { Stall } from '../system/wait.ts'
import type { BootStatus } from '../tree/settle.ts'
import {
  failedChildren,
  failedEntries,
  isMisleadingSwitch,
  misleadingSwitches,
  unfinishedStarts,
} from './failures.ts'
import { awaitsPromisedService, waitsInVain, withoutHeld } from './promises.ts'
import type { EntryRecord, Rule } from './records/record.ts'
import { isWaiting, lostProviders, misspeltChildInjects, unmetServices } from './services.ts'
import { cordis3Services, hiddenExports, ignoredActions, uncertainConfigs } from './warnings.ts'

/** What has gone wrong for good. */
const FAILURE_RULES: readonly Rule[] = [failedEntries, misleadingSwitches, failedChildren]
/** What is not up, and may yet come up. */
const STALL_RULES: readonly Rule[] = [unfinishedStarts, unmetServices]
/** What works, but is probably not what was meant. */
const WARNING_RULES: readonly Rule[] = [
  hiddenExports,
  uncertainConfigs,
  ignoredActions,
  cordis3Services,
  misspeltChildInjects,
]

/** Every problem of a tree: errors before warnings, root causes first, then the config's order. */
export function findProblems(
  entries: readonly EntryRecord[],
  stall?: Stall,
  isStrict = false,
): Problem[] {
  const causes = [
    ...findFailures(entries),
    ...findStalls(withoutHeld(entries), stall),
    ...findWarnings(entries),
  ]
  // What waits for the tree to be up is at fault only if nothing else is.
  const isExplained = withStrictness(causes, isStrict).some(isFatal)
  const held = isExplained ? [] : findStalls(entries, stall).filter(isFatal)
  return errorsFirst([...held, ...causes])
}

export function findFailures(entries: readonly EntryRecord[]): Problem[] {
  return distinct(FAILURE_RULES.flatMap((rule) => rule(entries)))
}

export function findStalls(entries: readonly EntryRecord[], stall?: Stall): Problem[] {
  return STALL_RULES.flatMap((rule) => rule(entries, stall))
}

export function findWarnings(entries: readonly EntryRecord[]): Problem[] {
  return WARNING_RULES.flatMap((rule) => rule(entries))
}

/** For an app that ends by itself during the boot. If nothing was starting, waiting is failing. */
export function judgeEarlyEnd(entries: readonly EntryRecord[]): Problem[] {
  const wasStarting = unfinishedStarts(entries, { text: '' }).length > 0
  return wasStarting ? findFailures(entries) : findProblems(entries)
}

/** For a tree that is up. While an entry restarts, those that wait for it have lost nothing. */
export function laterWarnings(entries: readonly EntryRecord[]): {
  warnings: Problem[]
  isSettled: boolean
} {
  const isSettled = unfinishedStarts(entries).length === 0
  return {
    warnings: [...(isSettled ? lostProviders(entries) : []), ...findWarnings(entries)],
    isSettled,
  }
}

export function bootStatusOf(entries: readonly EntryRecord[]): BootStatus {
  const needed = entries.filter(({ optional }) => !optional)
  return {
    hasFailedEntry: needed.some(hasFailed),
    hasFailedChild: needed.some(hasFailedChild),
    waitingCount: entries.filter(isWaiting).length,
    awaitsDeclaredService: awaitsPromisedService(entries),
  }
}

/** As the tree stands, its boot would fail. In strict mode, a warning would make it. */
export function isFailing(entries: readonly EntryRecord[], isStrict: boolean): boolean {
  const counts = ({ optional }: EntryRecord): boolean => isStrict || !optional
  return (
    entries.filter(counts).some((entry) => hasFailed(entry) || hasFailedChild(entry)) ||
    waitsInVain(entries).some(counts) ||
    (isStrict && findWarnings(entries).length > 0)
  )
}

function hasFailed({ failure, disabledBy }: EntryRecord): boolean {
  return failure !== undefined || isMisleadingSwitch(disabledBy)
}

function hasFailedChild({ children }: EntryRecord): boolean {
  return children.some(({ failure }) => failure)
}

/** What keeps a tree from being up, in a few words for each entry. */
export function waitingFor(entries: readonly EntryRecord[]): string[] {
  const starts = unfinishedStarts(entries, { text: '' })
  const waits = entries.filter(isWaiting).map(({ specifier, awaits }) => {
    return `${specifier} waits for ${awaits.map(({ service }) => `"${service}"`).join(' and ')}`
  })
  return [...new Set(starts.map(({ entry }) => `${entry} is not up yet`)), ...waits]
}

export type Phase = 'starting' | 'up' | 'stopping'
export type Readiness = 'starting' | 'ready' | 'stopping' | 'failed'

export function readinessOf(entries: readonly EntryRecord[], phase: Phase): Readiness {
  if (phase === 'stopping') return 'stopping'
  if (findFailures(entries).some(isFatal)) return 'failed'
  return phase === 'starting' || findStalls(entries).some(isFatal) ? 'starting' : 'ready'
}
