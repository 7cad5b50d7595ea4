// The one writer: it decides where a person would have typed a change to a tree.

import { dirname, isAbsolute, relative, resolve, sep } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { AFTER_PRELUDE } from '../../config/boilerplate.ts'
import { type ConfigEntry, isGroup, isMap, membersOf } from '../../config/entry.ts'
import { findById, matchesId } from '../../config/ids.ts'
import {
  type Outline,
  idOf,
  idPathOf,
  idsOf,
  type OutlineEntry,
  readOutline,
} from '../../config/outline.ts'
import type { BundleItem } from '../../config/patches/layer-reader.ts'
import type { TreeSource } from '../../config/patches/layers.ts'
import { pathFrom, withEachExtension } from '../../config/path.ts'
import {
  inside,
  type KeyPath,
  originsOf,
  isInFile,
  type Place,
  placeOf,
  positionOf,
} from '../../config/place.ts'
import { displayPath, formatPosition } from '../../report/line.ts'
import { isPresent } from '../../system/folders.ts'
import { type Change, changesBetween, valueAt } from './data.ts'
import { EditedFiles, NotSaved } from './files.ts'

/** Finds one entry in a tree as it stands. Each change composes the tree anew. */
export type Finder = (outline: Outline) => OutlineEntry

/** A value in a file. */
export interface Spot {
  file: string
  path: KeyPath
}

/** A tree with changes that have yet to be written. Its methods throw `NotSaved`. */
export class Draft {
  readonly files: EditedFiles
  readonly #source: TreeSource
  #outline?: Outline

  constructor(source: TreeSource) {
    this.#source = source
    this.files = new EditedFiles()
  }

  get outline(): Outline {
    return (this.#outline ??= readOutline({ ...this.#source, drafts: this.files.texts() }))
  }

  /** Makes the changes that turned `before` into `after`. What else the files say by now stays. */
  update(find: Finder, before: object, after: object): void {
    const position = this.outline.entries.indexOf(find(this.outline))
    // An entry with no id is known by its keys, which are about to change.
    const current = (): OutlineEntry => this.outline.entries[position]!
    for (const change of changesBetween(before, after)) {
      const isDone = (): boolean => isSame(change, valueAt(current().options, change.path))
      if (isDone()) continue
      this.#set(current(), change)
      if (isDone()) continue
      const decider = positionOf(originsOf(placeOf(current().options)!)(change.path))
      throw new NotSaved(`${formatPosition(decider)} decides "${change.path.join('.')}"`)
    }
  }

  /** `entry` names its plugin from the folder of `holder`. It goes before `next`, or else last. */
  insert(entry: ConfigEntry, holder?: OutlineEntry, next?: OutlineEntry): void {
    // The boilerplate keeps its app in another file.
    holder ??= this.outline.entries.find(({ options }) => options[AFTER_PRELUDE])
    const folder = dirname(holder?.included ?? holder?.file ?? this.#source.config)
    const list = this.#listIn(holder)
    if (!list) {
      const patches = this.#patchList(holder)
      const id = holder && { id: this.#patchId(holder) }
      return this.#append(patches, { ...id, insert: [respelt(entry, folder, patches.file)] })
    }
    const after = next && this.ownSpot(placeOf(next.options)!)
    const isBeside =
      after?.file === list.file && String(after.path.slice(0, -1)) === String(list.path)
    const value = respelt(entry, folder, list.file)
    if (isBeside) this.#change(list.file, { path: after.path, value, isInsert: true })
    else this.#append(list, value)
  }

  /** An entry that is not the user's to delete is switched off. */
  remove(find: Finder): void {
    const entry = find(this.outline)
    const spot = this.ownSpot(placeOf(entry.options)!)
    if (!spot) return this.update(find, {}, { disabled: true })
    const isInside = (other?: OutlineEntry): boolean =>
      other !== undefined && (other === entry || isInside(other.parent))
    const position = this.outline.entries.indexOf(entry)
    const staying = new Set(idsOf(this.outline.entries.filter((one) => !isInside(one))))
    // The patches go first, since they are found through what they match.
    this.removePatches(idsOf(this.outline.entries).filter((id) => !staying.has(id)))
    this.removeItem(this.ownSpot(placeOf(this.outline.entries[position]!.options)!)!)
  }

  /** `locate` gives the new holder, and the entry to stand before. Patches follow it by its id. */
  move(find: Finder, locate: (outline: Outline) => [OutlineEntry?, OutlineEntry?]): void {
    const entry = find(this.outline)
    const spot = this.ownSpot(placeOf(entry.options)!)
    if (!spot)
      throw new NotSaved(
        `it is written in ${displayPath(positionOf(placeOf(entry.options)!).file)}`,
      )
    const written = valueAt(this.files.dataOf(spot.file), spot.path) as ConfigEntry
    this.removeItem(spot)
    this.insert(respelt(written, dirname(spot.file), entry.file), ...locate(this.outline))
  }

  /** Takes the patches for these full ids out of the user's own files. False if there are none. */
  removePatches(ids: readonly string[]): boolean {
    const isForOneOfThem = (id: string): boolean => {
      const targets = idsOf(findById(this.outline.entries, id, idPathOf))
      if (targets.length > 0) return targets.some((one) => ids.includes(one))
      // The entry may be gone already.
      return ids.some((one) => matchesId(one.split(':'), id))
    }
    const spots = this.outline.layers
      .filter(({ patch: { id } }) => id !== undefined && isForOneOfThem(String(id)))
      .flatMap(({ place }) => this.ownSpot(place) ?? [])
    for (const spot of spots.reverse()) this.removeItem(spot)
    return spots.length > 0
  }

  /** A patch that is left with nothing to insert goes too. */
  removeItem({ file, path }: Spot): void {
    const siblings = valueAt(this.files.dataOf(file), path.slice(0, -1)) as unknown[]
    const isLastInsert = path.at(-2) === 'insert' && siblings.length === 1
    this.#change(file, { path: isLastInsert ? path.slice(0, -2) : path })
  }

  addBundle(name: string): void {
    const list = this.#source.isBuiltIn
      ? this.#patchList()
      : { file: this.#source.config, path: [] }
    this.#append(list, { bundle: name })
  }

  /** The patches that it carries for other entries move to the bundle before it. */
  removeBundle({ place }: BundleItem): void {
    const spot = this.ownSpot(place)!
    const carried = (valueAt(this.files.dataOf(spot.file), [...spot.path, 'patches']) ??
      []) as unknown[]
    this.removeItem(spot)
    for (const patch of carried) this.#append(this.#patchList(), patch)
  }

  /** Undefined for what belongs to the bin or to a package. */
  ownSpot(place: Place): Spot | undefined {
    const { kind, bundle } = place.layer ?? {}
    if (!isInFile(place) || bundle || kind === 'bin' || kind === 'command') return
    const { file } = positionOf(place)
    return kind === 'patch' || this.#isOwnFile(file) ? { file, path: place.path } : undefined
  }

  #isOwnFile(file: string): boolean {
    const { isBuiltIn, userPatch, config } = this.#source
    const home = isBuiltIn ? userPatch : config
    if (!home) return false
    const path = relative(dirname(home), file)
    const isOutside = path.startsWith('..') || isAbsolute(path)
    return (
      !path.split(sep).includes('node_modules') && !(isBuiltIn && (isOutside || file === config))
    )
  }

  #set(entry: OutlineEntry, { path, value }: Change): void {
    const origin = originsOf(placeOf(entry.options)!)(path)
    const spot = this.ownSpot(origin)
    const { patched } = origin
    // In a patch, leaving a key out would bring back the value below it.
    const absent = path[0] === 'disabled' ? false : null
    const needsNull =
      patched && (path.length === 1 || patched.value.path[patched.patch.path.length] === 'merge')
    if (spot)
      return this.#change(spot.file, {
        path: spot.path,
        value: value === undefined && needsNull ? absent : value,
      })

    const id = this.#patchId(entry)
    const list = this.#patchList(entry)
    const items = (): unknown[] =>
      (valueAt(this.files.dataOf(list.file), list.path) ?? []) as unknown[]
    const isOurs = (item: unknown): boolean => isMap(item) && String(item.id) === id && !item.insert
    // What a bundle says after the user's patch would beat it.
    const lastBundle = items().findLastIndex((item) => isMap(item) && 'bundle' in item)
    if (items().findLastIndex(isOurs) <= lastBundle) this.#append(list, { id })
    const key = path[0] === 'config' && path.length > 1 ? ['merge', ...path.slice(1)] : path
    this.#change(list.file, {
      path: [...list.path, items().findLastIndex(isOurs), ...key],
      value: value ?? absent,
    })
  }

  /** The list that holds the entries of a group, an include or the config, if it is the user's. */
  #listIn(holder: OutlineEntry | undefined): Spot | undefined {
    if (holder && !holder.included)
      return this.ownSpot(originsOf(placeOf(holder.options)!)(['config']))
    const file = holder?.included ?? this.#source.config
    return this.#isOwnFile(file) && isPresent(file) ? { file, path: [] } : undefined
  }

  /** Where the user's patches for an entry go. A project has no file for them, but has places. */
  #patchList(entry?: OutlineEntry): Spot {
    const { userPatch, isBuiltIn } = this.#source
    if (userPatch)
      return { file: withEachExtension(userPatch).find(isPresent) ?? userPatch, path: [] }
    const afterBundle = this.outline.bundles
      .flatMap(({ place }) => this.ownSpot(inside(place, 'patches')) ?? [])
      .at(-1)
    let include = entry?.parent
    while (include && !include.included) include = include.parent
    const inInclude =
      include && this.ownSpot(originsOf(placeOf(include.options)!)(['config', 'patches']))
    const list = isBuiltIn ? undefined : (afterBundle ?? inInclude)
    if (!list) throw new NotSaved('no file of yours can hold the change')
    return list
  }

  /** The shortest id that means this entry alone. */
  #patchId(entry: OutlineEntry): string {
    const { id } = entry.options
    if (!id) throw new NotSaved('it is not in a file of yours, and has no id for a patch to use')
    const isShared = this.outline.entries.filter(({ options }) => options.id === id).length > 1
    return isShared ? idOf(entry)! : id
  }

  #append({ file, path }: Spot, value: unknown): void {
    const { length } = (valueAt(this.files.dataOf(file), path) ?? []) as unknown[]
    this.#change(file, { path: [...path, length], value, isInsert: true })
  }

  #change(file: string, change: Change): void {
    const isPatchFile = this.outline.patchFiles.includes(file)
    this.files.change(file, change, isPatchFile)
    this.#outline = undefined
  }
}

/** To the loader, an entry's key that is null or false says nothing. */
function isSame({ path, value }: Change, found: unknown): boolean {
  const isUnsaid = (one: unknown): boolean =>
    path.length === 1 &&
    (one === undefined || one === null || (one === false && path[0] !== 'config'))
  return isDeepStrictEqual(value, found) || (isUnsaid(value) && isUnsaid(found))
}

/** With its paths as they are spelt in `file`, and no longer from `folder`. */
function respelt(entry: ConfigEntry, folder: string, file: string): ConfigEntry {
  if (folder === dirname(file)) return entry
  const name = entry.name.startsWith('.')
    ? pathFrom(dirname(file), resolve(folder, entry.name))
    : entry.name
  const members = isGroup(entry) && {
    config: membersOf(entry).map((one) => respelt(one, folder, file)),
  }
  return { ...entry, name, ...members }
}
