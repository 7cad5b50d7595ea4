// Entries that failed, or that did not finish starting.

import { describeCause, describeThrow } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { problemsIn } from '../report/reporter.ts'
import type { Stall } from '../system/wait.ts'
import { cordisFault } from '../tree/cordis-errors.ts'
import { isMisleadingSwitch } from '../tree/tracker.ts'
import {
  blame,
  type ChildRecord,
  type EntryRecord,
  type EntryState,
  type Failure,
  secretsOf,
} from './record.ts'

export interface SchemaIssue {
  message: string
  path?: readonly (PropertyKey | { key: PropertyKey })[]
}

export function failedEntries(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) => {
    const { failure } = entry
    if (!failure) return []
    // An include fails with the problems of its file, which have their own places.
    const hasPlaces = problemsIn(failure.cause)?.every(({ position }) => position)
    return hasPlaces
      ? thrownProblems(entry, failure)!
      : [blame(entry, duplicateService(failure, entries) ?? failure)]
  })
}

export function failedChildren(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) =>
    entry.children.flatMap((child) => {
      const { failure } = child
      if (!failure) return []
      return thrownProblems(entry, failure) ?? [blame(entry, childFailure(child, failure))]
    }),
  )
}

/** The problems of a `BootError` that a plugin threw. */
function thrownProblems(entry: EntryRecord, { cause }: Failure): Problem[] | undefined {
  return problemsIn(cause)?.map((one) => ({
    ...one,
    position: one.position ?? entry.position,
    severity: entry.optional ? 'warning' : 'error',
  }))
}

function childFailure(child: ChildRecord, { text, cause, hint }: Failure): Failure {
  return {
    code: 'child-failed',
    text: `${hasChild(child.name)} ${text}`,
    hint: hint ?? 'if that failure is handled, dispose the child',
    cause,
    secrets: secretsOf(child),
  }
}

/** The loader takes any such value for true, so the entry is off, and nobody meant that. */
export function misleadingSwitches(entries: readonly EntryRecord[]): Problem[] {
  return entries
    .filter(({ disabledBy }) => isMisleadingSwitch(disabledBy))
    .map((entry) => blame(entry, { ...switchFailure(entry.disabledBy), key: 'disabled' }))
}

function switchFailure(value: unknown): Failure {
  const gives = (what: string): string =>
    `would be disabled, because its expression gives ${what} counts as true`
  if (typeof value === 'string') {
    const text = gives(`the text "${value}", and any text`)
    return { code: 'disabled-by-text', text, hint: `compare it, as in === 'true'` }
  }
  return typeof value === 'function'
    ? { code: 'disabled-by-object', text: gives('a function, which'), hint: 'call it' }
    : {
        code: 'disabled-by-object',
        text: gives('a promise, which'),
        hint: 'the loader does not await it, so give true or false',
      }
}

/** Without a stall nobody has waited for the tree, so a child that is starting proves nothing. */
export function unfinishedStarts(entries: readonly EntryRecord[], stall?: Stall): Problem[] {
  const isBusy = ({ state }: { state: EntryState }): boolean =>
    state === 'importing' || state === 'starting' || state === 'stopping'
  // A group is not at fault while it waits for one of its entries.
  const holders = new Set(entries.filter(isBusy).map(({ parent }) => parent))
  return entries.flatMap((entry) => {
    const child = stall && entry.children.findLast(isBusy)
    if (!child && (!isBusy(entry) || holders.has(entry.id))) return []
    // A start that hangs may well be waiting for what its effect was to do.
    const { failedEffect } = stall?.text ? (child ?? entry) : {}
    if (failedEffect)
      return [blame(entry, child ? childFailure(child, failedEffect) : failedEffect)]
    const text = `${child ? `${hasChild(child.name)} ` : ''}did not finish ${(child ?? entry).state}${stall?.text ?? ''}`
    return [
      blame(entry, {
        code: 'start-unfinished',
        text,
        hint: stall ? stall.hint : 'wait for the tree to settle first',
      }),
    ]
  })
}

export function startFailure(cause: unknown): Failure {
  const fault = cordisFault(cause)
  const failure = (reason: string, hint?: string): Failure => ({
    code: 'start-failed',
    text: `failed to start: ${reason}`,
    hint,
    cause,
  })
  switch (fault?.kind) {
    case 'lost-object':
      return failure('it threw an object that is not an Error', 'throw an Error with a message')
    case 'lost-nothing':
      return failure('it gave no reason', 'throw an Error with a message')
    case 'not-injected':
      return failure(describeThrow(cause), `add "${fault.service}" to the plugin's inject`)
    case 'invalid-effect':
      return failure(
        describeThrow(cause),
        'a plugin may return only a disposer, a promise or nothing',
      )
    default:
      return failure(describeThrow(cause))
  }
}

export function effectFailure(cause: unknown): Failure {
  const text = `has an async effect that failed: ${describeThrow(cause)}`
  return { code: 'effect-failed', text, cause }
}

export function expressionFailure(key: 'config' | 'disabled', cause: unknown): Failure {
  return {
    code: 'expression-failed',
    key,
    text: `has a !!js expression in "${key}" that threw: ${describeCause(cause)}`,
    cause,
  }
}

/** Worded from the issues, since cordis's message garbles a path that holds `{ key }` objects. */
export function schemaFailure(issues: readonly SchemaIssue[], cause?: unknown): Failure {
  const listed = issues.map((issue) => {
    const keys = pathOf(issue).join('.')
    return keys ? `${issue.message} (at ${keys})` : issue.message
  })
  const text = `has an invalid config: ${listed.join(', ')}`
  return { code: 'plugin-config-invalid', key: 'config', path: pathOf(issues[0]!), text, cause }
}

export function pathOf({ path = [] }: SchemaIssue): string[] {
  return path.map((part) => String(typeof part === 'object' ? part.key : part))
}

/** For a tree that `boot` did not mount, where the cause may be unknown. */
export function notLoaded(cause: unknown): Failure {
  return {
    code: 'not-loaded',
    text: `is enabled but was not loaded${cause ? `: ${describeThrow(cause)}` : ''}`,
    cause,
  }
}

export function hasChild(name?: string): string {
  return name ? `has a child plugin "${name}" that` : 'has a child plugin that'
}

/** cordis names the first provider by a fiber's name, which is often just "root". */
function duplicateService(
  { cause }: Failure,
  entries: readonly EntryRecord[],
): Failure | undefined {
  const fault = cordisFault(cause)
  if (fault?.kind !== 'duplicate-service') return
  const { service } = fault
  const owner = entries.find(
    ({ state, provides }) => state !== 'failed' && provides.includes(service),
  )
  const hint = `remove one of them, or give each "isolate: { ${service}: true }"`
  return (
    owner && {
      code: 'service-duplicate',
      text: `provides service "${service}", which ${owner.specifier} already provides`,
      hint,
      cause,
    }
  )
}
