import type { Position } from '../report/problem.ts'

type KeyPath = readonly (string | number)[]

/** Where a value stands in a config. Its line and column are worked out only when someone asks. */
export interface Place {
  locate: (path: KeyPath) => Position
  path: KeyPath
  /** For an entry, the patch that last set each of its keys. */
  patched?: Record<string, Place>
}

export function inside({ locate, path }: Place, ...keys: KeyPath): Place {
  return { locate, path: [...path, ...keys] }
}

export function positionOf({ locate, path }: Place): Position {
  return locate(path)
}
