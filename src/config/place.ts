import type { Position } from '../problems/problem.ts'

export type KeyPath = readonly (string | number)[]

/** Where a value stands in a config. Its line and column are worked out only on request. */
export interface Place {
  locate: (path: KeyPath) => Position
  path: KeyPath
  /** The whole file. */
  text?: string
  /** For an entry, the patch that last set each of its keys. */
  patched?: Record<string, Place>
}

export function inside({ locate, path, text }: Place, ...keys: KeyPath): Place {
  return { locate, path: [...path, ...keys], text }
}

/** Where a value of an entry was written: in the entry, or in a patch. */
export function originOf(entry: Place, path: KeyPath): Place {
  return inside(entry.patched?.[path[0]!] ?? entry, ...path)
}

export function positionOf({ locate, path }: Place): Position {
  return locate(path)
}

// Kept beside the entries, since the loader compares entries and plugins can read them.
const places = new WeakMap<object, Place>()

export function placeOf(entry: object): Place | undefined {
  return places.get(entry)
}

export function setPlace(entry: object, place: Place): void {
  places.set(entry, place)
}
