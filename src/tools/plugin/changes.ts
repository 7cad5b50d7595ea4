// What each command of the `plugin` tool changes in a draft.

import { join, sep } from 'node:path'
import type { ConfigEntry } from '../../config/entry.ts'
import { didYouMeanId, findById, matchesId } from '../../config/ids.ts'
import { idOf, idPathOf, idsOf, type Outline, type OutlineEntry } from '../../config/outline.ts'
import { placeOf } from '../../config/place.ts'
import type { Draft } from '../../edit/write/draft.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { listSome } from '../../report/line.ts'
import { packageNameOf } from '../../system/folders.ts'
import { type Setting, withChange, withSetting } from './settings.ts'

/** Adds the item for a package, unless it has one. Gives the ids of its entries. */
export function addPackage(
  draft: Draft,
  { name, isBundle, binName }: { name: string; isBundle: boolean; binName: string },
  settings: readonly Setting[],
): string[] {
  const entriesOf = (): OutlineEntry[] =>
    isBundle
      ? entriesOfBundle(draft.outline, name)
      : draft.outline.entries.filter(({ options }) => packageNameOf(options.name) === name)
  if (isBundle && !draft.outline.bundles.some((bundle) => bundle.name === name))
    draft.addBundle(name)
  if (!isBundle && entriesOf().length === 0)
    draft.insert({ id: freshId(draft.outline, name, binName), name })
  const ids = idsOf(entriesOf())
  if (settings.length > 0 && ids.length !== 1)
    throw new NotSaved(
      `it has ${ids.length} entries with an id, so it is unclear whose the settings are; add it first, and then use "set"`,
    )
  if (settings.length > 0) setValues(draft, ids[0]!, settings)
  return ids
}

/** `@me/acme-plugin-slack` gives `slack`. */
function freshId({ entries }: Outline, name: string, binName: string): string {
  const bare = name.replace(/^@.*\//, '')
  const prefix = [`${binName}-plugin-`, 'cordis-plugin-', 'plugin-'].find((one) =>
    bare.startsWith(one),
  )
  const stem = bare.slice(prefix?.length)
  const taken = new Set(entries.map(({ options }) => options.id))
  let id = stem
  for (let number = 2; taken.has(id); number++) id = `${stem}-${number}`
  return id
}

export function setValues(draft: Draft, id: string, settings: readonly Setting[]): void {
  changeEntry(draft, id, (options) => settings.reduce<unknown>(withSetting, options))
}

export function changeEntry(draft: Draft, id: string, change: (options: object) => unknown): void {
  const entry = entryWithId(draft.outline, id)
  draft.update(entry, entry.options, change(entry.options) as ConfigEntry)
}

/** `word` is a bundle's name, or else an id. */
export function setDisabled(draft: Draft, word: string, value: boolean): void {
  const item = draft.bundleItem(word)
  if (item) draft.setBundleDisabled(item, value)
  const isBundle = draft.outline.bundles.some(({ name }) => name === word)
  // The item has switched all its entries, but for those that a patch of the user's decides.
  const needsPatch = (entry: OutlineEntry): boolean =>
    !item || !!draft.locationOf(entry, 'disabled')
  const ids = isBundle ? idsOf(entriesOfBundle(draft.outline, word).filter(needsPatch)) : [word]
  for (const id of ids)
    changeEntry(draft, id, (options) => withChange(options, { path: ['disabled'], value }))
}

/** Gives the packages that nothing uses any more, or undefined if nothing has that name or id. */
export function removeNamed(
  draft: Draft,
  word: string,
  listed: ReadonlyMap<string, unknown>,
): string[] | undefined {
  const [withId] = findById(draft.outline.entries, word, idPathOf)
  const itsBundle = withId && bundleOf(withId)
  // By an id, only the bundle that brings nothing else.
  const isAlone = itsBundle && entriesOfBundle(draft.outline, itsBundle).length === 1
  const name = isAlone && !draft.bundleItem(word) ? itsBundle : word
  const isMeant = (entry: OutlineEntry): boolean =>
    draft.locationOf(entry) !== undefined &&
    (matchesId(idPathOf(entry), word) ||
      [entry.options.name, packageNameOf(entry.options.name)].includes(word))

  const removed: string[] = []
  for (let item; (item = draft.bundleItem(name)); removed.push(name)) {
    draft.removePatches(idsOf(entriesOfBundle(draft.outline, name)), item)
    draft.removeBundle(draft.bundleItem(name)!)
  }
  for (let entry; (entry = draft.outline.entries.find(isMeant)); draft.remove(entry))
    removed.push(packageNameOf(entry.options.name) ?? '')
  if (removed.length === 0) draft.removePatches([withId ? idOf(withId)! : word])
  if (Object.keys(draft.files.texts()).length === 0 && !listed.has(word)) return undefined

  const { entries, bundles } = draft.outline
  const used = [
    ...entries.map(({ options }) => packageNameOf(options.name)),
    ...bundles.map((bundle) => bundle.name),
  ]
  const isIncluded = (one: string): boolean =>
    entries.some(({ included }) => included?.includes(join('node_modules', one, sep)))
  return [...new Set([word, ...removed])].filter(
    (one) => listed.has(one) && !used.includes(one) && !isIncluded(one),
  )
}

export function entryWithId({ entries }: Outline, id: string): OutlineEntry {
  const found = findById(entries, id, idPathOf)
  // Where an id is taken twice, it is the later entry that is in the way.
  if (new Set(found.map(idOf)).size === 1) return found.at(-1)!
  if (found.length > 0)
    throw new NotSaved(
      `${found.length} entries have the id "${id}"; write one of ${listSome(idsOf(found))}`,
    )
  const ofPackage = idsOf(entries.filter((one) => one.options.name === id || bundleOf(one) === id))
  const hint =
    ofPackage.length > 0
      ? `that package has ${listSome(ofPackage)}`
      : didYouMeanId(id, idsOf(entries))
  throw new NotSaved([`no entry has the id "${id}"`, hint].filter(Boolean).join('; '))
}

function entriesOfBundle({ entries }: Outline, name: string): OutlineEntry[] {
  return entries.filter((entry) => bundleOf(entry) === name)
}

function bundleOf({ options, parent }: OutlineEntry): string | undefined {
  return placeOf(options)!.patchOrigin?.bundle ?? (parent && bundleOf(parent))
}
