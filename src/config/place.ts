import type { Position } from '../report/problem.ts'

export type KeyPath = readonly (string | number)[]

/** Where a value stands in a config. Its line and column are worked out only on request. */
export interface Place {
  locate: (path: KeyPath) => Position
  path: KeyPath
  /** The whole file. */
  text?: string
  /** It is in a program, and in no file of ours. */
  isCode?: boolean
}

/** What is known of an entry besides its keys. */
export interface EntryPlace extends Place {
  /** The values that patches gave it, oldest first. */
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

export function inside({ locate, path, text, isCode }: Place, ...keys: KeyPath): Place {
  return { locate, path: [...path, ...keys], text, isCode }
}

/** Notes that the value at `keys` of a patch is now at `path` of an entry. */
export function markPatched(entry: EntryPlace, path: KeyPath, patch: Place, keys: KeyPath): void {
  const kept = (entry.patched ?? []).filter((old) => !startsWith(old.path, path))
  entry.patched = [...kept, { path: path.map(String), patch, value: inside(patch, ...keys) }]
}

/** The last patch that gave the value at `path` of an entry, or a part of that value. */
export function patchOf(
  { patched }: Pick<EntryPlace, 'patched'>,
  path: KeyPath,
): PatchedValue | undefined {
  return patched?.findLast((one) => startsWith(path, one.path) || startsWith(one.path, path))
}

/** Where a single value of an entry was written: in the entry, or in a patch. */
export function originOf(entry: EntryPlace, path: KeyPath): Place {
  const patched = patchOf(entry, path)
  return inside(patched?.value ?? entry, ...path.slice(patched?.path.length))
}

function startsWith(path: KeyPath, start: KeyPath): boolean {
  return start.every((key, index) => String(key) === String(path[index]))
}

export function positionOf({ locate, path }: Place): Position {
  return locate(path)
}

// Kept beside the entries, since the loader compares entries and plugins can read them.
const places = new WeakMap<object, EntryPlace>()

export function placeOf(entry: object): EntryPlace | undefined {
  return places.get(entry)
}

export function setPlace(entry: object, place: EntryPlace): void {
  places.set(entry, place)
}
