// What each command of the `plugin` tool changes in a draft.

import { join } from 'node:path'
import { type ConfigEntry, isExpression } from '../../config/entry.ts'
import { didYouMeanId, findById, matchesId } from '../../config/ids.ts'
import { idOf, idPathOf, idsOf, type Outline, type OutlineEntry } from '../../config/outline.ts'
import { BUNDLE_PATCH } from '../../config/patches/reader.ts'
import { findPackage, packageNameOf } from '../../config/path.ts'
import { placeOf } from '../../config/place.ts'
import { type Change, changed, valueAt } from '../../edit/write/data.ts'
import type { Draft } from '../../edit/write/draft.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { listSome } from '../../report/line.ts'
import { exists } from '../../system/folders.ts'

/** Adds the item for an installed package, unless it has one. Gives what was added, in words. */
export function addPackage(
  draft: Draft,
  name: string,
  where: { folder: string; binName: string },
  settings: readonly Change[],
): string {
  const folder = findPackage(name, [where.folder])
  const isBundle = folder !== undefined && exists(join(folder, BUNDLE_PATCH))
  const entriesOf = (): OutlineEntry[] =>
    isBundle
      ? entriesOfBundle(draft.outline, name)
      : draft.outline.entries.filter(({ options }) => packageNameOf(options.name) === name)
  if (isBundle && !draft.outline.bundles.some((bundle) => bundle.name === name))
    draft.addBundle(name)
  if (!isBundle && entriesOf().length === 0)
    draft.insert({ id: freshId(draft.outline, name, where.binName), name })
  const ids = idsOf(entriesOf())
  if (settings.length > 0 && ids.length !== 1)
    throw new NotSaved(
      `it has ${ids.length} entries with an id, so it is unclear whose the settings are; add it first, and then use "set"`,
    )
  if (settings.length > 0) setValues(draft, ids[0]!, settings)
  return ids.length > 0 ? `${name}, as ${listSome(ids)}` : name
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

/** Each path starts at the entry. */
export function setValues(draft: Draft, id: string, values: readonly Change[]): void {
  const find = (outline: Outline): OutlineEntry => entryWithId(outline, id)
  const { options } = find(draft.outline)
  for (const { path } of values) {
    const above = path.map((_, depth) => valueAt(options, path.slice(0, depth)))
    if (above.some(isExpression))
      throw new NotSaved(`a !!js expression gives what holds "${path.slice(1).join('.')}"`)
    const list = above.findIndex(
      (value, depth) => Array.isArray(value) && !(Number(path[depth]) <= value.length),
    )
    if (list >= 0)
      throw new NotSaved(
        `"${path.slice(1, list).join('.') || 'config'}" is a list, and has no item "${path[list]}"`,
      )
  }
  draft.update(find, options, values.reduce(changed, options) as ConfigEntry)
}

/** Gives the packages that nothing uses any more, or undefined if nothing has that name or id. */
export function removeNamed(
  draft: Draft,
  word: string,
  listed: ReadonlyMap<string, string>,
): string[] | undefined {
  const packages = new Set(listed.has(word) ? [word] : [])
  const ownBundle = (name: string | undefined): Outline['bundles'][number] | undefined =>
    draft.outline.bundles.find(
      (bundle) => bundle.name === name && draft.editableLocation(bundle.place),
    )
  const [withId] = findById(draft.outline.entries, word, idPathOf)
  const itsBundle = withId && placeOf(withId.options)!.patchOrigin?.bundle
  // By an id, only the bundle that brings nothing else.
  const name =
    !ownBundle(word) && itsBundle && entriesOfBundle(draft.outline, itsBundle).length === 1
      ? itsBundle
      : word
  const before = draft.files.texts()

  if (ownBundle(name)) {
    draft.removePatches(idsOf(entriesOfBundle(draft.outline, name)))
    for (let item; (item = ownBundle(name));) draft.removeBundle(item)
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
  return [...packages].filter((one) => listed.has(one) && !used.includes(one))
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
  draft.remove((outline) => outline.entries.find(isMeant)!)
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
