// Saves the pending edits if the app has no new error with them. Otherwise it undoes the one at
// fault, with one line, and looks again.

import { isDeepStrictEqual } from 'node:util'
import { thrownFailure } from '../../diagnose/records/plugin-state.ts'
import { identityOf } from '../../diagnose/records/read.ts'
import { blame, type EntryRecord, warnAbout } from '../../diagnose/records/record.ts'
import { startFailure } from '../../diagnose/rules/failures.ts'
import { bootStatusOf, findProblems, problemsAtEarlyEnd } from '../../diagnose/verdicts.ts'
import { isFatal, type Problem } from '../../report/problem.ts'
import { now, type Stall, waitFor } from '../../system/wait.ts'
import { ConfigTree } from '../../tree/config-tree.ts'
import { type BootStatus, settle } from '../../tree/settle.ts'
import { changedKeys, type Edit, type Unsaved } from './edit.ts'
import type { Edits } from './watch.ts'

export async function review(edits: Edits): Promise<void> {
  const { handle, tracker, reporter, save } = edits.options
  await Promise.race([handle.up, tracker.disposal])
  if (tracker.isBooting && handle.failures().some(isFatal)) edits.pending = []
  while (edits.pending.length > 0) {
    const stall = await settled(edits)
    const records = edits.recordsAtStop ?? edits.records()
    const [edit, error] = findFault(edits, errorsOf(edits, records, stall)) ?? []
    if (edit) {
      reporter.problems([refusalOf(edit, error!)])
      await undo(edits, edit)
      continue
    }
    // They are saved in one write, since the app may not start with only some of them.
    const batch = [...edits.pending]
    const reason = 'only a bin with ownProcess() saves edits'
    const unsaved = save ? await save(batch, edits.options) : { edit: batch[0]!, reason }
    if (unsaved) {
      await dropUnsaved(edits, unsaved, records)
      continue
    }
    for (const { entry } of edits.pending.splice(0, batch.length)) edits.unsaved.delete(entry.id)
    edits.recordsBefore = records
  }
  edits.recordsBefore = undefined
}

/** Waits as the boot does, but only for the services that the edits have taken away. */
async function settled(edits: Edits): Promise<Stall | undefined> {
  const { handle, tracker, timeout } = edits.options
  const beganAt = now()
  const work = Promise.all(edits.pending.map(({ done }) => done!))
  await waitFor(Promise.race([work, tracker.disposal]), timeout)
  const readStatus = (): BootStatus => {
    const records = handle.records()
    const waiting = errorsOf(edits, records).filter(({ code }) => code === 'service-unmet')
    return { ...bootStatusOf(records), waitingCount: waiting.length }
  }
  return settle(handle.parts, readStatus, beganAt)
}

/** The problems that the next start would have with the pending edits, and not without them. */
function errorsOf(edits: Edits, records: EntryRecord[], stall?: Stall): Problem[] {
  const { pending, recordsBefore: before = [], options } = edits
  const problemsIn = (all: EntryRecord[]): Problem[] =>
    options.tracker.isDisposed
      ? problemsAtEarlyEnd(atNextStart(edits, all))
      : findProblems(atNextStart(edits, all), stall)
  const keyOf = ({ code, entry, subject }: Problem): string =>
    `${code} ${entry} ${(subject as EntryRecord).id}`
  const known = new Set(problemsIn(before).map(keyOf))
  const edited = new Map(pending.map((edit) => [edit.entry.id, configTreeOf(edits, edit)]))
  return problemsIn(records).filter((error) => {
    const { id, state } = error.subject as EntryRecord
    if (known.has(keyOf(error))) return false
    // A plugin that a program mounts by itself fails like any other.
    if (edited.has(id) && (!edited.get(id) || state === 'failed')) return edited.get(id)
    // Where nothing is saved, the next start is not at risk.
    return options.save && (options.strict || isFatal(error))
  })
}

/**
 * An entry may run now and yet wait at the next start: it has not stopped yet, its provider is not
 * saved, or it has a new `inject`, which cordis reads only once.
 */
function atNextStart(edits: Edits, running: EntryRecord[]): EntryRecord[] {
  const { unsaved, recordsBefore = [], options } = edits
  const records = [...running.filter(({ id }) => !unsaved.has(id)), ...unsaved.values()].filter(
    (record) => record !== undefined,
  )
  const lasting = new Set(records.flatMap(({ provides }) => provides))
  const ofEntries = new Set([...recordsBefore, ...running].flatMap(({ provides }) => provides))
  return records.map((record) => {
    const inject = record.options?.inject ?? []
    const added = (Array.isArray(inject) ? inject : Object.keys(inject)).filter(
      (service) =>
        !record.injects.includes(service) && options.tracker.ctx.get(service) === undefined,
    )
    const awaits = [...record.injects.filter((service) => ofEntries.has(service)), ...added]
      .filter((service) => !lasting.has(service))
      .map((service) => ({ service, isVisible: false }))
    const willWait = awaits.length > 0 && ['active', 'stopping'].includes(record.state)
    return willWait ? { ...record, state: 'waiting', awaits } : record
  })
}

/** The edit behind the first error or, if there is none, one for which the loader has thrown. */
function findFault(edits: Edits, [error]: Problem[]): [Edit, Problem] | undefined {
  const { pending, recordsBefore: before = [] } = edits
  const { tracker } = edits.options
  const ofConfig = pending.filter((edit) => configTreeOf(edits, edit))
  const recordOf = (id?: string): EntryRecord | undefined => before.find((one) => one.id === id)
  if (error && ofConfig.length > 0) {
    const subject = error.subject as EntryRecord
    const withParents = (record?: EntryRecord): string[] =>
      record ? [record.id, ...withParents(recordOf(record.parent))] : []
    const lastEditOf = (records: EntryRecord[]): Edit | undefined =>
      ofConfig.findLast(({ entry }) => records.flatMap(withParents).includes(entry.id))
    const providers = before.filter(({ provides }) =>
      subject.awaits.some(({ service }) => provides.includes(service)),
    )
    return [lastEditOf(providers) ?? lastEditOf([subject]) ?? ofConfig.at(-1)!, error]
  }
  const hadFailed = (edit: Edit): boolean => recordOf(edit.entry.id)?.state === 'failed'
  const edit = pending.findLast(
    (one) => one.error && (one.error.notes || (ofConfig.includes(one) && !hadFailed(one))),
  )
  if (!edit) return undefined
  const { thrown, notes } = edit.error!
  const failure = notes
    ? thrownFailure(edit.entry.fiber!.ctx.fiber, thrown, notes, tracker)
    : startFailure(thrown)
  return [edit, blame(identityOf(edit.entry, tracker), failure)]
}

function refusalOf(edit: Edit, error: Problem): Problem {
  const { name } = edit.entry.options
  const isOwn = error.entry === name
  const message = isOwn
    ? `${error.message}, so the change is undone`
    : `${name} was ${verbOf(edit)}, but that is undone, since ${error.message}`
  const needsIt = !isOwn && error.code === 'service-unmet'
  const hint = needsIt
    ? 'first disable the entries that need the service, or add another provider'
    : error.hint
  return { ...error, code: 'edit-refused', severity: 'warning', message, hint }
}

async function dropUnsaved(edits: Edits, unsaved: Unsaved, records: EntryRecord[]): Promise<void> {
  const { reporter, tracker, save } = edits.options
  const { edit, reason, problem } = unsaved
  const { entry, before, after } = edit
  const isOfEntry = ({ id }: EntryRecord): boolean => id === entry.id
  const isRepeat = edits.warned.has(`${entry.id} ${reason}`)
  edits.warned.add(`${entry.id} ${reason}`)
  // An undo restarts the plugin. One that makes the edit as it starts would do so for ever.
  const isUndone = Boolean(problem ?? (unsaved.isRefused && !isRepeat))
  const hasChanged = edit.isMove || !isDeepStrictEqual(before?.options, after?.options)
  const hasFailed = !configTreeOf(edits, edit) && records.find(isOfEntry)?.state === 'failed'
  const cause = problem ? `${reason}: ${problem.message}` : reason
  const line = warnAbout(identityOf(entry, tracker), {
    code: isUndone ? 'edit-refused' : 'config-not-saved',
    text: `was ${verbOf(edit)}, but that is ${isUndone ? 'undone' : 'not saved'}, since ${cause}`,
    hint: problem?.hint ?? 'to keep it after the next start, make the change in the file',
  })
  if (isUndone || (hasChanged && !hasFailed && (save || !isRepeat))) reporter.problems([line])
  if (isUndone) return undo(edits, edit)
  edits.pending.splice(edits.pending.indexOf(edit), 1)
  if (save && verbOf(edit) !== 'changed' && !edits.unsaved.has(entry.id))
    edits.unsaved.set(entry.id, edits.recordsBefore!.find(isOfEntry))
}

/** Puts back what the edit has changed, and nothing that a later one has. */
async function undo(edits: Edits, edit: Edit): Promise<void> {
  const { entry, before, after, isMove } = edit
  edits.pending = edits.pending.filter((one) => (before ? one !== edit : one.entry !== entry))
  const { live, group, siblings, parent } = before ?? after!
  const { tree } = group
  const groupId = group === tree.root ? null : parent!.options.id
  // A later edit may have removed the entry or its group. A group that restarts makes new entries.
  const running = tree.store[live.id!]
  const isGone = after
    ? running !== entry && running?.options !== live
    : groupId && !tree.store[groupId]
  if (edits.options.tracker.isDisposed || isGone) return
  const position = siblings.indexOf(live)
  const keys = Object.fromEntries(
    changedKeys(edit).map((key) => [key, before?.options[key] ?? null]),
  )
  edits.isUndoing = true
  if (!before) tree.remove(live.id!)
  else if (!after) void tree.create(live as never, groupId, position)
  else void tree.update(live.id!, keys as never, isMove ? groupId : undefined, position)
  edits.isUndoing = false
  if (before && (!after || isMove)) configTreeOf(edits, edit)?.noteSaved(live)
  await settled(edits)
}

function configTreeOf({ options }: Edits, { entry }: Edit): ConfigTree | undefined {
  return ConfigTree.of(entry, options.composition)
}

function verbOf({ before, after }: Edit): string {
  if (!before || !after) return before ? 'removed' : 'added'
  if (!before.options.disabled === !after.options.disabled) return 'changed'
  return after.options.disabled ? 'disabled' : 'enabled'
}
