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
import { inside, originsOf, placeOf } from '../place.ts'
import { invalidPatch, patchProblem, type PlacedPatch } from './patch.ts'

/**
 * Changes `entries` and adds to `problems`. `folder` is that of their file, and `scope` has the ids
 * of the includes that lead to it. Returns the patches that found an entry, with that entry's ids.
 */
export function applyPatches(
  patches: readonly PlacedPatch[],
  entries: ConfigEntry[],
  { folder, scope, problems }: { folder: string; scope: IdPath; problems: Problem[] },
): Map<PlacedPatch, IdPath> {
  const matches = new Map<PlacedPatch, IdPath>()
  if (patches.length === 0) return matches
  const byId = new Map(withMembers(entries).map((entry) => [entry.id, entry]))
  /** Maps that a merge has copied already. Any other may be shared, so it must not be changed. */
  const copiedMaps = new Set<unknown>()

  for (const placed of patches) {
    const { patch, place, shortId, needsExactId } = placed
    const isFor = (path: IdPath): boolean =>
      needsExactId ? isExactId(path, String(patch.id)) : matchesId(path, String(patch.id))

    // An insert with no id goes into the top file, and one for an include into the included file.
    if (patch.insert && (shortId === undefined ? scope.length === 0 : isFor(scope)))
      insert(entries, placed)

    const target = shortId && byId.get(shortId)
    if (!target || !isFor([...scope, shortId])) continue
    matches.set(placed, [...scope, shortId])
    if (patch.insert && INCLUDE_NAMES.includes(target.name) && !isIncludesOwn(placed)) continue
    const fault = targetFault(placed, target, folder)
    if (fault) problems.push(patchProblem(place, fault))
    else if (patch.insert) insert(membersOf(target), placed)
    else change(target, placed)
  }
  return matches

  function insert(siblings: ConfigEntry[], placed: PlacedPatch): void {
    const added = copyEntries(placed.patch.insert!, inside(placed.place, 'insert'), problems)
    for (const entry of added) siblings.push(entry)
    register(added, placed)
  }

  function change(target: ConfigEntry, placed: PlacedPatch): void {
    const { patch, place } = placed
    const { id: _id, name: _name, insert: _insert, merge, use, ...replaced } = patch
    const stray = Object.keys(replaced).find((key) => isStrayKey(key) && !(key in target))
    if (stray) return void problems.push(entryProblem(place, target, strayKeyFault(stray)))
    const targetPlace = placeOf(target)!
    const patched = (targetPlace.patched ??= [])
    /** Records that the value at `keys` of the patch is now at `path` of the entry. */
    const mark = (path: string[], keys: string[]): void =>
      void patched.push({ path, patch: place, value: inside(place, ...keys) })
    const oldIncludePath = includePath(target)
    const wasGroup = isGroup(target)
    const replacesConfig = 'config' in replaced

    // As in plugin-include, an include's own patches still find the replaced members.
    if (replacesConfig && !isIncludesOwn(placed))
      for (const { id } of withMembers(membersOf(target))) byId.delete(id)
    Object.assign(target, replaced)
    for (const key in replaced) mark([key], [key])

    if (use) {
      const isSpecifier = typeof use === 'string'
      target.name = isSpecifier ? use : `the plugin given for "${target.id}"`
      targetPlace.plugin = isSpecifier ? undefined : use
      targetPlace.packageFolder = undefined
      mark(['name'], ['use'])
      rebaseName(target, placed, folder)
    }
    if (merge) {
      const onSet = (keys: string[]): void => mark(['config', ...keys], ['merge', ...keys])
      target.config = merged(target.config, merge, onSet)
    }
    if (includePath(target) !== oldIncludePath) rebaseInclude(target, placed)
    if (!isGroup(target) || (wasGroup && !replacesConfig)) return
    target.config = copyMembers(target.config, originsOf(targetPlace)(['config']), problems)
    if (replacesConfig) register(membersOf(target), placed)
    else for (const member of withMembers(membersOf(target))) byId.set(member.id, member)
  }

  /** As in RFC 7386. `onSet` gets the keys of each value that is replaced. */
  function merged(base: unknown, changes: unknown, onSet: (keys: string[]) => void): unknown {
    if (!isPlainMap(base) || !isPlainMap(changes)) onSet([])
    if (!isPlainMap(changes)) return changes
    const map = isPlainMap(base) ? base : {}
    const result = copiedMaps.has(map) ? map : { ...map }
    copiedMaps.add(result)
    for (const [key, inner] of Object.entries(changes)) {
      const old = Object.hasOwn(result, key) ? result[key] : undefined
      const value = merged(old, inner, (keys) => onSet([key, ...keys]))
      if (value === null) delete result[key]
      else setOwn(result, key, value)
    }
    return result
  }

  /** Lets later patches find these new entries, and makes their paths start at the patch file. */
  function register(added: readonly ConfigEntry[], placed: PlacedPatch): void {
    for (const entry of withMembers(added)) {
      byId.set(entry.id, entry)
      placeOf(entry)!.baseFolder = placed.folder
      rebaseName(entry, placed, folder)
      rebaseInclude(entry, placed)
    }
  }
}

/** Why a patch does not fit the entry that has its id, in a file in `folder`. */
function targetFault(placed: PlacedPatch, target: ConfigEntry, folder: string): Fault | undefined {
  const { id, name, insert, merge } = placed.patch
  if (insert && !isGroup(target))
    return { code: 'patch-unmatched', text: `inserts into "${id}", which is not a group` }
  if (merge && isGroup(target)) {
    const hint = 'patch its entries by their own ids'
    return invalidPatch(`merges into "${id}", which is a group`, hint)
  }
  if (insert || !name || [name, nameFrom(folder, name, placed)].includes(target.name)) return
  return {
    code: 'patch-unmatched',
    text: `expects "${id}" to be ${name}, but it is ${target.name}`,
    hint: 'write "use" to put another plugin in its place',
  }
}

/** The loader and plugin-hmr resolve a relative name from `folder`, that of the patched file. */
function rebaseName(entry: ConfigEntry, placed: PlacedPatch, folder: string): void {
  const { folder: patchFolder = folder, place } = placed
  if (patchFolder === folder || typeof entry.name !== 'string') return
  if (!entry.name.startsWith('.')) placeOf(entry)!.packageFolder = patchFolder
  // A path from the bin's built-in config would mean nothing to the user.
  else if (place.patchOrigin?.kind === 'user') entry.name = resolve(patchFolder, entry.name)
  else entry.name = nameFrom(folder, entry.name, placed)
}

/** A name that is written in a patch, as a file in `folder` would write it. */
function nameFrom(folder: string, name: string, placed: PlacedPatch): string {
  return name.startsWith('.') ? pathFrom(folder, resolve(placed.folder ?? folder, name)) : name
}

function isIncludesOwn({ folder }: PlacedPatch): boolean {
  return folder === undefined
}

function strayKeyFault(key: string): Fault {
  const meansRemoval = /^(?:remove|delete)d?$/.test(key)
  return {
    at: [key],
    code: 'config-misplaced',
    text: `gets the key "${withoutValue(key)}" from a patch, which the loader would ignore`,
    hint: meansRemoval ? 'write "disabled: true"' : 'put a setting under "merge:"',
  }
}

function includePath({ name, config }: ConfigEntry): unknown {
  return INCLUDE_NAMES.includes(name) && isMap(config) ? config.path : undefined
}

function rebaseInclude(entry: ConfigEntry, { folder }: PlacedPatch): void {
  const path = includePath(entry)
  if (folder === undefined || typeof path !== 'string') return
  entry.config = { ...(entry.config as object), path: findFile(path, [folder]) }
}
