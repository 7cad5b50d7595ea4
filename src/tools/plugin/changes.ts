// What each command of the `plugin` tool changes in a draft.

import { join, sep } from 'node:path'
import type { ConfigEntry } from '../../config/entry.ts'
import { didYouMeanId, findById, matchesId } from '../../config/ids.ts'
import { idOf, idPathOf, idsOf, type Outline, type OutlineEntry } from '../../config/outline.ts'
import type { BundleItem } from '../../config/patches/reader.ts'
import { originsOf, placeOf } from '../../config/place.ts'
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
  const item = ownBundle(draft, word)
  if (item) draft.setBundleDisabled(item, value)
  const isBundle = draft.outline.bundles.some(({ name }) => name === word)
  // The item has switched all its entries, but for those that a patch of the user's decides.
  const needsPatch = ({ options }: OutlineEntry): boolean =>
    !item || draft.editableLocation(originsOf(placeOf(options)!)(['disabled'])) !== undefined
  const ids = isBundle ? idsOf(entriesOfBundle(draft.outline, word).filter(needsPatch)) : [word]
  for (const id of ids)
    changeEntry(draft, id, (options) => withChange(options, { path: ['disabled'], value }))
}

function ownBundle(draft: Draft, name: string): BundleItem | undefined {
  return draft.outline.bundles.find((one) => one.name === name && draft.editableLocation(one.place))
}

/** Gives the packages that nothing uses any more, or undefined if nothing has that name or id. */
export function removeNamed(
  draft: Draft,
  word: string,
  listed: ReadonlyMap<string, unknown>,
): string[] | undefined {
  const packages = new Set(listed.has(word) ? [word] : [])
  const [withId] = findById(draft.outline.entries, word, idPathOf)
  const itsBundle = withId && placeOf(withId.options)!.patchOrigin?.bundle
  // By an id, only the bundle that brings nothing else.
  const name =
    !ownBundle(draft, word) && itsBundle && entriesOfBundle(draft.outline, itsBundle).length === 1
      ? itsBundle
      : word
  const before = draft.files.texts()

  if (ownBundle(draft, name)) {
    draft.removePatches(idsOf(entriesOfBundle(draft.outline, name)), ownBundle(draft, name)!.place)
    for (let item; (item = ownBundle(draft, name));) draft.removeBundle(item)
    packages.add(name)
  }
  for (const one of removeEntries(draft, word)) packages.add(one)
  const isUntouched = (): boolean => JSON.stringify(before) === JSON.stringify(draft.files.texts())
  if (isUntouched()) draft.removePatches([withId ? idOf(withId)! : word])
  if (isUntouched() && packages.size === 0) return undefined

  const { entries, bundles } = draft.outline
  const used = [
    ...entries.map(({ options }) => packageNameOf(options.name)),
    ...bundles.map((bundle) => bundle.name),
  ]
  const isIncluded = (one: string): boolean =>
    entries.some(({ included }) => included?.includes(join('node_modules', one, sep)))
  return [...packages].filter((one) => listed.has(one) && !used.includes(one) && !isIncluded(one))
}

/** Takes out the user's own entries of that id or name, and gives their packages. */
function removeEntries(draft: Draft, word: string): string[] {
  const isMeant = (entry: OutlineEntry): boolean =>
    (matchesId(idPathOf(entry), word) ||
      entry.options.name === word ||
      packageNameOf(entry.options.name) === word) &&
    draft.editableLocation(placeOf(entry.options)!) !== undefined
  const entry = draft.outline.entries.find(isMeant)
  if (!entry) return []
  draft.remove(entry)
  return [packageNameOf(entry.options.name) ?? '', ...removeEntries(draft, word)]
}

export function entryWithId({ entries }: Outline, id: string): OutlineEntry {
  const found = findById(entries, id, idPathOf)
  // Where an id is taken twice, it is the later entry that is in the way.
  if (new Set(found.map(idOf)).size === 1) return found.at(-1)!
  if (found.length > 0)
    throw new NotSaved(
      `${found.length} entries have the id "${id}"; write one of ${listSome(idsOf(found))}`,
    )
  const ofPackage = idsOf(
    entries.filter(
      ({ options }) => options.name === id || placeOf(options)!.patchOrigin?.bundle === id,
    ),
  )
  const hint =
    ofPackage.length > 0
      ? `that package has ${listSome(ofPackage)}`
      : didYouMeanId(id, idsOf(entries))
  throw new NotSaved([`no entry has the id "${id}"`, hint].filter(Boolean).join('; '))
}

function entriesOfBundle({ entries }: Outline, name: string): OutlineEntry[] {
  const isOf = (entry?: OutlineEntry): boolean =>
    entry !== undefined &&
    (placeOf(entry.options)!.patchOrigin?.bundle === name || isOf(entry.parent))
  return entries.filter(isOf)
}
