// An edit that works is saved. One that does not is undone, with one line.

import { isDeepStrictEqual } from 'node:util'
import { type ConfigEntry, isGroup, membersOf, ROOT_ID } from '../config/entry.ts'
import type { Outline, OutlineEntry } from '../config/outline.ts'
import { hasFailed, refusedEdit, unsavedEdit } from '../diagnose/edits.ts'
import { envState } from '../env/state.ts'
import { isFatal } from '../report/problem.ts'
import { mapSecrets } from '../report/secrets/data.ts'
import { isPlainWord } from '../report/secrets/names.ts'
import { Redactor } from '../report/secrets/redactor.ts'
import { ConfigTree } from '../tree/config-tree.ts'
import { holderOf } from '../tree/cordis/internals.ts'
import { type Edit, type Edits, type EntryState, ownKeysOf } from './watch.ts'
import { type Change, changesBetween } from './write/data.ts'
import type { Draft, Finder } from './write/draft.ts'
import { asWritten } from './written.ts'

export async function conclude(edit: Edit, edits: Edits, isDuringBoot: boolean): Promise<void> {
  const { handle, tracker, reporter, composition, saving } = edits.options
  if (isDuringBoot) {
    // What a plugin mounts beside the config as it starts, it will mount again the next time.
    if (!edit.before && !holderOf(edit.entry)) return
    await Promise.race([handle.up, tracker.disposal])
    if (handle.failures().some(isFatal)) return
  }
  const tree = ConfigTree.of(edit.entry, composition.rootTree as ConfigTree | undefined)
  if (tree) await undoIfFailed(edit, edits)
  else await Promise.race([settled([edit]), tracker.disposal])
  // A plugin that a program mounts by itself fails like any other.
  if (!tree && hasFailed(edit.entry, tracker)) return
  if (edit.isRefused || saving === 'quiet') return
  const reason = await save(edit, tree, edits).catch((error: Error) => error.message)
  if (!reason || (!saving && edits.warned.has(edit.entry))) return
  edits.warned.add(edit.entry)
  const what = edit.before ? (edit.after ? 'changed' : 'removed') : 'added'
  reporter.problems([unsavedEdit(edit.entry, tracker, what, reason)])
}

/** Edits in quick succession share one restart, so a failure is put down to the latest. */
async function undoIfFailed(edit: Edit, edits: Edits): Promise<void> {
  const { reporter, tracker } = edits.options
  const { entry } = edit
  while (edit.after && !edit.isRefused && !edit.wasFailed) {
    const ofEntry = (): Edit[] =>
      edits.pending.filter((one) => one.entry === entry && !one.isRefused)
    await Promise.race([settled(ofEntry()), tracker.disposal])
    const latest = ofEntry().at(-1)!
    const isSuperseded = edits.pending.findLast((one) => one.entry === entry) !== latest
    const rejection = isSuperseded ? undefined : await Promise.race([latest.done, tracker.disposal])
    if (!latest.after || (!rejection && !hasFailed(entry, tracker))) return
    latest.isRefused = true
    reporter.problems([refusedEdit(entry, tracker, rejection?.thrown)])
    if (!tracker.isDisposed) await Promise.allSettled([edits.undo(latest)])
  }
}

/** Resolves once an entry has done what these edits of it have begun. */
async function settled(edits: readonly Edit[]): Promise<void> {
  await Promise.all(edits.map(({ done }) => done))
  await Promise.allSettled([edits[0]!.entry.fiber?.await()])
}

/** Gives the reason why it is not saved, if it changed anything. */
async function save(
  edit: Edit,
  tree: ConfigTree | undefined,
  { pending, options: { composition, tracker, saving } }: Edits,
): Promise<string | void> {
  const { entry, before, after, next, isMove } = edit
  const live = after?.options
  const config = live && asWritten(live, before?.options, entry, tracker)
  const written = live && ownKeysOf({ ...live, config })
  const changes = changesBetween(before && ownKeysOf(before.options), written)
  // The next edit is compared with this, and must find the expressions in it.
  const later = pending
    .filter((one) => one !== edit && one.entry === entry)
    .flatMap((one) => [one.before?.options, one.after?.options])
  for (const options of live && !isGroup(live) ? [entry.options, ...later] : [])
    if (options?.config !== undefined && options.config === live!.config) options.config = config
  if (changes.length === 0 && !isMove) return
  if (typeof saving !== 'function') return 'only a bin with ownProcess() saves edits'
  if (!tree) return 'it is in no file of the config'
  const leak = changes.find(holdsSecret)
  if (leak)
    return `"${leak.path.join('.')}" holds a secret of the environment, which a config reads with !!js`

  const { Draft } = await import('./write/draft.ts')
  const locate = (outline: Outline): [OutlineEntry?, OutlineEntry?] => [
    entryIn(outline, after!.holder),
    next && findOrNone(outline, next),
  ]
  const plan = (draft: Draft): void => {
    if (!before)
      return draft.insert(withoutMadeUpIds({ ...live!, config }), ...locate(draft.outline))
    const find =
      (state: EntryState): Finder =>
      (outline) =>
        entryIn(outline, state)!
    if (!after) return draft.remove(find(before))
    draft.update(find(before), ownKeysOf(before.options), written!)
    if (isMove) draft.move(find({ ...before, options: { ...live!, config } }), locate)
  }
  for (;;) {
    const draft = new Draft(composition.source)
    plan(draft)
    const writes = await draft.files.write()
    // Someone else has written meanwhile, so the change is made again on top of theirs.
    if (!writes) continue
    writes.forEach(saving)
    composition.reread()
    return tree.noteSaved(entry.options as ConfigEntry, live && { ...live, config })
  }
}

/** A secret that is a plain word, such as "postgres", counts only under a key for secrets. */
function holdsSecret({ path, value }: Change): boolean {
  const mask = new Redactor(() => [envState.secrets()]).exactMasker()
  let isFound = false
  mapSecrets({ [String(path.at(-1))]: value }, (one, isSecret) => {
    const text = String(one)
    isFound ||= (isSecret || !isPlainWord(text)) && mask(text) !== text
    return one
  })
  return isFound
}

/** The entry of the files that a running one came from. The app's own config is none. */
function entryIn(outline: Outline, state: EntryState | undefined): OutlineEntry | undefined {
  if (!state || (!state.holder && state.options.id === ROOT_ID)) return undefined
  const found = findOrNone(outline, state)
  if (!found) throw new Error(`the files do not show ${state.options.name} as it was started`)
  return found
}

function findOrNone(
  outline: Outline,
  { options, holder, twins }: EntryState,
): OutlineEntry | undefined {
  const parent = entryIn(outline, holder)
  const keys = ownKeysOf(options)
  const siblings = outline.entries.filter(
    (one) =>
      one.parent === parent &&
      one.options.id === keys.id &&
      (keys.id || one.options.name === keys.name),
  )
  // A person may have edited it since.
  if (siblings.length === 1 && twins === 0) return siblings[0]
  return siblings.filter((one) => isDeepStrictEqual(ownKeysOf(one.options), keys))[twins]
}

function withoutMadeUpIds(entry: ConfigEntry): ConfigEntry {
  const members = isGroup(entry) && { config: membersOf(entry).map(withoutMadeUpIds) }
  return { ...ownKeysOf(entry), ...members } as ConfigEntry
}
