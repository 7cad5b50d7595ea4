// Applies patches to the entries of one file.

import { resolve } from 'node:path'
import { setOwn } from '../../report/collections.ts'
import type { Problem } from '../../report/problem.ts'
import {
  type ConfigEntry,
  copyEntries,
  copyMembers,
  entryProblem,
  type Fault,
  INCLUDE_NAMES,
  isGroup,
  isMap,
  isPlainMap,
  membersOf,
  withMembers,
} from '../entry.ts'
import { type IdPath, isExactId, matchesId } from '../ids.ts'
import { isStrayKey, withoutValue } from '../lint.ts'
import { findFile, pathFrom } from '../path.ts'
import { inside, markPatched, type Place, placeOf } from '../place.ts'
import { invalidPatch, type PatchMatch, patchProblem, type PlacedPatch } from './patch.ts'

/** Changes the entries that it is given, and adds to the problems that it is given. */
export class Patcher {
  readonly #entries: ConfigEntry[]
  readonly #folder: string
  readonly #problems: Problem[]
  readonly #byId = new Map<string, ConfigEntry>()
  /** Maps that a merge has copied already. Any other may be shared, so it must not be changed. */
  readonly #copiedMaps = new Set<unknown>()

  constructor(entries: ConfigEntry[], folder: string, problems: Problem[]) {
    this.#entries = entries
    this.#folder = folder
    this.#problems = problems
    this.#addIds(entries)
  }

  /** `scope` has the ids of the includes that lead to this file. */
  apply(patches: readonly PlacedPatch[], scope: IdPath): PatchMatch[] {
    const matches: PatchMatch[] = []
    for (const placed of patches) {
      const { patch, shortId, needsExactId } = placed
      const isFor = (path: IdPath): boolean =>
        needsExactId ? isExactId(path, String(patch.id)) : matchesId(path, String(patch.id))

      // An insert with no id goes into the top file, and one for an include into the included file.
      if (patch.insert && (shortId === undefined ? scope.length === 0 : isFor(scope)))
        this.#applyOne(placed)

      const target = this.#byId.get(shortId!)
      if (!target || !isFor([...scope, shortId!])) continue
      const isForIncludedFile =
        patch.insert && INCLUDE_NAMES.includes(target.name) && !isIncludesOwn(placed)
      if (!isForIncludedFile) this.#applyOne(placed, target)
      matches.push([placed, [...scope, shortId!]])
    }
    return matches
  }

  ids(): string[] {
    return [...this.#byId.keys()]
  }

  /** With no target, the patch inserts at the top level. */
  #applyOne(placed: PlacedPatch, target?: ConfigEntry): void {
    const { patch, place } = placed
    const fault = target && this.#targetFault(placed, target)
    if (fault) return void this.#problems.push(patchProblem(place, fault))
    if (!patch.insert) return this.#change(target!, placed)
    const added = copyEntries(patch.insert, inside(place, 'insert'), this.#problems)
    const siblings = target ? membersOf(target) : this.#entries
    for (const entry of added) siblings.push(entry)
    this.#register(added, placed)
  }

  #targetFault({ patch, folder }: PlacedPatch, target: ConfigEntry): Fault | undefined {
    const { id, name, insert, merge } = patch
    if (insert && !isGroup(target))
      return { code: 'patch-unmatched', text: `inserts into "${id}", which is not a group` }
    if (merge && isGroup(target)) {
      const hint = 'patch its entries by their own ids'
      return invalidPatch(`merges into "${id}", which is a group`, hint)
    }
    if (insert || !name || [name, this.#rebased(name, folder)].includes(target.name)) return
    return {
      code: 'patch-unmatched',
      text: `expects "${id}" to be ${name}, but it is ${target.name}`,
      hint: 'write "use" to put another plugin in its place',
    }
  }

  #change(target: ConfigEntry, placed: PlacedPatch): void {
    const { patch, place, folder } = placed
    const { id: _id, name: _name, insert: _insert, merge, use, ...replaced } = patch
    const stray = Object.keys(replaced).find((key) => isStrayKey(key) && !(key in target))
    if (stray) return void this.#problems.push(strayKeyProblem(place, stray, target))
    const targetPlace = placeOf(target)!
    const oldIncludePath = includePath(target)
    const replacesConfig = 'config' in replaced

    // As in plugin-include, an include's own patches still find the replaced members.
    if (replacesConfig && !isIncludesOwn(placed))
      for (const { id } of withMembers(membersOf(target))) this.#byId.delete(id!)
    Object.assign(target, replaced)
    for (const key in replaced) markPatched(targetPlace, [key], place, [key])

    if (use) {
      const isSpecifier = typeof use === 'string'
      target.name = isSpecifier ? use : `the plugin given for "${target.id}"`
      targetPlace.plugin = isSpecifier ? undefined : use
      targetPlace.packageFolder = undefined
      markPatched(targetPlace, ['name'], place, ['use'])
      this.#rebaseName(target, placed)
    }
    if (merge) {
      target.config = this.#merge(target.config, merge, (keys) =>
        markPatched(targetPlace, ['config', ...keys], place, ['merge', ...keys]),
      )
    }
    if (includePath(target) !== oldIncludePath) rebaseInclude(target, folder)
    if (replacesConfig && isGroup(target)) {
      target.config = copyMembers(replaced.config, inside(place, 'config'), this.#problems)
      this.#register(membersOf(target), placed)
    }
  }

  /** As in RFC 7386. `onSet` gets the keys of each value that is replaced. */
  #merge(base: unknown, change: unknown, onSet: (keys: string[]) => void): unknown {
    if (!isPlainMap(base) || !isPlainMap(change)) onSet([])
    if (!isPlainMap(change)) return change
    const map = isPlainMap(base) ? base : {}
    const result = this.#copiedMaps.has(map) ? map : { ...map }
    this.#copiedMaps.add(result)
    for (const [key, inner] of Object.entries(change)) {
      const old = Object.hasOwn(result, key) ? result[key] : undefined
      const value = this.#merge(old, inner, (keys) => onSet([key, ...keys]))
      if (value === null) delete result[key]
      else setOwn(result, key, value)
    }
    return result
  }

  /** Lets later patches find these new entries, and makes their paths start at the patch file. */
  #register(added: readonly ConfigEntry[], placed: PlacedPatch): void {
    this.#addIds(added)
    for (const entry of withMembers(added)) {
      placeOf(entry)!.baseFolder = placed.folder
      this.#rebaseName(entry, placed)
      rebaseInclude(entry, placed.folder)
    }
  }

  /** The loader and plugin-hmr resolve a relative name from the folder of the patched file. */
  #rebaseName(entry: ConfigEntry, { folder, place }: PlacedPatch): void {
    if (folder === undefined || folder === this.#folder || typeof entry.name !== 'string') return
    if (!entry.name.startsWith('.')) placeOf(entry)!.packageFolder = folder
    // A path from the bin's built-in config would mean nothing to the user.
    else if (place.patchOrigin?.kind === 'user') entry.name = resolve(folder, entry.name)
    else entry.name = this.#rebased(entry.name, folder)
  }

  #rebased(name: string, folder = this.#folder): string {
    return name.startsWith('.') ? pathFrom(this.#folder, resolve(folder, name)) : name
  }

  #addIds(entries: readonly ConfigEntry[]): void {
    for (const entry of withMembers(entries)) if (entry.id) this.#byId.set(entry.id, entry)
  }
}

function isIncludesOwn({ folder }: PlacedPatch): boolean {
  return folder === undefined
}

function strayKeyProblem(patch: Place, key: string, target: ConfigEntry): Problem {
  const meansRemoval = /^(?:remove|delete)d?$/.test(key)
  return entryProblem(inside(patch, key), target, {
    code: 'config-misplaced',
    text: `gets the key "${withoutValue(key)}" from a patch, which the loader would ignore`,
    hint: meansRemoval ? 'write "disabled: true"' : 'put a setting under "merge:"',
  })
}

function includePath({ name, config }: ConfigEntry): unknown {
  return INCLUDE_NAMES.includes(name) && isMap(config) ? config.path : undefined
}

function rebaseInclude(entry: ConfigEntry, folder: string | undefined): void {
  const path = includePath(entry)
  if (folder === undefined || typeof path !== 'string') return
  entry.config = { ...(entry.config as object), path: findFile(path, [folder]) }
}
