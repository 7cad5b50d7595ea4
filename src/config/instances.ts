// A patch in code may hold an instance, such as a fake client. The loader would copy it into a
// plain object, but it does not copy functions. So the instance is wrapped in one until it is used.

import { isExpression, isPlainMap } from './entry.ts'

const BOX = Symbol('instance')

export function boxInstances(value: unknown, seen: readonly unknown[] = []): unknown {
  // A value that contains itself stays as it is, for `findOversized` to report.
  if (typeof value !== 'object' || value === null || isExpression(value) || seen.includes(value))
    return value
  if (!Array.isArray(value) && !isPlainMap(value))
    return Object.assign(() => value, { [BOX]: true })
  const box = (inner: unknown): unknown => boxInstances(inner, [...seen, value])
  if (Array.isArray(value)) return value.map(box)
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, box(inner)]))
}

/** Changes the loader's copy of a config in place. */
export function unboxInstances(value: unknown, seen = new Set<unknown>()): unknown {
  if (typeof value === 'function' && BOX in value) return (value as unknown as () => unknown)()
  if ((!Array.isArray(value) && !isPlainMap(value)) || seen.has(value)) return value
  seen.add(value)
  for (const [key, inner] of Object.entries(value)) {
    const unboxed = unboxInstances(inner, seen)
    if (!Object.is(unboxed, inner)) Reflect.set(value, key, unboxed)
  }
  return value
}
