// Saves the pending edits if the app has no new error with them. Otherwise it undoes the one at
// fault, with one line, and looks again.

import { isDeepStrictEqual } from 'node:util'
import { identityOf } from '../../diagnose/records/read.ts'
import type { EntryRecord } from '../../diagnose/records/record.ts'
import {
  atNextStart,
  entriesBehind,
  problemsSince,
  refusedEdit,
  thrownByEdit,
  unsavedEdit,
} from '../../diagnose/rules/edits.ts'
import { bootStatusOf } from '../../diagnose/verdicts.ts'
import { isFatal, type Problem } from '../../report/problem.ts'
import { now, type Stall, waitFor } from '../../system/wait.ts'
import { ConfigTree } from '../../tree/config-tree.ts'
import { settle } from '../../tree/settle.ts'
import { changedKeys, type Edit, type Unsaved } from './edit.ts'
import type { Edits } from './watch.ts'

export async function review(edits: Edits): Promise<void> {
  const { handle, tracker, reporter, save } = edits.options
  await Promise.race([handle.up, tracker.disposal])
  if (tracker.isBooting && handle.failures().some(isFatal)) edits.pending = []
  while (edits.pending.length > 0) {
    const stall = await settled(edits)
    const records = edits.recordsAtStop ?? edits.records()
    const refusal = findRefusal(edits, errorsOf(edits, records, stall))
    if (refusal) {
      reporter.problems([refusal.line])
      await undo(edits, refusal.edit)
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
  const { handle, tracker, deadlines } = edits.options
  const limits = { beganAt: now(), timeout: handle.timeout, deadlines }
  const work = Promise.all(edits.pending.map(({ done }) => done!))
  await waitFor(Promise.race([work, tracker.disposal]), handle.timeout)
  const readStatus = (): ReturnType<typeof bootStatusOf> => {
    const records = handle.records()
    const waiting = errorsOf(edits, records).filter(({ code }) => code === 'service-unmet')
    return { ...bootStatusOf(records), waitingCount: waiting.length }
  }
  return settle(tracker, readStatus, limits)
}

function errorsOf(edits: Edits, records: EntryRecord[], stall?: Stall): Problem[] {
  const { pending, unsaved, recordsBefore: before = [], options } = edits
  const has = (service: string): boolean => options.tracker.ctx.get(service) !== undefined
  const edited = new Map(pending.map((edit) => [edit.entry.id, treeOf(edits, edit)]))
  return problemsSince(
    atNextStart(before, before, unsaved, has),
    atNextStart(records, before, unsaved, has),
    options.tracker.isDisposed ? 'stopped' : stall,
  ).filter((error) => {
    const { id, state } = error.subject as EntryRecord
    // A plugin that a program mounts by itself fails like any other.
    if (edited.has(id) && (!edited.get(id) || state === 'failed')) return edited.get(id)
    // Where nothing is saved, the next start is not at risk.
    return options.save && (options.strict || isFatal(error))
  })
}

function findRefusal(edits: Edits, [error]: Problem[]): { edit: Edit; line: Problem } | undefined {
  const { pending, recordsBefore: before = [], options } = edits
  const ofConfig = pending.filter((edit) => treeOf(edits, edit))
  if (error && ofConfig.length > 0) {
    const suspects = entriesBehind(error, before).map((ids) =>
      ofConfig.findLast(({ entry }) => ids.includes(entry.id)),
    )
    const edit = suspects.find(Boolean) ?? ofConfig.at(-1)!
    return { edit, line: refusedEdit(edit.entry.options.name, verbOf(edit), error) }
  }
  const hadFailed = ({ entry }: Edit): boolean =>
    before.some(({ id, state }) => id === entry.id && state === 'failed')
  const edit = pending.findLast(
    (one) => one.error && (one.error.notes || (ofConfig.includes(one) && !hadFailed(one))),
  )
  return edit && { edit, line: thrownByEdit(edit.entry, edit.error!, options.tracker) }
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
  const hasFailed = !treeOf(edits, edit) && records.find(isOfEntry)?.state === 'failed'
  if (isUndone || (hasChanged && !hasFailed && (save || !isRepeat)))
    reporter.problems([
      unsavedEdit(identityOf(entry, tracker), verbOf(edit), { ...unsaved, isUndone }),
    ])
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
  if (before && (!after || isMove)) treeOf(edits, edit)?.noteSaved(live)
  await settled(edits)
}

function treeOf({ options }: Edits, { entry }: Edit): ConfigTree | undefined {
  return ConfigTree.of(entry, options.composition)
}

function verbOf({ before, after }: Edit): string {
  if (!before || !after) return before ? 'removed' : 'added'
  if (!before.options.disabled === !after.options.disabled) return 'changed'
  return after.options.disabled ? 'disabled' : 'enabled'
}
