// Writes the edits that plugins have made to the files where a person would have typed them.

import { isDeepStrictEqual } from 'node:util'
import { changedKeys, type Edit, type EntryState, type Unsaved } from '../boot/edits/edit.ts'
import { type ConfigEntry, isGroup, ROOT_ID, withMembers } from '../config/entry.ts'
import type { Outline, OutlineEntry } from '../config/outline.ts'
import { envState } from '../env/state.ts'
import { mapSecrets } from '../report/secrets/data.ts'
import { isPlainWord } from '../report/secrets/names.ts'
import { Redactor } from '../report/secrets/redactor.ts'
import type { Written } from '../system/state.ts'
import type { Composition } from '../tree/composition.ts'
import { ConfigTree } from '../tree/config-tree.ts'
import type { Tracker } from '../tree/tracker.ts'
import { checkFiles, Refused, saveChange } from './gate.ts'
import { unevaluate } from './unevaluate.ts'
import { type Change, changed, changesBetween } from './write/data.ts'
import type { Draft } from './write/draft.ts'
import { Conflict, NotSaved } from './write/files.ts'

/** What the files say of a running entry, as far as the app knows. Hand edits are not in it. */
type Loaded = (live: ConfigEntry) => ConfigEntry | undefined

/** The caller has found no new error in the running tree. `onWrite` is told of each file. */
export async function saveEdits(
  edits: readonly Edit[],
  { composition, tracker }: { tracker: Tracker; composition: Composition },
  onWrite: (written: Written) => void,
): Promise<Unsaved | undefined> {
  let edit = edits[0]!
  const planned = new Map<ConfigEntry, ConfigEntry>()
  const loaded: Loaded = (live) => planned.get(live) ?? composition.loaded.get(live)
  const plan = (draft: Draft): void => {
    planned.clear()
    for (edit of edits) {
      if (!ConfigTree.of(edit.entry, composition))
        throw new NotSaved('it is in no file of the config')
      for (const [live, written] of planEdit(draft, edit, loaded, tracker))
        planned.set(live, written)
      // The gate checks the end result. This finds the edit at fault.
      if (edit !== edits.at(-1)) checkFiles(composition.source, draft.files.texts())
    }
  }
  try {
    const { written } = await saveChange(composition.source, plan)
    written.forEach(onWrite)
  } catch (error) {
    const problem = error instanceof Refused ? error.problems[0] : undefined
    return { edit, reason: (error as Error).message, problem, isRefused: error instanceof Conflict }
  }
  composition.reread()
  for (const [live, written] of planned) composition.loaded.set(live, written)
  for (edit of edits) {
    const { live, options } = edit.after ?? edit.before!
    // `fiber.update()` has left evaluated values in the entry.
    const isSet = edit.before && changedKeys(edit).includes('config')
    if (isSet && edit.after && live.config === options.config) live.config = loaded(live)!.config
    ConfigTree.of(edit.entry, composition)?.noteSaved(live)
  }
}

/** Gives what the files then say of the entries that it has written. */
function planEdit(
  draft: Draft,
  edit: Edit,
  loaded: Loaded,
  tracker: Tracker,
): [live: ConfigEntry, written: ConfigEntry][] {
  const { entry, before, after } = edit
  const locate = (outline: Outline): [OutlineEntry?, OutlineEntry?] => {
    const { parent, siblings, live } = after!
    const next = siblings[siblings.indexOf(live) + 1]
    return [
      entryIn(outline, parent, loaded),
      next && findEntry(outline, { ...after!, live: next }, loaded),
    ]
  }
  if (!before) {
    const written = { ...after!.options }
    if ('config' in written) written.config = unevaluate(written.config, undefined, entry, tracker)
    refuseSecrets(changesBetween({}, written))
    draft.insert(
      changesBetween({}, written).reduce(changed, {}) as ConfigEntry,
      ...locate(draft.outline),
    )
    return withMembers([written]).map((one, index) => [edit.created![index]!, one])
  }
  const found = entryIn(draft.outline, before, loaded)!
  const old = loaded(before.live)!
  if (!after) {
    if (!isDeepStrictEqual(ownKeysOf(found.options), ownKeysOf(old)))
      throw new Conflict('it has changed in the file since the app read it')
    draft.remove(found)
    return []
  }
  const keys = changedKeys(edit)
  if (keys.includes('id') || keys.includes('name'))
    throw new Conflict('the loader starts another plugin only for a new entry')
  if (keys.includes('config') && isGroup(old))
    throw new NotSaved('its entries were replaced all at once')
  const written = { ...old, ...Object.fromEntries(keys.map((key) => [key, after.options[key]])) }
  if (keys.includes('config'))
    written.config = unevaluate(written.config, old.config, entry, tracker)
  refuseSecrets(changesBetween(old, written))
  const index = draft.outline.entries.indexOf(found)
  draft.update(found, old, written)
  if (edit.isMove) draft.move(draft.outline.entries[index]!, locate)
  return [[before.live, written]]
}

/** A secret that is a plain word, such as "postgres", counts only under a key for secrets. */
function refuseSecrets(changes: readonly Change[]): void {
  const mask = new Redactor(() => [envState.secrets()]).exactMasker()
  for (const { path, value } of changes) {
    mapSecrets({ [String(path.at(-1))]: value }, (one, isSecret) => {
      const text = String(one)
      if (mask(text) === text || (isPlainWord(text) && !isSecret)) return one
      throw new NotSaved(
        `"${path.join('.')}" holds a secret of the environment, which a config reads with !!js`,
      )
    })
  }
}

/** The entry of the files that a running one came from. The app's own config is none. */
function entryIn(
  outline: Outline,
  state: EntryState | undefined,
  loaded: Loaded,
): OutlineEntry | undefined {
  if (!state || (!state.parent && state.options.id === ROOT_ID)) return undefined
  const found = findEntry(outline, state, loaded)
  if (found) return found
  const Reason = loaded(state.live) ? Conflict : NotSaved
  throw new Reason(`the files do not show ${state.options.name} as it was started`)
}

/** Of several with one name and no id, each must still be as it was loaded, or none is certain. */
function findEntry(outline: Outline, state: EntryState, loaded: Loaded): OutlineEntry | undefined {
  if (!loaded(state.live)) return undefined
  const { id, name } = ownKeysOf(loaded(state.live)!)
  const isAlike = (other?: ConfigEntry): boolean =>
    other !== undefined && ownKeysOf(other).id === id && ownKeysOf(other).name === name
  const parent = entryIn(outline, state.parent, loaded)
  const inFiles = outline.entries.filter((one) => one.parent === parent && isAlike(one.options))
  const running = state.siblings.filter((one) => isAlike(loaded(one)))
  const isUnchanged = ({ options }: OutlineEntry, index: number): boolean =>
    isDeepStrictEqual(ownKeysOf(options), ownKeysOf(loaded(running[index]!)!))
  const isCertain =
    inFiles.length === running.length && (running.length === 1 || inFiles.every(isUnchanged))
  return isCertain ? inFiles[running.indexOf(state.live)] : undefined
}

/** An id that we made up is in no file, and a group's members are entries of their own. */
function ownKeysOf(options: ConfigEntry): ConfigEntry {
  const id = options.id?.startsWith('~') ? undefined : options.id
  // A patch in another folder spells a path in another way, so beside an id its last part will do.
  const name = !id ? options.name : String(options.name).replace(/^(?:[./]|\w:).*[/\\]/, '')
  const keys = { ...options, id, name, config: isGroup(options) ? undefined : options.config }
  const isSet = ([, value]: [string, unknown]): boolean => value != null && value !== false
  return Object.fromEntries(Object.entries(keys).filter(isSet)) as ConfigEntry
}
