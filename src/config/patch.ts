// One patch, and what it does to the entries of one file.

import { isAbsolute, relative, resolve, sep } from 'node:path'
import type { Problem } from '../report/problem.ts'
import { didYouMean } from '../report/suggest.ts'
import { ENTRY_KEYS, keyFaults } from './check.ts'
import { MOST_OF_A_KIND } from './condense.ts'
import {
  type ConfigEntry,
  copyEntries,
  copyMembers,
  type Expression,
  type Fault,
  INCLUDE_NAMES,
  isBundleItem,
  MISPLACED_BUNDLE,
  isGroup,
  isMap,
  isPlainMap,
  membersOf,
  problemAt,
  withMembers,
} from './entry.ts'
import { emptyKeys, isStrayKey, withoutValue } from './lint.ts'
import { findFile } from './path.ts'
import { inside, markPatched, type Place, placeOf } from './place.ts'

/** The keys of an entry, apart from its id. In a patch, each replaces that key. */
interface EntryKeys {
  /** In a patch, this is what the entry is expected to be. `use` changes it. */
  name?: string
  config?: unknown
  group?: boolean | null
  disabled?: boolean | Expression | null
  optional?: boolean | null
  mayWait?: boolean | null
  inject?: readonly string[] | Record<string, unknown> | null
  isolate?: Record<string, unknown> | null
  intercept?: Record<string, unknown> | null
  label?: string | null
  /** Tools mark their own keys with $ or _. */
  [key: `${'$' | '_'}${string}`]: unknown
}

/** A change to a tree. It has the format of plugin-include's patches, with `merge` and `use`. */
export interface Patch extends EntryKeys {
  /** The entry to change, or the group to insert into. Where two have it, `west:api`. */
  id?: string | number
  /** A package whose patches and variables apply here. The patch then has no other key. */
  bundle?: string
  /** Entries to add. */
  insert?: readonly (EntryKeys & { id?: string | number; name: string })[]
  /** Merged into `config`: maps merge, lists replace, and a written `null` deletes. */
  merge?: Record<string, unknown>
  /** Another plugin in this entry's place: a specifier, or the plugin itself. */
  use?: string | object
}

export interface PlacedPatch {
  patch: Patch
  place: Place
  /** Where its paths start, if not in the folder of the file that it changes. */
  folder?: string
}

export const PATCH_KEYS: readonly string[] = [...ENTRY_KEYS, 'insert', 'merge', 'use']

const INSERT_IT = 'to add an entry, list it under "insert:"'

const ORDINARY_PROPERTY = { enumerable: true, writable: true, configurable: true }

/** The entries of one file, as patches change them one after another. */
export class Patcher {
  readonly byId = new Map<string, ConfigEntry>()
  readonly #entries: ConfigEntry[]
  readonly #folder: string
  readonly #problems: Problem[]
  /** The maps that a merge has made. Any other may be shared, through an alias or with a patch. */
  readonly #copies = new Set<unknown>()

  constructor(entries: ConfigEntry[], folder: string, problems: Problem[]) {
    this.#entries = entries
    this.#folder = folder
    this.#problems = problems
    this.#remember(entries)
  }

  /** As plugin-include does, except that a patch which it would skip is a problem. */
  applyOwn(patches: unknown, list: Place): void {
    if (!Array.isArray(patches)) {
      const fault: Fault = { code: 'patch-invalid', text: 'is not a list' }
      return void this.#problems.push(problemAt(list, undefined, '"patches"', fault))
    }
    const unmatched: PlacedPatch[] = []
    for (const [index, item] of patches.entries()) {
      const placed = checkPatch(item, inside(list, index), this.#problems)
      if (!placed) continue
      const { id } = placed.patch
      const target = this.byId.get(String(id))
      if (target || id === undefined) this.apply(placed, target)
      else unmatched.push(placed)
    }
    for (const problem of unmatchedPatches(unmatched, () => [...this.byId.keys()]))
      this.#problems.push(problem)
  }

  /** With no target, the patch inserts at the top. */
  apply(placed: PlacedPatch, target?: ConfigEntry): void {
    const { patch, place } = placed
    const name = typeof patch.name === 'string' && this.#fromHere(patch.name, placed.folder)
    const fault = target && targetFault(name === target.name ? { ...patch, name } : patch, target)
    if (fault) return void this.#problems.push(patchProblem(place, fault))
    if (!patch.insert) return this.#change(target!, placed)
    const added = copyEntries(patch.insert, inside(place, 'insert'), this.#problems)
    const siblings = target ? membersOf(target) : this.#entries
    for (const entry of added) siblings.push(entry)
    this.#adopt(added, placed)
  }

  #change(target: ConfigEntry, placed: PlacedPatch): void {
    const { patch, place, folder } = placed
    const { id: _id, name: _name, insert: _insert, merge, use, ...replaced } = patch
    const stray = Object.keys(replaced).find((key) => isStrayKey(key) && !(key in target))
    if (stray) return void this.#problems.push(strayKey(inside(place, stray), stray, target))
    const own = placeOf(target)!
    const pathBefore = includePath(target)
    for (const { id } of 'config' in replaced ? withMembers(membersOf(target)) : [])
      if (folder) this.byId.delete(id!)
    Object.assign(target, replaced)
    for (const key in replaced) markPatched(own, [key], place, [key])
    if (use) {
      target.name = typeof use === 'string' ? use : `the plugin given for "${target.id}"`
      Object.assign(own, {
        plugin: typeof use === 'string' ? undefined : use,
        packageFolder: undefined,
      })
      markPatched(own, ['name'], place, ['use'])
      this.#rebaseName(target, folder)
    }
    if (merge) {
      const mark = (keys: string[]): void =>
        markPatched(own, ['config', ...keys], place, ['merge', ...keys])
      target.config = this.#merged(target.config, merge, mark)
    }
    if (includePath(target) !== pathBefore) rebaseInclude(target, folder)
    if (!isGroup(target) || !('config' in replaced)) return
    target.config = copyMembers(replaced.config, inside(place, 'config'), this.#problems)
    this.#adopt(membersOf(target), placed)
  }

  /** RFC 7386. `mark` is told each path that gets a new value. */
  #merged(base: unknown, change: unknown, mark: (keys: string[]) => void): unknown {
    if (!isPlainMap(base) || !isPlainMap(change)) mark([])
    if (!isPlainMap(change)) return change
    const map = isPlainMap(base) ? base : {}
    const result = this.#copies.has(map) ? map : { ...map }
    this.#copies.add(result)
    for (const [key, changed] of Object.entries(change)) {
      const old = Object.hasOwn(result, key) ? result[key] : undefined
      const value = this.#merged(old, changed, (keys) => mark([key, ...keys]))
      // Defined and not assigned, since the key may be "__proto__".
      if (value === null) delete result[key]
      else Object.defineProperty(result, key, { value, ...ORDINARY_PROPERTY })
    }
    return result
  }

  #adopt(added: readonly ConfigEntry[], { folder }: PlacedPatch): void {
    this.#remember(added)
    for (const entry of withMembers(added)) {
      placeOf(entry)!.baseFolder = folder
      this.#rebaseName(entry, folder)
      rebaseInclude(entry, folder)
    }
  }

  /** A path is respelt from the changed file's folder, where the loader and plugin-hmr look. */
  #rebaseName(entry: ConfigEntry, folder: string | undefined): void {
    if (folder === undefined || folder === this.#folder || typeof entry.name !== 'string') return
    if (!entry.name.startsWith('.')) placeOf(entry)!.packageFolder = folder
    entry.name = this.#fromHere(entry.name, folder)
  }

  #fromHere(name: string, folder = this.#folder): string {
    return name.startsWith('.') ? pathFrom(this.#folder, resolve(folder, name)) : name
  }

  #remember(entries: readonly ConfigEntry[]): void {
    for (const entry of withMembers(entries)) if (entry.id) this.byId.set(entry.id, entry)
  }
}

/** Gives the patch, unless its form is wrong. */
export function checkPatch(
  item: unknown,
  place: Place,
  problems: Problem[],
): PlacedPatch | undefined {
  const faults = isMap(item) ? formFaults(item) : [invalid('is not a map')]
  for (const fault of faults) problems.push(patchProblem(place, fault))
  if (faults.length > 0) return
  const patch = item as Patch
  const empty = emptyKeys(patch, place)
  for (const [at, fault] of empty) problems.push(patchProblem(at, fault))
  return empty.length > 0 ? undefined : { patch: { ...patch, id: patch.id ?? undefined }, place }
}

/** Looking for a near miss takes a pass over all ids, so only the patches that get a line have one. */
export function unmatchedPatches(patches: readonly PlacedPatch[], ids: () => string[]): Problem[] {
  return patches.map(({ patch, place }, index) => {
    const remedy = patch.name
      ? INSERT_IT
      : `give that id to an entry of the config${place.spell ? ', or remove the patch' : ''}`
    const nearMiss =
      index < MOST_OF_A_KIND && !patch.name ? didYouMean(String(patch.id), ids()) : undefined
    const text = `is for the id "${patch.id}", which no entry has`
    return patchProblem(place, {
      code: 'patch-unmatched',
      text,
      hint: nearMiss ?? remedy,
      id: String(patch.id),
    })
  })
}

export function patchProblem(place: Place, fault: Fault): Problem {
  return problemAt(place, undefined, place.spell ? 'this patch' : 'a patch in this program', fault)
}

function strayKey(place: Place, key: string, { name }: ConfigEntry): Problem {
  return problemAt(place, name, name, {
    code: 'config-misplaced',
    text: `gets the key "${withoutValue(key)}" from a patch, which the loader would ignore`,
    hint: 'put a setting under "merge:"',
  })
}

/** A specifier that names `file` from `folder`. It is absolute where that is easier to read. */
export function pathFrom(folder: string, file: string): string {
  const path = relative(folder, file).replaceAll(sep, '/')
  if (path.startsWith('../../')) return file
  return path.startsWith('../') || isAbsolute(path) ? path : `./${path}`
}

function formFaults(patch: Record<string, unknown>): Fault[] {
  if (isBundleItem(patch)) return [MISPLACED_BUNDLE]
  const faults = keyFaults(patch, PATCH_KEYS)
  if (faults.length > 0) return faults
  const { id, insert, merge, use } = patch
  if (insert && !Array.isArray(insert)) return [invalid('has an "insert" that is not a list')]
  if (merge && !isPlainMap(merge)) return [invalid('has a "merge" that is not a map')]
  if ('use' in patch && !canUse(use)) return [invalid('has a "use" that names no plugin')]
  if (insert && (merge || use)) return [invalid('both inserts and changes', 'write two patches')]
  const hasId = id !== undefined && id !== null
  if (hasId || insert) return []
  if (patch.name) return [invalid('has no id, and looks like an entry', INSERT_IT)]
  return [invalid('has no id', 'add the id of the entry to change')]
}

function canUse(use: unknown): boolean {
  if (typeof use === 'string') return use.trim() !== ''
  const { apply, default: inner } = Object(use)
  return typeof apply === 'function' || inner !== undefined
}

function targetFault({ id, name, insert, merge }: Patch, target: ConfigEntry): Fault | undefined {
  const unmatched = (text: string, hint?: string): Fault => ({
    code: 'patch-unmatched',
    text,
    hint,
  })
  if (insert)
    return isGroup(target) ? undefined : unmatched(`inserts into "${id}", which is not a group`)
  if (merge && isGroup(target))
    return invalid(`merges into "${id}", which is a group`, 'patch its entries by their own ids')
  if (typeof name !== 'string' || name === target.name) return
  return unmatched(
    `expects "${id}" to be ${name}, but it is ${target.name}`,
    'write "use" to put another plugin in its place',
  )
}

function invalid(text: string, hint?: string): Fault {
  return { code: 'patch-invalid', text, hint }
}

function includePath({ name, config }: ConfigEntry): unknown {
  return INCLUDE_NAMES.includes(name) && isMap(config) ? config.path : undefined
}

function rebaseInclude(entry: ConfigEntry, folder: string | undefined): void {
  const path = includePath(entry)
  if (folder === undefined || typeof path !== 'string') return
  entry.config = { ...(entry.config as object), path: findFile(path, [folder]) }
}
