import { type Environment, recordOf } from './layers.ts'

/** The sorted names that were added, changed or removed. A first start, with no `before`, has none. */
export function envDelta(before: Environment | undefined, after: Environment): string[] {
  if (before === undefined) return []
  const [old, now] = [recordOf(Object.entries(before)), recordOf(Object.entries(after))]
  return Object.keys({ ...old, ...now }).filter((name) => old[name] !== now[name]).sort()
}
