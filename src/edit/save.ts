// Writes an edit that a plugin has made to the file where a person would have typed it.

import { isDeepStrictEqual } from 'node:util'
import { type Edit, type EditQueue, type EntryState, ownKeysOf } from '../boot/edits/edit.ts'
import { type ConfigEntry, isGroup, membersOf, ROOT_ID } from '../config/entry.ts'
import type { Outline, OutlineEntry } from '../config/outline.ts'
import { envState } from '../env/state.ts'
import { mapSecrets } from '../report/secrets/data.ts'
import { isPlainWord } from '../report/secrets/names.ts'
import { Redactor } from '../report/secrets/redactor.ts'
import type { Written } from '../system/state.ts'
import { ConfigTree } from '../tree/config-tree.ts'
import { asWritten } from './as-written.ts'
import { type Change, changesBetween } from './write/data.ts'
import { Draft, type EntryFinder } from './write/draft.ts'

/** Rejects with the reason, if the edit cannot be saved. `onWrite` is told of each file. */
export async function saveEdit(
  edit: Edit,
  { pending, options: { composition, tracker } }: EditQueue,
  onWrite: (written: Written) => void,
): Promise<void> {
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
  const tree = ConfigTree.of(entry, composition.rootTree as ConfigTree | undefined)
  if (!tree) throw new Error('it is in no file of the config')
  const leak = changes.find(holdsSecret)
  if (leak)
    throw new Error(
      `"${leak.path.join('.')}" holds a secret of the environment, which a config reads with !!js`,
    )

  const locate = (outline: Outline): [OutlineEntry?, OutlineEntry?] => [
    entryIn(outline, after!.holder),
    next && findOrNone(outline, next),
  ]
  const plan = (draft: Draft): void => {
    if (!before)
      return draft.insert(withoutMadeUpIds({ ...live!, config }), ...locate(draft.outline))
    const find =
      (state: EntryState): EntryFinder =>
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
    writes.forEach(onWrite)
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
  { options, holder, equalEntriesBefore }: EntryState,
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
  if (siblings.length === 1 && equalEntriesBefore === 0) return siblings[0]
  return siblings.filter((one) => isDeepStrictEqual(ownKeysOf(one.options), keys))[
    equalEntriesBefore
  ]
}

function withoutMadeUpIds(entry: ConfigEntry): ConfigEntry {
  const members = isGroup(entry) && { config: membersOf(entry).map(withoutMadeUpIds) }
  return { ...ownKeysOf(entry), ...members } as ConfigEntry
}
