// Decides in which file, and where in it, a change to a tree is written.

import { dirname } from 'node:path'
import { isDeepStrictEqual } from 'node:util'
import { AFTER_PRELUDE } from '../../config/boilerplate.ts'
import { type ConfigEntry, isMap, isPlainMap } from '../../config/entry.ts'
import { findById, matchesId } from '../../config/ids.ts'
import {
  idOf,
  idPathOf,
  idsOf,
  type Outline,
  type OutlineEntry,
  readOutline,
} from '../../config/outline.ts'
import { withEachExtension } from '../../config/path.ts'
import {
  isInFile,
  type KeyPath,
  originsOf,
  type Place,
  placeOf,
  positionOf,
} from '../../config/place.ts'
import type { TreeSource } from '../../config/source.ts'
import { attempt } from '../../report/cause.ts'
import { formatPosition } from '../../report/line.ts'
import { isPresent } from '../../system/folders.ts'
import { type Change, changesBetween, valueAt } from './data.ts'
import { Conflict, EditedFiles, type FileLocation, NotSaved } from './files.ts'
import { isEditable, otherSources, rebased } from './sources.ts'

/** The patches of an `include` reach only its own file, and their paths start there. */
interface PatchList extends FileLocation {
  include?: OutlineEntry
}

/** A tree with changes that have yet to be written. Its methods throw `NotSaved`. */
export class Draft {
  readonly files = new EditedFiles()
  readonly #source: TreeSource
  #outline?: Outline

  constructor(source: TreeSource) {
    this.#source = source
  }

  get outline(): Outline {
    return (this.#outline ??= readOutline({ ...this.#source, drafts: this.files.texts() }))
  }

  /** Makes the changes that turned `before` into `after`. It refuses a key that the file has changed. */
  update(entry: OutlineEntry, before: object, after: object): void {
    const index = this.outline.entries.indexOf(entry)
    // Each change composes the tree anew.
    const current = (): OutlineEntry => this.outline.entries[index]!
    for (const change of changesBetween(before, after)) {
      const { path } = change
      const isDone = (): boolean => isSame(change, valueAt(current().options, path))
      if (isDone()) continue
      const now = (keys: KeyPath): unknown => valueAt(current().options, keys)
      const isInMaps = path.every((_, depth) => isPlainMap(now(path.slice(0, depth)) ?? {}))
      if (!isInMaps || !isSame({ path, value: valueAt(before, path) }, now(path)))
        throw new Conflict(`"${path.join('.')}" has changed in the file since the app read it`)
      this.#set(current(), change)
      if (isDone()) continue
      const origin = positionOf(originsOf(placeOf(current().options)!)(path))
      throw new NotSaved(`${formatPosition(origin)} decides "${path.join('.')}"`)
    }
  }

  /** `entry` names its plugin from the folder of `parent`. It goes before `next`, or else last. */
  insert(entry: ConfigEntry, parent?: OutlineEntry, next?: OutlineEntry): void {
    // The boilerplate keeps its app in another file.
    parent ??= this.outline.entries.find(({ options }) => options[AFTER_PRELUDE])
    const folder = dirname(parent?.included ?? parent?.file ?? this.#source.config)
    const list = this.#listIn(parent)
    if (!list) {
      const patches = this.#patchList(parent)
      const id = parent !== patches.include && { id: this.#patchId(parent!, patches) }
      const insert = [patches.include ? entry : rebased(entry, folder, patches.file)]
      return this.#add(patches, { ...id, insert })
    }
    const after = next && this.locationOf(next)
    const isBeside =
      after?.file === list.file && String(after.path.slice(0, -1)) === String(list.path)
    const index = isBeside ? Number(after.path.at(-1)) : Infinity
    this.#add(list, rebased(entry, folder, list.file), index)
  }

  /** An entry in a file of the bin's or a package's is disabled instead. */
  remove(entry: OutlineEntry): void {
    const location = this.locationOf(entry)
    if (!location) return this.update(entry, entry.options, { ...entry.options, disabled: true })
    const isInside = (other?: OutlineEntry): boolean =>
      other !== undefined && (other === entry || isInside(other.parent))
    const index = this.outline.entries.indexOf(entry)
    const staying = new Set(idsOf(this.outline.entries.filter((one) => !isInside(one))))
    // The patches go first, since they are found through what they match.
    const gone = idsOf(this.outline.entries).filter((id) => !staying.has(id))
    this.removePatches(gone, location)
    this.#removeItem(this.locationOf(this.outline.entries[index]!)!)
  }

  /** `locate` gives the new parent, and the entry to stand before. Patches follow it by its id. */
  move(entry: OutlineEntry, locate: () => [OutlineEntry?, OutlineEntry?]): void {
    const location = this.locationOf(entry)
    if (!location) throw new NotSaved('it is written in no file of yours')
    const written = this.files.valueAt(location) as ConfigEntry
    // A kill between two files may leave the entry in both, but not in neither.
    this.files.finishLast(location.file)
    this.#removeItem(location)
    this.insert(rebased(written, dirname(location.file), entry.file), ...locate())
  }

  /**
   * Takes the patches for these full ids out of the user's files. `item` is what brings those
   * entries, if it is about to go. Then the patches of other modes go too.
   */
  removePatches(ids: readonly string[], item?: FileLocation): void {
    const isRemoved = (entry?: OutlineEntry): boolean =>
      entry !== undefined &&
      (ids.includes(idOf(entry)!) || (item !== undefined && isRemoved(entry.parent)))
    const drafts = this.files.texts()
    const { mode } = this.#source
    const others = item ? otherSources(this.#source).filter((other) => other.mode !== mode) : []
    const locations = [this.#source, ...others].flatMap((source) => {
      const { entries, patches } = readOutline({ ...source, drafts })
      return patches.flatMap(({ patch: { id }, place }) => {
        // The other files are the same in every mode.
        if (id === undefined || (source.mode !== mode && place.patchOrigin!.kind !== 'mode'))
          return []
        const targets = findById(entries, String(id), idPathOf)
        // The entry may be gone already.
        const isGone = targets.length === 0 && ids.some((one) => matchesId(one.split(':'), `${id}`))
        return ((isGone || targets.some(isRemoved)) && this.#editable(place)) || []
      })
    })
    // A kill between two files must leave no patch without its entry, and no entry running unpatched.
    if (item && locations.some(({ file }) => file !== item.file)) {
      this.#change(inside(item, 'disabled'), true)
      this.files.finishLast(item.file)
    }
    for (const location of locations.reverse()) this.#removeItem(location)
  }

  /** A patch that is left with nothing to insert goes too. */
  #removeItem({ file, path }: FileLocation): void {
    const siblings = this.#itemsAt({ file, path: path.slice(0, -1) })
    const isLastInsert = path.at(-2) === 'insert' && siblings.length === 1
    this.#change({ file, path: isLastInsert ? path.slice(0, -2) : path }, undefined)
  }

  /** It goes last, but before any patch that may be waiting for its entries. */
  addBundle(name: string): void {
    const { isBuiltIn, config } = this.#source
    const list = isBuiltIn ? this.#patchList() : { file: config, path: [] }
    const unmatched = this.#unmatchedIds(list)
    const index = this.#itemsAt(list).findIndex((item) => unmatched.includes(Object(item).id))
    this.#add(list, { bundle: name }, index < 0 ? Infinity : index)
  }

  /** The ids that patches in this file name, and that no entry has. */
  #unmatchedIds({ file }: FileLocation): string[] {
    const inFile = this.outline.problems.filter(({ position }) => position?.file === file)
    return inFile.flatMap(({ code, id }) => (code === 'patch-unmatched' && id) || [])
  }

  setBundleDisabled(item: FileLocation, isDisabled: boolean): void {
    this.#change(inside(item, 'disabled'), isDisabled || undefined)
  }

  /** `ids` are its entries'. Its item's other `patches` move to another list, or into their entries. */
  removeBundle(name: string, ids: readonly string[]): void {
    this.removePatches(ids, this.bundleItem(name))
    const item = this.bundleItem(name)!
    const patches = this.#itemsAt(inside(item, 'patches'))
    const unmatchedBefore = this.#unmatchedIds(item)
    this.#removeItem(item)
    // The ids of a bundle that cannot be read are unknown. The patches in its item's file that now
    // match nothing are taken for its own. Those in other files may be anyone's, so they stay.
    this.removePatches(this.#unmatchedIds(item).filter((id) => !unmatchedBefore.includes(id)))
    const hasList = attempt(() => this.#patchList()) !== undefined
    for (const patch of patches as ConfigEntry[]) {
      if (hasList) this.#add(this.#patchList(), patch)
      else this.#applyPatch(patch)
    }
  }

  /** Where an entry, or one of its values, can be edited. */
  locationOf(entry: OutlineEntry, ...path: KeyPath): FileLocation | undefined {
    return this.#editable(originsOf(placeOf(entry.options)!)(path))
  }

  /** The user's own item for a bundle. */
  bundleItem(name: string): FileLocation | undefined {
    const items = this.outline.bundles.filter((bundle) => bundle.name === name)
    return items.map(({ place }) => this.#editable(place)).find(Boolean)
  }

  /** Where a value can be edited. Undefined if it belongs to the bin or to a package. */
  #editable(place: Place): FileLocation | undefined {
    const { kind, bundle } = place.patchOrigin ?? {}
    if (!isInFile(place) || bundle || kind === 'bin' || kind === 'command') return
    const { file } = positionOf(place)
    return kind === 'patch' || isEditable(file, this.#source, this.outline)
      ? { file, path: place.path }
      : undefined
  }

  /** Writes what a patch does into the entry that it names. */
  #applyPatch({ id, name: _name, insert, merge, use, ...keys }: ConfigEntry): void {
    const find = (): OutlineEntry | undefined =>
      findById(this.outline.entries, String(id), idPathOf)[0]
    if (use || (id !== undefined && !find()))
      throw new NotSaved(`no file of yours can keep the patch for "${id}"`)
    for (const entry of (insert ?? []) as ConfigEntry[]) this.insert(entry, find())
    for (const [key, value] of Object.entries(keys)) this.#set(find()!, { path: [key], value })
    for (const { path, value } of changesBetween({}, merge ?? {}, ['config']))
      this.#set(find()!, { path, value: value ?? undefined })
  }

  #set(entry: OutlineEntry, { path, value }: Change): void {
    const origin = originsOf(placeOf(entry.options)!)(path)
    const location = this.#editable(origin)
    const { patched } = origin
    // Deleting a key from a patch would bring back the value that it overrides.
    const absent = path[0] === 'disabled' ? false : null
    const isInMerge = patched?.value.path[patched.patch.path.length] === 'merge'
    const needsAbsent = value === undefined && patched && (path.length === 1 || isInMerge)
    if (location) return this.#change(location, needsAbsent ? absent : value)

    const list = this.#patchList(entry.parent)
    const id = this.#patchId(entry, list)
    const items = (): unknown[] => this.#itemsAt(list)
    const isForEntry = (item: unknown): boolean =>
      isMap(item) && String(item.id) === id && !item.insert
    // A later bundle would override the user's patch, so a new one goes after it.
    const lastBundle = items().findLastIndex((item) => isMap(item) && 'bundle' in item)
    if (items().findLastIndex(isForEntry) <= lastBundle) this.#add(list, { id })
    const key = path[0] === 'config' && path.length > 1 ? ['merge', ...path.slice(1)] : path
    this.#change(inside(list, items().findLastIndex(isForEntry), ...key), value ?? absent)
  }

  /** The list that holds the entries of a group, an include or the config, if it is the user's. */
  #listIn(parent: OutlineEntry | undefined): FileLocation | undefined {
    if (parent && !parent.included) return this.locationOf(parent, 'config')
    const file = parent?.included ?? this.#source.config
    return isEditable(file, this.#source, this.outline) && isPresent(file)
      ? { file, path: [] }
      : undefined
  }

  /** The user's patch file, or in a project the `patches` of a bundle's item or of an include. */
  #patchList(parent?: OutlineEntry): PatchList {
    const { userPatch, isBuiltIn } = this.#source
    if (userPatch)
      return { file: withEachExtension(userPatch).find(isPresent) ?? userPatch, path: [] }
    const afterBundle = this.outline.bundles
      .flatMap(({ place }) => this.#editable(place) ?? [])
      .map((item) => inside(item, 'patches'))
      .at(-1)
    let include = parent
    while (include && !include.included) include = include.parent
    const inInclude = include && this.locationOf(include, 'config', 'patches')
    const list = isBuiltIn ? undefined : (afterBundle ?? (inInclude && { ...inInclude, include }))
    if (!list) throw new NotSaved('there is no file of yours to save the change in')
    return list
  }

  /** The shortest id that means this entry alone. */
  #patchId(entry: OutlineEntry, { include }: PatchList): string {
    const { id } = entry.options
    if (!id) throw new NotSaved('it is not in a file of yours, and has no id for a patch to use')
    const isShared = this.outline.entries.filter(({ options }) => options.id === id).length > 1
    return isShared && !include ? idOf(entry)! : id
  }

  #itemsAt(list: FileLocation): unknown[] {
    return (this.files.valueAt(list) ?? []) as unknown[]
  }

  #add(list: FileLocation, item: unknown, index = Infinity): void {
    this.#change(list, this.#itemsAt(list).toSpliced(index, 0, item))
  }

  #change(location: FileLocation, value: unknown): void {
    this.files.change(location, value)
    this.#outline = undefined
  }
}

function inside({ file, path }: FileLocation, ...keys: KeyPath): FileLocation {
  return { file, path: [...path, ...keys] }
}

/** To the loader, an entry's key that is null or false is the same as a missing one. */
function isSame({ path, value }: Change, found: unknown): boolean {
  const isUnset = (one: unknown): boolean =>
    path.length === 1 &&
    (one === undefined || one === null || (one === false && path[0] !== 'config'))
  return isDeepStrictEqual(value, found) || (isUnset(value) && isUnset(found))
}
