// A plugin edits the config that it was given, in which expressions have been run and defaults
// filled in. This turns the result back into what the file would say.

import { isDeepStrictEqual } from 'node:util'
import type { Entry } from '@cordisjs/plugin-loader'
import {
  type ConfigEntry,
  isExpression,
  isGroup,
  isPlainMap,
  mapExpressions,
} from '../config/entry.ts'
import { attempt } from '../report/cause.ts'
import type { Tracker } from '../tree/tracker.ts'
import { valueAt } from './write/data.ts'

/** One value: as it is written, with its expressions run, and after its schema. */
interface Forms {
  written: unknown
  given: unknown[]
}

/** The config of `after` as a file would have it. Throws, with the reason, if no file can. */
export function asWritten(
  after: ConfigEntry,
  before: ConfigEntry | undefined,
  entry: Entry,
  tracker: Tracker,
): unknown {
  if (isGroup(after)) {
    if (before && after.config !== before.config)
      throw new Error('its entries were replaced all at once')
    return after.config
  }
  const values = tracker.expressionValues.get(entry)
  const evaluated = mapExpressions(before?.config, (one) =>
    values?.has(one.__jsExpr) ? values.get(one.__jsExpr) : one,
  )
  const schema = tracker.imports.get(entry)?.plugin?.Config?.['~standard']
  const validated: unknown =
    before && attempt(() => Object(schema?.validate(structuredClone(evaluated))).value)
  return restore(after.config, { written: before?.config, given: [evaluated, validated] })
}

function restore(value: unknown, { written, given }: Forms): unknown {
  if (value === undefined) return undefined
  if ([written, ...given].some((form) => isDeepStrictEqual(value, form))) return written
  if (isExpression(value)) return value
  if (value === null || ['string', 'number', 'boolean'].includes(typeof value)) return value
  if (!Array.isArray(value) && !isPlainMap(value))
    throw new Error('it holds a value that is not plain data')
  if (isExpression(written) && typeof given[0] === 'object')
    throw new Error('a !!js expression gives the part that was changed')

  const formsAt = (key: string | number): Forms => ({
    written: valueAt(written, [key]),
    given: given.map((form) => valueAt(form, [key])),
  })
  if (!Array.isArray(value)) {
    const pairs = Object.entries(value).map(([key, inner]) => [key, restore(inner, formsAt(key))])
    return Object.fromEntries(pairs.filter(([, inner]) => inner !== undefined))
  }
  // An item may have moved, and one that only the schema gave must be written now.
  const old = Array.isArray(written) ? written.map((_, index) => formsAt(index)) : []
  return value.map((item: unknown, index) => {
    const isSame = (forms?: Forms): boolean =>
      forms?.given.some((form) => isDeepStrictEqual(item, form)) === true
    const forms = isSame(old[index]) ? old[index] : (old.find(isSame) ?? old[index])
    return restore(item, forms ?? { written: undefined, given: [] }) ?? null
  })
}
