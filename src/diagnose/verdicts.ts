// Runs the rules over a tree's records, and gives the verdicts that a boot and a running app need.
//
// tree/ notes facts, records/ turns them into plain data, and rules/ turns that into problems.
// A failure is final. A stall is a plugin that is not up, and may yet come up. A warning is about a
// plugin that works, but probably not as its author meant.

import { distinct, errorsFirst, isFatal, type Problem, withStrictness } from '../report/problem.ts'
import type { Stall } from '../system/wait.ts'
import type { BootStatus } from '../tree/settle.ts'
import type { EntryRecord } from './records/record.ts'
import { failedChildren, failedEntries, unfinishedStarts } from './rules/failures.ts'
import { isWaiting, lostProviders, misspeltChildInjects, unmetServices } from './rules/services.ts'
import { pluginWarnings } from './rules/warnings.ts'
import {
  awaitsDeclaredService,
  entriesThatCannotStart,
  withoutLoaderWaits,
} from './service-graph.ts'

/** Makes `unfinishedStarts` count children too, although no wait has run out. */
const WITH_CHILDREN: Stall = { text: '' }

/** Every problem of a tree: errors before warnings, root causes first, then the config's order. */
export function findProblems(
  entries: readonly EntryRecord[],
  stall?: Stall,
  isStrict = false,
): Problem[] {
  const causes = [
    ...findFailures(entries),
    ...findStalls(withoutLoaderWaits(entries), stall),
    ...findWarnings(entries),
  ]
  if (withStrictness(causes, isStrict).some(isFatal)) return errorsFirst(causes)
  // A plugin that waits for the loader is blamed only if nothing else is.
  return [...findStalls(entries, stall).filter(isFatal), ...causes]
}

export function findFailures(entries: readonly EntryRecord[]): Problem[] {
  return distinct([...failedEntries(entries), ...failedChildren(entries)])
}

export function findStalls(entries: readonly EntryRecord[], stall?: Stall): Problem[] {
  return [...unfinishedStarts(entries, stall), ...unmetServices(entries)]
}

export function findWarnings(entries: readonly EntryRecord[]): Problem[] {
  return [...entries.flatMap(pluginWarnings), ...misspeltChildInjects(entries)]
}

/** For an app that ends by itself during the boot. A wait is a problem only if nothing was starting. */
export function problemsAtEarlyEnd(entries: readonly EntryRecord[]): Problem[] {
  const wasStarting = unfinishedStarts(entries, WITH_CHILDREN).length > 0
  return wasStarting ? findFailures(entries) : findProblems(entries)
}

/** For a tree that is up. While an entry restarts, those that wait for it have lost nothing. */
export function warningsAfterBoot(entries: readonly EntryRecord[]): {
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
  const required = entries.filter(({ optional }) => !optional)
  return {
    hasFailedEntry: required.some(({ failure }) => failure),
    hasFailedChild: required.some(hasFailedChild),
    waitingCount: entries.filter(isWaiting).length,
    awaitsDeclaredService: awaitsDeclaredService(entries),
  }
}

/** Whether the boot would fail if it ended now. */
export function isFailing(entries: readonly EntryRecord[], isStrict: boolean): boolean {
  const counts = ({ optional }: EntryRecord): boolean => isStrict || !optional
  return (
    entries.filter(counts).some((entry) => entry.failure || hasFailedChild(entry)) ||
    entriesThatCannotStart(entries).some(counts) ||
    (isStrict && findWarnings(entries).length > 0)
  )
}

function hasFailedChild({ children }: EntryRecord): boolean {
  return children.some(({ failure }) => failure)
}

/** What keeps a tree from being up, in a few words for each entry. */
export function waitingFor(entries: readonly EntryRecord[]): string[] {
  const starts = unfinishedStarts(entries, WITH_CHILDREN)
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
