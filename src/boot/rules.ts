import { isBootError } from '../report/boot-error.ts'
import { formatProblem, isFatal, type Problem } from '../report/problem.ts'
import { blame, type Failure } from './failure.ts'
import type { ChildRecord, EntryRecord } from './records.ts'
import { unmetServices } from './service-rules.ts'

/** Why the wait for the tree ended, in words that follow "did not finish starting". */
export interface Stall {
  text: string
  hint?: string
}

/** Every problem of a tree: errors before warnings, root causes first, and then in the config's order. */
export function findProblems(entries: readonly EntryRecord[], stall?: Stall): Problem[] {
  const problems = [...findFailures(entries), ...unfinishedStarts(entries, stall), ...unmetServices(entries), ...slips(entries)]
  return [...problems.filter(isFatal), ...problems.filter((problem) => !isFatal(problem))]
}

/** What has gone wrong for good, as against what is merely not up yet. */
export function findFailures(entries: readonly EntryRecord[]): Problem[] {
  return distinct([...failedEntries(entries), ...failedChildren(entries)])
}

/** A file that is included twice has each of its faults twice. */
export function distinct(problems: readonly Problem[]): Problem[] {
  return [...new Map(problems.map((problem) => [formatProblem('', problem), problem])).values()]
}

function failedEntries(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) => {
    if (!entry.failure) return []
    const { cause } = entry.failure
    // An include fails with the problems of its file, which have their own places.
    if (isBootError(cause) && cause.problems.every(({ position }) => position)) {
      return cause.problems.map((problem): Problem => ({ ...problem, severity: entry.optional ? 'warning' : 'error' }))
    }
    return [blame(entry, takenService(entry.failure, entries) ?? entry.failure)]
  })
}

/** cordis names the first provider by a fiber's name, which is often just "root". */
function takenService({ text, cause }: Failure, entries: readonly EntryRecord[]): Failure | undefined {
  const service = /service "(.+?)" has been registered at </.exec(text)?.[1]
  const owner = service && entries.find(({ state, provides }) => state !== 'failed' && provides.includes(service))
  if (!owner) return
  const hint = `remove one of them, or give each "isolate: { ${service}: true }"`
  return { code: 'service-duplicate', text: `provides service "${service}", which ${owner.specifier} already provides`, hint, cause }
}

function childLabel({ name }: ChildRecord): string {
  return name ? `has a child plugin "${name}" that` : 'has a child plugin that'
}

function failedChildren(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) => entry.children.flatMap((child) => {
    if (!child.failure) return []
    const hint = child.failure.hint ?? 'if that failure is handled, dispose the child'
    return [blame(entry, { code: 'child-failed', text: `${childLabel(child)} ${child.failure.text}`, hint, cause: child.failure.cause })]
  }))
}

/** Without a stall nobody has waited for the tree, so a child that is still starting proves nothing. */
function unfinishedStarts(entries: readonly EntryRecord[], stall?: Stall): Problem[] {
  const isBusy = ({ state }: ChildRecord): boolean => state === 'importing' || state === 'starting' || state === 'stopping'
  // A group is not at fault while it waits for one of its entries.
  const holders = new Set(entries.filter(isBusy).map(({ parent }) => parent))
  return entries.flatMap((entry) => {
    const child = stall && entry.children.findLast(isBusy)
    if (!child && (!isBusy(entry) || holders.has(entry.id))) return []
    const text = `${child ? `${childLabel(child)} ` : ''}did not finish ${(child ?? entry).state}${stall?.text ?? ''}`
    return [blame(entry, { code: 'start-unfinished', text, hint: stall ? stall.hint : 'wait for the tree to settle first' })]
  })
}

function slips(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) => entry.warnings?.map((slip): Problem => ({ ...blame(entry, slip), severity: 'warning' })) ?? [])
}
