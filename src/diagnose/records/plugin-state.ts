// The state and the times of one fiber or entry, read from cordis and from the tracker's notes.

import type { Entry } from '@cordisjs/plugin-loader'
import type { Fiber } from 'cordis'
import { type ConfigEntry, isExpression } from '../../config/entry.ts'
import { attempt, stackOf } from '../../report/cause.ts'
import type { Evaluation } from '../../tree/cordis/hooks.ts'
import {
  ACTIVE,
  bufferedErrors,
  LOADING,
  PENDING,
  pendingImport,
  startError,
} from '../../tree/cordis/internals.ts'
import type { StartNotes, Tracker } from '../../tree/tracker.ts'
import {
  disabledFailure,
  effectFailure,
  expressionFailure,
  notLoaded,
  schemaFailure,
  startFailure,
} from '../rules/failures.ts'
import { importFailureOf } from '../rules/imports.ts'
import type { EntryRecord, EntryState, Failure, PluginRecord, Timing } from './record.ts'

const STATE_NAMES: Partial<Record<number, EntryState>> = {
  [PENDING]: 'waiting',
  [LOADING]: 'starting',
  [ACTIVE]: 'active',
}

export function pluginRecord(fiber: Fiber, tracker?: Tracker): PluginRecord {
  const notes = tracker?.fibers.get(fiber)
  const rejected = notes?.rejectedEffects.find(({ isAwaited }) => !isAwaited())
  const failedEffect = rejected && effectFailure(rejected.thrown)
  // Until its start has ended, the plugin may still await that effect.
  const failure =
    failureOfStart(fiber, notes, tracker) ?? (fiber.state === LOADING ? undefined : failedEffect)
  const ignored = [...(notes?.ignored ?? [])]
  return {
    state: failure ? 'failed' : (STATE_NAMES[fiber.state] ?? 'stopping'),
    failure,
    failedEffect,
    given: notes ?? { config: fiber.config, schema: fiber.runtime!.Config },
    awaitsLoader: tracker?.loaderWaiters.has(fiber),
    // Listening for `ready` is no mistake in an app that emits it by itself.
    ignored: ignored.filter((action) => action !== 'ready' || !tracker!.emitsReady),
  }
}

function failureOfStart(fiber: Fiber, notes?: StartNotes, tracker?: Tracker): Failure | undefined {
  if (notes?.hasBrokenCordis) return startFailure(notes.thrown)
  const error = startError(fiber)
  return error ? thrownFailure(fiber, error, notes, tracker) : undefined
}

/** Tells apart the three sources of an error: a `!!js` expression, the schema, and the plugin. */
export function thrownFailure(
  fiber: Fiber,
  error: unknown,
  notes?: StartNotes,
  tracker?: Tracker,
): Failure {
  if (notes?.expression) return expressionFailure('config', notes.expression.thrown)
  const config: unknown = notes ? notes.config : fiber.config
  const isValidationError = Symbol.for('ValidationError') in (error as object)
  // The error may be a child's, passed on by a plugin that has no schema.
  const result =
    isValidationError && attempt(() => fiber.runtime!.Config!['~standard'].validate(config))
  if (result && 'issues' in result && result.issues?.length)
    return schemaFailure(result.issues, error)
  return startFailure(tracker?.originalOf(error) ?? error)
}

/** Why an entry has no running fiber. */
export function withoutFiber(
  entry: Entry,
  tracker?: Tracker,
): Pick<EntryRecord, 'state' | 'failure'> {
  if (pendingImport(entry)) return { state: 'importing' }
  const imported = tracker?.imports.get(entry)
  if (entry.fiber && !imported?.fault) return { state: 'stopped' }
  // The loader imports every entry that is enabled. An edit may have disabled it since.
  if ((tracker && !imported) || attempt(() => entry.disabled) !== false)
    return { state: 'disabled' }
  const failure = imported?.fault ? importFailureOf(imported) : notLoaded(loggedImportError(entry))
  return { state: 'failed', failure }
}

/** A fault of the entry's `!!js` for `disabled`. That is run again only in a tree that we do not watch. */
export function disabledFacts(entry: Entry, tracker?: Tracker): Partial<EntryRecord> {
  const { disabled } = entry.options as ConfigEntry
  if (!isExpression(disabled)) return {}
  const evaluate = (): Evaluation => {
    try {
      return { value: entry.evaluate(disabled.__jsExpr) }
    } catch (thrown) {
      return { thrown }
    }
  }
  const result = tracker ? tracker.disabledResults.get(entry.options) : evaluate()
  if (!result) return {}
  const failure =
    'value' in result ? disabledFailure(result.value) : expressionFailure('disabled', result.thrown)
  return failure ? { state: 'failed', failure } : {}
}

/** In a tree that we did not boot, the reason is only in cordis's log, against the group. */
function loggedImportError({ parent, options }: Entry): unknown {
  const errors = bufferedErrors(parent.ctx.fiber)
  const unloaded = parent.data.filter(
    ({ id, disabled }) => !parent.tree.store[id]?.fiber && disabled !== true,
  )
  if (unloaded.length === 1) return errors.at(-1)
  const file = options.name.replace(/^\.+\//, '/')
  return errors.findLast((error) => stackOf(error).some((line) => line.includes(file)))
}

/** How long it took to import, to wait for its services, and to start. Empty unless that was timed. */
export function timingOf(entry: Entry, children: readonly Fiber[], tracker?: Tracker): Timing {
  const span = tracker?.imports.get(entry)?.span
  if (!tracker || !span) return {}
  const own = tracker.starts.get(entry)
  const importMs = span.ended - span.began
  if (own?.isDuringBoot === false) return { importMs }
  const beganMs = span.began - tracker.createdAt
  if (own?.startMs === undefined)
    return { beganMs, importMs, waitMs: own && own.startedAt - span.ended }

  // The boot waits for its children too. Time in which several starts overlap counts once.
  const starts = [own, ...children.flatMap((child) => tracker.fibers.get(child) ?? [])]
  let startMs = 0
  let endedAt = own.startedAt
  for (const start of starts.sort((a, b) => a.startedAt - b.startedAt)) {
    if (!start.isDuringBoot || start.startMs === undefined) continue
    const end = Math.max(endedAt, start.startedAt + start.startMs)
    startMs += end - Math.max(endedAt, start.startedAt)
    endedAt = end
  }
  return { beganMs, importMs, waitMs: endedAt - span.ended - startMs, startMs }
}
