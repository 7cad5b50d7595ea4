// Writes the edits that plugins have made to the files where a person would have typed them.

import { isDeepStrictEqual } from 'node:util'
import { changedKeys, type Edit, type EntryState, type Unsaved } from '../boot/edits/edit.ts'
import { type ConfigEntry, isGroup, ROOT_ID, withMembers } from '../config/entry.ts'
import type { OutlineEntry } from '../config/outline.ts'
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

/** One attempt to turn the edits into a draft. */
interface Plan {
  draft: Draft
  tracker: Tracker
  /** What the files say of a running entry, as far as the app knows. Hand edits are not in it. */
  loaded: (live: ConfigEntry) => ConfigEntry | undefined
  /** The same for the entries that the draft has changed. */
  planned: Map<ConfigEntry, ConfigEntry>
}

/** The caller has found no new error in the running tree. `onWrite` is told of each file. */
export async function saveEdits(
  edits: readonly Edit[],
  { composition, tracker }: { tracker: Tracker; composition: Composition },
  onWrite: (written: Written) => void,
): Promise<Unsaved | undefined> {
  let edit = edits[0]!
  const planned = new Map<ConfigEntry, ConfigEntry>()
  const loaded: Plan['loaded'] = (live) => planned.get(live) ?? composition.loaded.get(live)
  const plan = (draft: Draft): void => {
    planned.clear()
    for (edit of edits) {
      if (!ConfigTree.of(edit.entry, composition))
        throw new NotSaved('it is in no file of the config')
      planEdit({ draft, tracker, loaded, planned }, edit)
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

function planEdit(plan: Plan, edit: Edit): void {
  const { draft, tracker, loaded, planned } = plan
  const { entry, before, after } = edit
  const found = entryIn(plan, before)!
  const old = before ? loaded(before.live)! : ({} as ConfigEntry)
  if (!after) {
    if (isAsLoaded(found, old)) return draft.remove(found)
    throw new Conflict('it has changed in the file since the app read it')
  }
  const keys = changedKeys(edit)
  if (before && (keys.includes('id') || keys.includes('name')))
    throw new Conflict('only a new entry can have another id or name')
  if (keys.includes('config') && isGroup(old))
    throw new NotSaved('its entries were replaced all at once')
  const written = { ...old, ...Object.fromEntries(keys.map((key) => [key, after.options[key]])) }
  if (keys.includes('config'))
    written.config = unevaluate(written.config, old.config, entry, tracker)
  const changes = changesBetween(old, written)
  refuseSecrets(changes)

  const next = after.siblings[after.siblings.indexOf(after.live) + 1]
  const locate = (): [OutlineEntry?, OutlineEntry?] => [
    entryIn(plan, after.parent),
    next && findEntry(plan, { ...after, live: next }),
  ]
  const index = draft.outline.entries.indexOf(found)
  if (before) draft.update(found, old, written)
  else draft.insert(changes.reduce(changed, {}) as ConfigEntry, ...locate())
  if (edit.isMove) draft.move(draft.outline.entries[index]!, locate)
  const writtenEntries = withMembers([written])
  for (const [at, live] of (edit.created ?? [after.live]).entries())
    planned.set(live, writtenEntries[at]!)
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
function entryIn(plan: Plan, state: EntryState | undefined): OutlineEntry | undefined {
  if (!state || (!state.parent && state.options.id === ROOT_ID)) return undefined
  const found = findEntry(plan, state)
  if (found) return found
  const Reason = plan.loaded(state.live) ? Conflict : NotSaved
  throw new Reason(`${state.options.name} has changed in the files since it started`)
}

/** Of several with one name and no id, each must still be as it was loaded, or none is certain. */
function findEntry(plan: Plan, state: EntryState): OutlineEntry | undefined {
  const { draft, loaded } = plan
  if (!loaded(state.live)) return undefined
  const { id, name } = ownKeysOf(loaded(state.live)!)
  const isAlike = (other?: ConfigEntry): boolean =>
    other !== undefined && ownKeysOf(other).id === id && ownKeysOf(other).name === name
  const parent = entryIn(plan, state.parent)
  const found = draft.outline.entries.filter((one) => one.parent === parent && isAlike(one.options))
  const running = state.siblings.filter((one) => isAlike(loaded(one)))
  const isCertain =
    found.length === running.length &&
    (found.length === 1 || found.every((one, at) => isAsLoaded(one, loaded(running[at]!)!)))
  return isCertain ? found[running.indexOf(state.live)] : undefined
}

function isAsLoaded({ options }: OutlineEntry, loaded: ConfigEntry): boolean {
  return isDeepStrictEqual(ownKeysOf(options), ownKeysOf(loaded))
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
