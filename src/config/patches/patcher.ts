// What patches do to the entries of one file.

import { resolve } from 'node:path'
import type { Problem } from '../../report/problem.ts'
import {
  type ConfigEntry,
  copyEntries,
  copyMembers,
  type Fault,
  INCLUDE_NAMES,
  isGroup,
  isMap,
  isPlainMap,
  membersOf,
  problemAt,
  withMembers,
} from '../entry.ts'
import { isStrayKey, withoutValue } from '../lint.ts'
import { findFile, pathFrom } from '../path.ts'
import { inside, markPatched, type Place, placeOf } from '../place.ts'
import {
  checkPatch,
  invalid,
  type Patch,
  patchProblem,
  type PlacedPatch,
  unmatchedPatches,
} from './patch.ts'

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
      this.#rebaseName(target, placed)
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

  #adopt(added: readonly ConfigEntry[], placed: PlacedPatch): void {
    const { folder } = placed
    this.#remember(added)
    for (const entry of withMembers(added)) {
      placeOf(entry)!.baseFolder = folder
      this.#rebaseName(entry, placed)
      rebaseInclude(entry, folder)
    }
  }

  /** A path is respelt from the changed file's folder, where the loader and plugin-hmr look. */
  #rebaseName(entry: ConfigEntry, { folder, place }: PlacedPatch): void {
    if (folder === undefined || folder === this.#folder || typeof entry.name !== 'string') return
    if (!entry.name.startsWith('.')) placeOf(entry)!.packageFolder = folder
    // The user does not know where the bin's config lies.
    else if (place.layer?.kind === 'user') entry.name = resolve(folder, entry.name)
    else entry.name = this.#fromHere(entry.name, folder)
  }

  #fromHere(name: string, folder = this.#folder): string {
    return name.startsWith('.') ? pathFrom(this.#folder, resolve(folder, name)) : name
  }

  #remember(entries: readonly ConfigEntry[]): void {
    for (const entry of withMembers(entries)) if (entry.id) this.byId.set(entry.id, entry)
  }
}

function strayKey(place: Place, key: string, { name }: ConfigEntry): Problem {
  return problemAt(place, name, name, {
    code: 'config-misplaced',
    text: `gets the key "${withoutValue(key)}" from a patch, which the loader would ignore`,
    hint: /^(?:remove|delete)d?$/.test(key)
      ? 'write "disabled: true"'
      : 'put a setting under "merge:"',
  })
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

function includePath({ name, config }: ConfigEntry): unknown {
  return INCLUDE_NAMES.includes(name) && isMap(config) ? config.path : undefined
}

function rebaseInclude(entry: ConfigEntry, folder: string | undefined): void {
  const path = includePath(entry)
  if (folder === undefined || typeof path !== 'string') return
  entry.config = { ...(entry.config as object), path: findFile(path, [folder]) }
}
