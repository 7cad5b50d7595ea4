// Entries that failed, or that did not finish starting or stopping.

import { describeCause, describeThrow } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { problemsIn } from '../report/reporter.ts'
import { secretsInConfig } from '../report/secrets.ts'
import type { Stall } from '../system/wait.ts'
import { cordisFault } from '../tree/cordis-errors.ts'
import {
  blame,
  type EntryIdentity,
  type EntryRecord,
  type EntryState,
  type Failure,
  warnAbout,
} from './record.ts'

export interface SchemaIssue {
  message: string
  path?: readonly (PropertyKey | { key: PropertyKey })[]
}

export function failedEntries(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) => {
    if (!entry.failure) return []
    // An include fails with the problems of its file, which have their own places.
    const inner = problemsIn(entry.failure.cause)
    if (inner?.every(({ position }) => position)) {
      return inner.map((problem): Problem => ({
        ...problem,
        severity: entry.optional ? 'warning' : 'error',
      }))
    }
    return [blame(entry, duplicateService(entry.failure, entries) ?? entry.failure)]
  })
}

export function failedChildren(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) =>
    entry.children.flatMap(({ name, failure }) => {
      if (!failure) return []
      const { cause, secrets, hint = 'if that failure is handled, dispose the child' } = failure
      return [
        blame(entry, {
          code: 'child-failed',
          text: `${hasChild(name)} ${failure.text}`,
          hint,
          cause,
          secrets,
        }),
      ]
    }),
  )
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

/** A plugin that was not disposed by the deadline. */
export function wouldNotStop(
  entry: EntryIdentity,
  how: { isChild: boolean; isStarting: boolean },
): Problem {
  const subject = how.isChild ? `${hasChild()} ` : ''
  const text = `${subject}would not stop: ${how.isStarting ? 'it is still starting' : 'a disposer did not end'}`
  const hint = how.isStarting ? undefined : 'if it is only slow, raise CORDIS_STOP_TIMEOUT_MS'
  return warnAbout(entry, { code: 'stop-unfinished', text, hint })
}

/** No one plugin is at fault. */
export function treeTooSlow(isStarting: boolean, ms: number, file: string): Problem {
  return {
    code: isStarting ? 'start-unfinished' : 'stop-unfinished',
    severity: isStarting ? 'error' : 'warning',
    message: `the tree did not ${isStarting ? 'start' : 'stop'} within ${ms} ms, and was cut off`,
    hint: `cordis is slow on a long chain of services, so shorten it or raise --${isStarting ? '' : 'stop-'}timeout`,
    position: { file },
  }
}

/** `config` is what the plugin was given, so that the secrets in it can be masked. */
export function startFailure(cause: unknown, config: unknown): Failure {
  const fault = cordisFault(cause)
  const failure = (reason: string, hint?: string): Failure => ({
    code: 'start-failed',
    text: `failed to start: ${reason}`,
    hint,
    cause,
    secrets: secretsInConfig(config),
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

export function effectFailure(cause: unknown, config: unknown): Failure {
  const text = `has an async effect that failed: ${describeThrow(cause)}`
  return { code: 'effect-failed', text, cause, secrets: secretsInConfig(config) }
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
export function schemaFailure(
  issues: readonly SchemaIssue[],
  config: unknown,
  cause?: unknown,
): Failure {
  const listed = issues.map((issue) => {
    const keys = pathOf(issue).join('.')
    return keys ? `${issue.message} (at ${keys})` : issue.message
  })
  const text = `has an invalid config: ${listed.join(', ')}`
  return {
    code: 'plugin-config-invalid',
    key: 'config',
    path: pathOf(issues[0]!),
    text,
    cause,
    secrets: secretsInConfig(config),
  }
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
