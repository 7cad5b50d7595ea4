// Where each entry and value of a tree was written: in a file, in a patch or in code.

import type { Position } from '../report/problem.ts'

export type KeyPath = readonly (string | number)[]

/** A value in a file. Its position costs a second parse, so it is worked out only on request. */
export interface Place {
  path: KeyPath
  locate: (path: KeyPath) => Position
  /** Absent for a value that was given in code. */
  spell?: (path: KeyPath, pattern?: RegExp) => Spelling | undefined
  /** Absent in the config and its includes. */
  patchOrigin?: PatchOrigin
}

/** Where a patch comes from. */
export interface PatchOrigin {
  /** `config` is for the bundles that the config lists. `patch` is for `--patch`, and for a test. */
  kind: 'config' | 'bin' | 'mode' | 'user' | 'command' | 'patch'
  /** Its number among all patches, from 1. A higher one wins. */
  rank: number
  /** The outermost bundle that it came with. */
  bundle?: string
}

/** The source text of a key and its value, with any quotes and tags. */
export interface Spelling {
  /** Absent in a list. */
  key?: string
  /** Absent where the key has no colon after it. */
  value?: string
  /** The value starts on a later line than its key. */
  isBelowKey: boolean
}

/** An entry's place, with what patches have done to it. */
export interface EntryPlace extends Place {
  /** The values that patches gave it, oldest first, even those that a later patch replaced. */
  patched?: PatchedValue[]
  /** The plugin that a patch in code gave it. */
  plugin?: unknown
  /** The folder of the patch that added it. It becomes its `ctx.baseUrl`. */
  baseFolder?: string
  /** The folder of the patch that named its package. */
  packageFolder?: string
}

interface PatchedValue {
  /** Its keys in the entry. */
  path: string[]
  patch: Place
  value: Place
}

const PLACE = Symbol('place')

export function placeOf(entry: object): EntryPlace | undefined {
  return (entry as { [PLACE]?: EntryPlace })[PLACE]
}

/** The key is not enumerable, since the loader compares entries and plugins can read them. */
export function setPlace(entry: object, place: EntryPlace): void {
  Object.defineProperty(entry, PLACE, { value: place, configurable: true })
}

export function placeInCode(position: Position): Place {
  return { path: [], locate: () => position }
}

export function isInFile(place: Place): boolean {
  return place.spell !== undefined
}

export function inside({ path, locate, spell, patchOrigin }: Place, ...keys: KeyPath): Place {
  return { path: [...path, ...keys], locate, spell, patchOrigin }
}

export function positionOf({ path, locate }: Place): Position {
  return locate(path)
}

/** Undefined if a `pattern` is given that matches nowhere in the file. That saves a parse. */
export function spellingOf({ path, spell }: Place, pattern?: RegExp): Spelling | undefined {
  return spell?.(path, pattern)
}

/** 0 for what is in no patch. */
export function rankOf(place: Place | undefined): number {
  return place?.patchOrigin?.rank ?? 0
}

/** The last patch that gave the value at `path` of an entry, or a part of that value. */
export function lastPatchOf(
  { patched }: Pick<EntryPlace, 'patched'>,
  path: KeyPath,
): PatchedValue | undefined {
  return patched?.findLast((one) => startsWith(path, one.path) || startsWith(one.path, path))
}

/** Where a value of an entry was written. `patched` is there if a patch gave the whole value. */
type OriginOf = (path: KeyPath) => Place & { patched?: PatchedValue }

/** Indexes the entry's patched values, so that many can be looked up in linear time. */
export function originsOf(entry: EntryPlace): OriginOf {
  const { patched: all = [] } = entry
  const keyOf = (path: KeyPath): string => JSON.stringify(path.map(String))
  const lastIndexes = new Map(all.map(({ path }, index) => [keyOf(path), index]))
  return (path) => {
    // The latest patch for the value itself, or for a value that contains it.
    const indexes = path.map((_, depth) => lastIndexes.get(keyOf(path.slice(0, depth + 1))) ?? -1)
    const patched = all[Math.max(...indexes)]
    if (!patched) return inside(entry, ...path)
    return { ...inside(patched.value, ...path.slice(patched.path.length)), patched }
  }
}

function startsWith(path: KeyPath, start: KeyPath): boolean {
  return start.every((key, index) => String(key) === String(path[index]))
}
