import type { Entry } from '@cordisjs/plugin-loader'
import type { Fiber } from 'cordis'
import { describeThrow } from '../report/cause.ts'
import { stackOf } from '../report/problem.ts'
import { expressionFailure, type Failure, schemaFailure, startFailure } from './failure.ts'
import { startError } from './fibers.ts'
import type { Imported } from './import-plugin.ts'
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

/** Why an entry has no running fiber. */
export function withoutFiber(entry: Entry, imported?: Imported): { state: 'importing' | 'stopped' | 'disabled' | 'failed'; failure?: Failure } {
  const failure = imported && 'failure' in imported ? imported.failure : undefined
  if (entry._initTask) return { state: 'importing' }
  if (entry.fiber && !failure) return { state: 'stopped' }
  try {
    if (entry.disabled) return { state: 'disabled' }
  } catch (error) {
    return { state: 'failed', failure: expressionFailure('disabled', error) }
  }
  return { state: 'failed', failure: failure ?? notLoaded(entry) }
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
