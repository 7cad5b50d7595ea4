// The problems of an edit that a plugin makes to the running tree.

import type { Entry } from '@cordisjs/plugin-loader'
import type { Problem } from '../../report/problem.ts'
import type { Stall } from '../../system/wait.ts'
import type { StartNotes, Tracker } from '../../tree/tracker.ts'
import { thrownFailure } from '../records/plugin-state.ts'
import { identityOf } from '../records/read.ts'
import { blame, type EntryIdentity, type EntryRecord, warnAbout } from '../records/record.ts'
import { findProblems, problemsAtEarlyEnd } from '../verdicts.ts'
import { startFailure } from './failures.ts'

/**
 * An entry may run now and yet wait at the next start: it has not stopped yet, its provider is not
 * saved, or it has a new `inject`, which cordis reads only once. `has` asks for a service.
 */
export function atNextStart(
  running: readonly EntryRecord[],
  before: readonly EntryRecord[],
  unsaved: ReadonlyMap<string, EntryRecord | undefined>,
  has: (service: string) => boolean,
): EntryRecord[] {
  const records = [...running.filter(({ id }) => !unsaved.has(id)), ...unsaved.values()].filter(
    (record) => record !== undefined,
  )
  const servicesOf = (all: readonly EntryRecord[]): Set<string> =>
    new Set(all.flatMap(({ provides }) => provides))
  const [lasting, ofEntries] = [servicesOf(records), servicesOf([...before, ...running])]
  return records.map((record) => {
    const inject = record.options?.inject ?? []
    const added = (Array.isArray(inject) ? inject : Object.keys(inject)).filter(
      (service) => !record.injects.includes(service) && !has(service),
    )
    const awaits = [...record.injects.filter((service) => ofEntries.has(service)), ...added]
      .filter((service) => !lasting.has(service))
      .map((service) => ({ service, isVisible: false }))
    const willWait = awaits.length > 0 && ['active', 'stopping'].includes(record.state)
    return willWait ? { ...record, state: 'waiting', awaits } : record
  })
}

/** The problems that the tree did not have before. */
export function problemsSince(
  before: readonly EntryRecord[],
  after: readonly EntryRecord[],
  end: Stall | 'stopped' | undefined,
): Problem[] {
  const keyOf = ({ code, entry, subject }: Problem): string =>
    `${code} ${entry} ${(subject as EntryRecord).id}`
  const problemsIn = (records: readonly EntryRecord[]): Problem[] =>
    end === 'stopped' ? problemsAtEarlyEnd(records) : findProblems(records, end)
  const known = new Set(problemsIn(before).map(keyOf))
  return problemsIn(after).filter((error) => !known.has(keyOf(error)))
}

/** The ids of the entries whose edit may have caused an error: its providers, and else itself. */
export function entriesBehind(error: Problem, before: readonly EntryRecord[]): string[][] {
  const subject = error.subject as EntryRecord
  const withParents = (record: EntryRecord | undefined): string[] =>
    record ? [record.id, ...withParents(before.find(({ id }) => id === record.parent))] : []
  const providers = before.filter(({ provides }) =>
    subject.awaits.some(({ service }) => provides.includes(service)),
  )
  return [providers.flatMap(withParents), withParents(subject)]
}

/** `verb` says what was done to the plugin `name`, which may be another than the one in `error`. */
export function refusedEdit(name: string, verb: string, error: Problem): Problem {
  const isOwn = error.entry === name
  const message = isOwn
    ? `${error.message}, so the change is undone`
    : `${name} was ${verb}, but that is undone, since ${error.message}`
  const needsIt = !isOwn && error.code === 'service-unmet'
  const hint = needsIt ? 'first disable what waits, or add another provider' : error.hint
  return { ...error, code: 'edit-refused', severity: 'warning', message, hint }
}

export function thrownByEdit(
  entry: Entry,
  { thrown, notes }: { thrown: unknown; notes?: StartNotes },
  tracker: Tracker,
): Problem {
  const failure = notes
    ? thrownFailure(entry.fiber!.ctx.fiber, thrown, notes, tracker)
    : startFailure(thrown)
  return refusedEdit(entry.options.name, 'changed', blame(identityOf(entry, tracker), failure))
}

export function unsavedEdit(
  entry: EntryIdentity,
  verb: string,
  { reason, problem, isUndone }: { reason: string; problem?: Problem; isUndone: boolean },
): Problem {
  const cause = problem ? `${reason}: ${problem.message}` : reason
  return warnAbout(entry, {
    code: isUndone ? 'edit-refused' : 'config-not-saved',
    text: `was ${verb}, but that is ${isUndone ? 'undone' : 'not saved'}, since ${cause}`,
    hint: problem?.hint ?? 'to keep it after the next start, make the change in the file',
  })
}
