// The rules for plugins that failed or did not finish starting, and the words for each kind of failure.

import { isDeepStrictEqual } from 'node:util'
import { rankOf } from '../../config/place.ts'
import { describeCause, describeThrow } from '../../report/cause.ts'
import { formatPosition } from '../../report/line.ts'
import type { Problem } from '../../report/problem.ts'
import { problemsIn } from '../../report/reporter.ts'
import type { Stall } from '../../system/wait.ts'
import {
  blame,
  type ChildRecord,
  type EntryRecord,
  type EntryState,
  type Failure,
  mountedAt,
  secretsOf,
} from '../records/record.ts'

const THROW_AN_ERROR = 'throw an Error with a message'
const MEANS_NO = /^\s*(?:0|false|no?|off|none|null|undefined)\s*$/i

interface SchemaIssue {
  message: string
  path?: readonly (PropertyKey | { key: PropertyKey })[]
}

export function failedEntries(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap((entry) => {
    const { failure } = entry
    if (!failure) return []
    // An include fails with the problems of its file, which have their own places.
    const hasPlaces = problemsIn(failure.cause)?.every(({ position }) => position)
    if (hasPlaces) return thrownProblems(entry, failure)!
    return clashOf(entry, entries) ?? blame(entry, failure)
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
    hint: hint ?? 'if you handle that failure, call child.dispose()',
    cause,
    secrets: secretsOf(child),
  }
}

/** For a value of `disabled` that the loader takes for true, and that nobody can have meant so. */
export function disabledFailure(value: unknown): Failure | undefined {
  const failure = (code: Failure['code'], what: string, hint: string): Failure => {
    const text = `would be disabled, because its expression gives ${what} counts as true`
    return { code, key: 'disabled', text, hint }
  }
  if (typeof value === 'string' && MEANS_NO.test(value))
    return failure(
      'disabled-by-text',
      `the text "${value}", and any text`,
      `compare it, as in === 'true'`,
    )
  if (typeof value === 'function')
    return failure('disabled-by-object', 'a function, which', 'call it')
  const hint = 'the loader does not await it, so give true or false'
  if ('then' in Object(value)) return failure('disabled-by-object', 'a promise, which', hint)
}

/** `stall` says why the wait for the tree ended. If nobody has waited, children are not counted. */
export function unfinishedStarts(entries: readonly EntryRecord[], stall?: Stall): Problem[] {
  const isBusy = ({ state }: { state: EntryState }): boolean =>
    state === 'importing' || state === 'starting' || state === 'stopping'
  // A group is not at fault while it waits for one of its entries.
  const parentsOfBusy = new Set(entries.filter(isBusy).map(({ parent }) => parent))
  return entries.flatMap((entry) => {
    const child = stall && entry.children.findLast(isBusy)
    if (!child && (!isBusy(entry) || parentsOfBusy.has(entry.id))) return []
    const { state, failedEffect } = child ?? entry
    // A start that hangs is probably waiting for what its failed effect was to do.
    if (failedEffect && stall?.text)
      return blame(entry, child ? childFailure(child, failedEffect) : failedEffect)
    const subject = child ? `${hasChild(child.name)} ` : ''
    const text = `${subject}did not finish ${state}${stall?.text ?? ''}`
    const hint = stall ? stall.hint : 'await ctx.loader.await() first'
    return blame(entry, { code: 'start-unfinished', text, hint })
  })
}

/** cordis gives its errors no codes, so the hint is chosen by their messages. */
export function startFailure(cause: unknown): Failure {
  const failure = (reason: string, hint?: string): Failure => ({
    code: 'start-failed',
    text: `failed to start: ${reason}`,
    hint,
    cause,
  })
  const message = describeCause(cause)
  // cordis wraps a thrown value that is no Error in `new Error(value)`.
  if (message === '[object Object]')
    return failure('it threw an object that is not an Error', THROW_AN_ERROR)
  if (message === 'Error') return failure('it gave no reason', THROW_AN_ERROR)
  const reason = describeThrow(cause)
  if (message.includes('Invalid effect'))
    return failure(reason, 'a plugin may return only a disposer, a promise or nothing')
  const service = /cannot get property "(.+?)" without inject/.exec(message)?.[1]
  return failure(reason, service && `add "${service}" to the plugin's inject`)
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
  const path = pathOf(issues[0]!)
  const isAbsent = path.length === 0 && /object.*undefined/i.test(issues[0]!.message)
  const hint = isAbsent ? 'for its defaults, write "config: {}"' : undefined
  return { code: 'plugin-config-invalid', key: 'config', path, text, hint, cause }
}

function pathOf({ path = [] }: SchemaIssue): string[] {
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

/** Names the other entry, if that has taken the service, or runs the same plugin. */
function clashOf(failed: EntryRecord, entries: readonly EntryRecord[]): Problem | undefined {
  const { url, specifier, options } = failed
  const failure = failed.failure!
  if (failure.code !== 'start-failed') return
  // cordis gives only the name of the provider's fiber, which is often "root".
  const service = /service "(.+?)" has been registered at </.exec(describeCause(failure.cause))?.[1]
  const hasSameConfig = (one: EntryRecord): boolean =>
    isDeepStrictEqual(one.options?.config, options?.config)
  const rank = (one: EntryRecord): number => rankOf(mountedAt(one))
  const other = entries.find((one) => {
    if (service) return one.state !== 'failed' && one.provides.includes(service)
    const isSamePlugin = url ? one.url === url : one.specifier === specifier
    // With another config in the same layer, a second mount is surely meant.
    return (
      one.state === 'active' && isSamePlugin && (hasSameConfig(one) || rank(one) !== rank(failed))
    )
  })
  if (!other) return

  // Which of two equals fails is a matter of timing. The one from the later patch made the clash.
  const isOthersFault = (service || hasSameConfig(other)) && rank(other) > rank(failed)
  const [lower, higher] = isOthersFault ? [failed, other] : [other, failed]
  const where = lower.position ? ` at ${formatPosition(lower.position)}` : ''
  const words: Partial<Failure> = service
    ? {
        code: 'service-duplicate',
        text: `provides service "${service}", which ${lower.specifier}${where} already provides`,
        hint: `remove one of them, or give each "isolate: { ${service}: true }"`,
      }
    : { text: `${failure.text}, and the same plugin has another entry${where}` }
  const severity = failed.optional ? 'warning' : 'error'
  return { ...blame(higher, { ...failure, ...words, place: mountedAt(higher) }), severity }
}
