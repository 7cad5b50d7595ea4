import type { Entry } from '@cordisjs/plugin-loader'
import type { Fiber } from 'cordis'
import { isExpression } from '../config/values.ts'
import { describeThrow } from '../report/cause.ts'
import { stackOf } from '../report/problem.ts'
import { expressionFailure, type Failure, schemaFailure, startFailure } from './failure.ts'
import { startError } from './fibers.ts'
import type { Tracker } from './tracker.ts'

export function fiberFailure(fiber: Fiber, tracker?: Tracker): Failure | undefined {
  const notes = tracker?.fibers.get(fiber)
  const error = startError(fiber)
  // An update that was refused leaves a note on a fiber that goes on running.
  if (notes?.failure && (error || fiber.inertia)) return notes.failure
  if (!error) return
  const config: unknown = notes ? notes.config : fiber.config
  return rejectedConfig(fiber, config, error) ?? startFailure(error, config)
}

function rejectedConfig(fiber: Fiber, config: unknown, error: unknown): Failure | undefined {
  if (!(Symbol.for('ValidationError') in (error as object))) return
  try {
    const result = fiber.runtime!.Config!['~standard'].validate(config)
    return 'issues' in result && result.issues ? schemaFailure(result.issues, config, error) : undefined
  } catch {
    return undefined // The error was a child's, passed on by a plugin with no schema.
  }
}

type Outcome = { state: 'importing' | 'stopped' | 'disabled' | 'failed'; failure?: Failure }

/** Why an entry has no running fiber. */
export function withoutFiber(entry: Entry, tracker?: Tracker): Outcome {
  const imported = tracker?.imports.get(entry)
  const failure = imported && 'failure' in imported ? imported.failure : undefined
  if (entry._initTask) return { state: 'importing' }
  if (entry.fiber && !failure) return { state: 'stopped' }
  // An expression may give another answer by now, so it is run again only if there is reason to think that it threw.
  if (tracker && !imported && !tracker.logged.troubled.has(entry.parent.ctx.fiber)) return { state: 'disabled' }
  try {
    if (entry.disabled) return { state: 'disabled' }
  } catch {
    return switchFailure(entry) ?? { state: 'disabled' }
  }
  return { state: 'failed', failure: failure ?? notLoaded(entry) }
}

/** A group starts whatever its `disabled` says, and the loader evaluates that for each entry inside it. */
export function groupSwitchFailure(entry: Entry, fiber: Fiber, tracker?: Tracker): Outcome | undefined {
  return !tracker || tracker.logged.troubled.has(fiber) ? switchFailure(entry) : undefined
}

function switchFailure(entry: Entry): Outcome | undefined {
  const { disabled } = entry.options as { disabled?: unknown }
  try {
    if (isExpression(disabled)) entry.evaluate(disabled.__jsExpr)
  } catch (error) {
    return { state: 'failed', failure: expressionFailure('disabled', error) }
  }
}

/** In a tree that we did not boot, the reason is only in cordis's log, against the group, if it is still there. */
function notLoaded(entry: Entry): Failure {
  const { fiber, logger } = entry.parent.ctx
  const errors = logger.buffer.filter((message) => message.type === 'error' && message.fiber?.deref() === fiber).map(({ args }) => args[0] as unknown)
  const file = entry.options.name.replace(/^\.+\//, '/')
  const unloaded = entry.parent.data.filter(({ id, disabled }) => !entry.parent.tree.store[id]?.fiber && disabled !== true)
  const cause = unloaded.length === 1 ? errors.at(-1) : errors.findLast((error) => stackOf(error).some((line) => line.includes(file)))
  return { code: 'not-loaded', text: `is enabled but was not loaded${cause ? `: ${describeThrow(cause)}` : ''}`, cause }
}
