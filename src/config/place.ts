import type { Position } from '../report/problem.ts'

export type KeyPath = readonly (string | number)[]

/** Where a value stands in a config. Its line and its spelling are worked out only on request. */
export interface Place {
  path: KeyPath
  locate: (path: KeyPath) => Position
  /** Absent for a value that a program gave. */
  spell?: (path: KeyPath) => Spelling | undefined
  /** Absent in the config and its includes. */
  layer?: Layer
}

/** `config` is for the bundles that the config lists. `patch` is for `--patch`, and for a test. */
export type LayerKind = 'config' | 'bin' | 'mode' | 'user' | 'command' | 'patch'

export interface Layer {
  kind: LayerKind
  /** Counts the patches of all layers from 1. A higher one wins. */
  rank: number
  /** The bundle that it came with, as the layer names it. */
  bundle?: string
}

export function rankOf(place: Place | undefined): number {
  return place?.layer?.rank ?? 0
}

/** The text of a key and its value, with any quotes and tags. */
export interface Spelling {
  /** Absent in a list. */
  key?: string
  /** Absent where the key has no colon after it. */
  value?: string
  /** The value starts on a later line than its key. */
  isBelowKey: boolean
}

/** What is known of an entry besides its keys. */
export interface EntryPlace extends Place {
  /** The values that patches gave it, oldest first, even those that a later patch replaced. */
  patched?: PatchedValue[]
  /** The plugin that a patch in code gave it. */
  plugin?: unknown
  /** The folder of the layer that added it. It becomes its `ctx.baseUrl`. */
  baseFolder?: string
  /** The folder of the layer that named its package. */
  packageFolder?: string
}

export interface PatchedValue {
  /** Its keys in the entry. */
  path: string[]
  patch: Place
  value: Place
}

/** Not enumerable, since the loader compares entries and plugins can read them. */
const PLACE = Symbol('place')

export function placeOf(entry: object): EntryPlace | undefined {
  return (entry as { [PLACE]?: EntryPlace })[PLACE]
}

export function setPlace(entry: object, place: EntryPlace): void {
  Object.defineProperty(entry, PLACE, { value: place, configurable: true })
}

/** The place of something that is in no file of ours. */
export function placeInCode(position: Position): Place {
  return { path: [], locate: () => position }
}

export function inside({ path, locate, spell, layer }: Place, ...keys: KeyPath): Place {
  return { path: [...path, ...keys], locate, spell, layer }
}

export function positionOf({ path, locate }: Place): Position {
  return locate(path)
}

export function spellingOf({ path, spell }: Place): Spelling | undefined {
  return spell?.(path)
}

/** Notes that the value at `keys` of a patch is now at `path` of an entry. */
export function markPatched(entry: EntryPlace, path: string[], patch: Place, keys: KeyPath): void {
  entry.patched ??= []
  entry.patched.push({ path, patch, value: inside(patch, ...keys) })
}

/** The last patch that gave the value at `path` of an entry, or a part of that value. */
export function patchOf(
  { patched }: Pick<EntryPlace, 'patched'>,
  path: KeyPath,
): PatchedValue | undefined {
  return patched?.findLast((one) => startsWith(path, one.path) || startsWith(one.path, path))
}

/** The patch that gave the whole value at `path`, if one did. */
export function decidingPatch(entry: EntryPlace, path: KeyPath): PatchedValue | undefined {
  return standingPatches(entry).findLast((one) => startsWith(path, one.path))
}

/** What decides whether an entry is on: the last patch that says, or else the entry. */
export function switchOf(entry: EntryPlace): Place {
  return patchOf(entry, ['disabled'])?.patch ?? entry
}

/** The patched values that no later patch has replaced, oldest first. */
export function standingPatches({ patched = [] }: EntryPlace): PatchedValue[] {
  const later = new Set<string>()
  const standing = patched.toReversed().filter(({ path }) => {
    const isReplaced = prefixesOf(path).some((prefix) => later.has(prefix))
    later.add(JSON.stringify(path))
    return !isReplaced
  })
  return standing.reverse()
}

/** Gives the function that says where a value of an entry was written: there, or in a patch. */
export function originsOf(entry: EntryPlace): (path: readonly string[]) => Place {
  const byPath = new Map(standingPatches(entry).map((one) => [JSON.stringify(one.path), one]))
  return (path) => {
    const patched = byPath.get(prefixesOf(path).findLast((prefix) => byPath.has(prefix))!)
    return inside(patched?.value ?? entry, ...path.slice(patched?.path.length))
  }
}

/** As keys for a map, shortest first. */
function prefixesOf(path: readonly string[]): string[] {
  return path.map((_, last) => JSON.stringify(path.slice(0, last + 1)))
}

function startsWith(path: KeyPath, start: KeyPath): boolean {
  return start.every((key, index) => String(key) === String(path[index]))
}
