// An edit that works is saved. One that does not is undone, with one line.

import { isDeepStrictEqual } from 'node:util'
import { hasFailed, refusedEdit, unsavedEdit } from '../../diagnose/rules/edits.ts'
import { isFatal } from '../../report/problem.ts'
import { ConfigTree } from '../../tree/config-tree.ts'
import { parentEntryOf } from '../../tree/cordis/internals.ts'
import type { Edit, EditQueue } from './edit.ts'

export async function conclude(edit: Edit, queue: EditQueue, isDuringBoot: boolean): Promise<void> {
  const { handle, tracker, composition } = queue.options
  if (isDuringBoot) {
    // What a plugin mounts beside the config as it starts, it will mount again the next time.
    if (!edit.before && !parentEntryOf(edit.entry)) return
    await Promise.race([handle.up, tracker.disposal])
    if (handle.failures().some(isFatal)) return
  }
  const tree = ConfigTree.of(edit.entry, composition.rootTree as ConfigTree | undefined)
  if (tree) await undoIfFailed(edit, queue)
  else await Promise.race([settled([edit]), tracker.disposal])
  // A plugin that a program mounts by itself fails like any other.
  if (!tree && hasFailed(edit.entry, tracker)) return
  if (!edit.isRefused) await saveOrWarn(edit, queue)
}

async function saveOrWarn(edit: Edit, queue: EditQueue): Promise<void> {
  const { entry, before, after } = edit
  const { reporter, tracker, save } = queue.options
  const warn = (reason: string): void => {
    const what = !before ? 'added' : after ? 'changed' : 'removed'
    reporter.problems([unsavedEdit(entry, tracker, what, reason)])
  }
  if (save) return save(edit, queue).catch((error: Error) => warn(error.message))
  const hasChanged = edit.isMove || !isDeepStrictEqual(before?.options, after?.options)
  if (!hasChanged || queue.warned.has(entry)) return
  queue.warned.add(entry)
  warn('only a bin with ownProcess() saves edits')
}

/** Edits in quick succession share one restart, so a failure is put down to the latest. */
async function undoIfFailed(edit: Edit, queue: EditQueue): Promise<void> {
  const { reporter, tracker } = queue.options
  const { entry } = edit
  while (edit.after && !edit.isRefused && !edit.wasFailed) {
    const ofEntry = (): Edit[] =>
      queue.pending.filter((one) => one.entry === entry && !one.isRefused)
    await Promise.race([settled(ofEntry()), tracker.disposal])
    const latest = ofEntry().at(-1)!
    const isSuperseded = queue.pending.findLast((one) => one.entry === entry) !== latest
    const rejection = isSuperseded ? undefined : await Promise.race([latest.done, tracker.disposal])
    if (!latest.after || (!rejection && !hasFailed(entry, tracker))) return
    latest.isRefused = true
    reporter.problems([refusedEdit(entry, tracker, rejection?.thrown)])
    if (!tracker.isDisposed) await Promise.allSettled([queue.undo(latest)])
  }
}

/** Resolves once an entry has done what these edits of it have begun. */
async function settled(edits: readonly Edit[]): Promise<void> {
  await Promise.all(edits.map(({ done }) => done))
  await Promise.allSettled([edits[0]!.entry.fiber?.await()])
}
