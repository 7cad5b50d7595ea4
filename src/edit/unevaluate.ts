// A plugin edits the config that it was given, in which expressions have been run and defaults
// filled in. This turns the result back into what the file would say.

import { isDeepStrictEqual } from 'node:util'
import type { Entry } from '@cordisjs/plugin-loader'
import { isExpression, isPlainMap, mapExpressions } from '../config/entry.ts'
import { attempt } from '../report/cause.ts'
import type { Tracker } from '../tree/tracker.ts'
import { valueAt } from './write/data.ts'
import { Conflict, NotSaved } from './write/files.ts'

/** One value of the loaded config: as it is written, with its expressions run, and after its schema. */
type Versions = unknown[]

/** Text that may equal the result of an expression by chance: short, a word or an address. */
const COMMON_TEXT = /^(?:.{0,7}|[a-z]{1,15}|[\d.]+)$/

export function unevaluate(
  config: unknown,
  written: unknown,
  entry: Entry,
  tracker: Tracker,
): unknown {
  const values = tracker.expressionValues.get(entry)
  const evaluated = mapExpressions(written, (one) =>
    values?.has(one.__jsExpr) ? values.get(one.__jsExpr) : one,
  )
  const schema = tracker.imports.get(entry)?.plugin?.Config?.['~standard']
  const validated: unknown = attempt(
    () => Object(schema?.validate(structuredClone(evaluated))).value,
  )
  const loaded = [written, evaluated, validated]
  const newValues = new Set<unknown>()
  const result = restore(config, loaded, newValues)

  // An item of a list that has both moved and changed is written anew, with what its `!!js` gave.
  // So is a copy of an item, although the expression is kept.
  const kept = expressionsIn([result]).map(([one]) => one)
  for (const [expression, ...results] of expressionsIn(loaded)) {
    const index = kept.findIndex((one) => isDeepStrictEqual(one, expression))
    if (index >= 0) kept.splice(index, 1)
    const counts = (value: unknown): boolean =>
      index < 0 || (typeof value === 'string' && !COMMON_TEXT.test(value))
    if (results.flatMap(scalarsIn).some((value) => newValues.has(value) && counts(value)))
      throw new Conflict('the result of a !!js expression would be written')
  }
  return result
}

function restore(value: unknown, loaded: Versions, newValues: Set<unknown>): unknown {
  const [written, evaluated] = loaded
  if (value === undefined) return undefined
  if (isVersionOf(loaded, value)) return written
  if (isExpression(value)) return value
  if (value === null || ['string', 'number', 'boolean'].includes(typeof value)) {
    newValues.add(value)
    return value
  }
  if (!Array.isArray(value) && !isPlainMap(value))
    throw new NotSaved('it holds a value that is not plain data')
  if (isExpression(written) && typeof evaluated === 'object')
    throw new Conflict('the changed value comes from a !!js expression')
  if (!Array.isArray(value)) {
    const pairs = Object.keys(value).map((key) => [
      key,
      restore(value[key], at(loaded, key), newValues),
    ])
    return Object.fromEntries(pairs.filter(([, inner]) => inner !== undefined))
  }
  // An item may have moved, and one that only the schema gave must be written now.
  const old = Array.isArray(written) ? written.map((_, index) => at(loaded, index)) : []
  return value.map((item: unknown, index) => {
    const same = [old[index] ?? []].concat(old).find((versions) => isVersionOf(versions, item))
    return restore(item, same ?? old[index] ?? [], newValues) ?? null
  })
}

function isVersionOf(versions: Versions, value: unknown): boolean {
  return versions.some((version) => isDeepStrictEqual(value, version))
}

function at(versions: Versions, key: string | number): Versions {
  return versions.map((version) => valueAt(version, [key]))
}

function expressionsIn(versions: Versions): Versions[] {
  const [written] = versions
  if (isExpression(written)) return [versions]
  const keys = Array.isArray(written) || isPlainMap(written) ? Object.keys(written) : []
  return keys.flatMap((key) => expressionsIn(at(versions, key)))
}

function scalarsIn(value: unknown): unknown[] {
  return Array.isArray(value) || isPlainMap(value)
    ? Object.values(value).flatMap(scalarsIn)
    : [value]
}
