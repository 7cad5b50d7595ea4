// The state of one fiber or entry, and why it failed if it did.
import type { Entry } from '@cordisjs/plugin-loader'
import type { Fiber } from 'cordis'
import { type ConfigEntry, isExpression } from '../config/entry.ts'
import { attempt, stackOf } from '../report/cause.ts'
import { isValidationError } from '../tree/cordis-errors.ts'
import {
  ACTIVE,
  bufferedErrors,
  LOADING,
  PENDING,
  pendingImport,
  pendingWork,
  startError,
} from '../tree/cordis-internals.ts'
import type { Tracker } from '../tree/tracker.ts'
import {
  effectFailure,
  expressionFailure,
  notLoaded,
  schemaFailure,
  startFailure,
} from './failures.ts'
import type { EntryRecord, EntryState, Failure } from './record.ts'

type Outcome = Pick<EntryRecord, 'state' | 'failure'>

const STATE_NAMES: Partial<Record<number, EntryState>> = {
  [PENDING]: 'waiting',
  [LOADING]: 'starting',
  [ACTIVE]: 'active',
}

export function outcomeOf(fiber: Fiber, tracker?: Tracker): Outcome {
  const failure = fiberFailure(fiber, tracker)
  return failure ? { state: 'failed', failure } : { state: STATE_NAMES[fiber.state] ?? 'stopping' }
}

export function fiberFailure(fiber: Fiber, tracker?: Tracker): Failure | undefined {
  const notes = tracker?.fibers.get(fiber)
  const error = startError(fiber)
  // An update that was refused leaves a note on a fiber that goes on running.
  if (notes?.failure && (error || pendingWork(fiber))) return notes.failure
  if (!error) return notes?.failedEffect && effectFailure(notes.failedEffect.thrown, notes.config)
  const config: unknown = notes ? notes.config : fiber.config
  return (
    rejectedConfig(fiber, config, error) ??
    startFailure(tracker?.originalOf(error) ?? error, config)
  )
}

/** Why an entry has no running fiber. */
export function withoutFiber(entry: Entry, tracker?: Tracker): Outcome {
  const imported = tracker?.imports.get(entry)
  if (pendingImport(entry)) return { state: 'importing' }
  if (entry.fiber && !imported?.failure) return { state: 'stopped' }
  if (!imported && !mayHaveThrown(entry.parent.ctx.fiber, tracker)) return { state: 'disabled' }
  try {
    if (entry.disabled) return { state: 'disabled' }
  } catch {
    return disabledFailure(entry) ?? { state: 'disabled' }
  }
  return { state: 'failed', failure: imported?.failure ?? notLoaded(loggedImportError(entry)) }
}

/** An expression may give another answer by now, so it is run again only if it may have thrown. */
export function mayHaveThrown(group: Fiber, tracker?: Tracker): boolean {
  return !tracker || tracker.logged.groupsWithErrors.has(group)
}

export function disabledFailure(entry: Entry): Outcome | undefined {
  const { disabled } = entry.options as ConfigEntry
  try {
    if (isExpression(disabled)) entry.evaluate(disabled.__jsExpr)
  } catch (error) {
    return { state: 'failed', failure: expressionFailure('disabled', error) }
  }
}

function rejectedConfig(fiber: Fiber, config: unknown, error: unknown): Failure | undefined {
  if (!isValidationError(error)) return
  // The error may be a child's, passed on by a plugin that has no schema.
  const result = attempt(() => fiber.runtime!.Config!['~standard'].validate(config))
  return result && 'issues' in result && result.issues?.length
    ? schemaFailure(result.issues, config, error)
    : undefined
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
