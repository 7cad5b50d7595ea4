// Plain data by its paths.

import { isDeepStrictEqual } from 'node:util'
import { isPlainMap } from '../../config/entry.ts'
import type { KeyPath } from '../../config/place.ts'

/** `value` is undefined to delete what is at `path`. With `isInsert`, a list gains an item there. */
export interface Change {
  path: KeyPath
  value?: unknown
  isInsert?: boolean
}

export function valueAt(data: unknown, path: KeyPath): unknown {
  return path.reduce(
    (at, key) => (Object.hasOwn(Object(at), key) ? Object(at)[key] : undefined),
    data,
  )
}

/** A copy with the change. Maps are made where the path leads through anything else. */
export function changed(data: unknown, { path: [key, ...rest], value, isInsert }: Change): unknown {
  if (key === undefined) return value
  const inner = changed(valueAt(data, [key]), { path: rest, value, isInsert })
  const isInserted = isInsert && rest.length === 0
  if (Array.isArray(data) || isInserted) {
    const list: unknown[] = Array.isArray(data) ? data : []
    return list.toSpliced(Number(key), isInserted ? 0 : 1, ...(inner === undefined ? [] : [inner]))
  }
  const map = { ...(isPlainMap(data) && data), [key]: inner }
  if (inner === undefined) delete map[key]
  return map
}

/** What turns `before` into `after`. Unless `entersLists`, a list that differs is one change. */
export function changesBetween(before: unknown, after: unknown, entersLists = false): Change[] {
  if (isDeepStrictEqual(before, after)) return []
  // Key by key, so that what else has been put there by now stays.
  if (!entersLists && isPlainMap(after) && Object.keys(after).length > 0) before ??= {}
  const areLists = Array.isArray(before) && Array.isArray(after) && before.length === after.length
  if (!(isPlainMap(before) && isPlainMap(after)) && !(entersLists && areLists))
    return [{ path: [], value: after }]
  return Object.keys({ ...Object(before), ...Object(after) }).flatMap((key) =>
    changesBetween(valueAt(before, [key]), valueAt(after, [key]), entersLists).map(
      ({ path, value }) => ({ path: [key, ...path], value }),
    ),
  )
}
