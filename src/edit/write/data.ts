// Reads, changes and compares plain data by paths of keys.

import { isDeepStrictEqual } from 'node:util'
import { isPlainMap } from '../../config/entry.ts'
import type { KeyPath } from '../../config/place.ts'

/** `value` is undefined to delete what is at `path`. */
export interface Change {
  path: KeyPath
  value?: unknown
}

export function valueAt(data: unknown, path: KeyPath): unknown {
  return path.reduce(
    (at, key) => (Object.hasOwn(Object(at), key) ? Object(at)[key] : undefined),
    data,
  )
}

/** A copy with the change. Where the path leads through a missing or plain value, a map is made. */
export function changed(data: unknown, { path: [key, ...rest], value }: Change): unknown {
  if (key === undefined) return value
  const inner = changed(valueAt(data, [key]), { path: rest, value })
  if (Array.isArray(data))
    return data.toSpliced(Number(key), 1, ...(inner === undefined ? [] : [inner]))
  const map = { ...(isPlainMap(data) && data), [key]: inner }
  if (inner === undefined) delete map[key]
  return map
}

/** The changes that turn `before` into `after`. A list that differs is one change. */
export function changesBetween(before: unknown, after: unknown, path: KeyPath = []): Change[] {
  if (isDeepStrictEqual(before, after)) return []
  // A new map is added key by key, to keep any key that the file has gained meanwhile.
  if (isPlainMap(after) && Object.keys(after).length > 0) before ??= {}
  if (!isPlainMap(before) || !isPlainMap(after)) return [{ path, value: after }]
  return Object.keys({ ...before, ...after }).flatMap((key) =>
    changesBetween(valueAt(before, [key]), valueAt(after, [key]), [...path, key]),
  )
}
