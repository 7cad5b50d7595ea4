// The problems of an edit that a plugin makes to the running tree.

import type { Entry } from '@cordisjs/plugin-loader'
import type { Fiber } from 'cordis'
import type { Problem } from '../../report/problem.ts'
import { isDisposed, startError } from '../../tree/cordis/internals.ts'
import type { Tracker } from '../../tree/tracker.ts'
import { thrownFailure, withoutFiber } from '../records/plugin-state.ts'
import { identityOf } from '../records/read.ts'
import { warnAbout } from '../records/record.ts'
import { startFailure } from './failures.ts'

/** Whether an entry's own import or start has failed. */
export function hasFailed(entry: Entry, tracker: Tracker): boolean {
  const fiber = entry.fiber?.ctx.fiber
  if (fiber && startError(fiber) && (tracker.isDisposed || !isDisposed(fiber))) return true
  return !liveFiber(entry) && withoutFiber(entry, tracker).state === 'failed'
}

/** `thrown` is what the edit itself threw. With none, the entry has failed. */
export function refusedEdit(entry: Entry, tracker: Tracker, thrown?: unknown): Problem {
  const fiber = liveFiber(entry)
  const error = thrown ?? (entry.fiber && startError(entry.fiber.ctx.fiber))
  const failure =
    fiber && error
      ? thrownFailure(fiber, error, tracker.fibers.get(fiber), tracker)
      : (withoutFiber(entry, tracker).failure ?? startFailure(error))
  const text = `${failure.text}, so the change is undone`
  return warnAbout(identityOf(entry, tracker), { ...failure, code: 'edit-refused', text })
}

export function unsavedEdit(entry: Entry, tracker: Tracker, what: string, reason: string): Problem {
  return warnAbout(identityOf(entry, tracker), {
    code: 'config-not-saved',
    text: `was ${what}, but that is not saved, since ${reason}`,
    hint: 'to keep it after the next start, make the change in the file',
  })
}

function liveFiber(entry: Entry): Fiber | undefined {
  const fiber = entry.fiber?.ctx.fiber
  return fiber && !isDisposed(fiber) ? fiber : undefined
}
