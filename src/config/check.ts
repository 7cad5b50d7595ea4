// Checks the keys of each entry: what the loader would reject, or would ignore in silence.

import { groupBy } from '../report/collections.ts'
import { formatPosition } from '../report/line.ts'
import type { Problem } from '../report/problem.ts'
import { nearest } from '../report/suggest.ts'
import {
  type ConfigEntry,
  type Fault,
  INCLUDE_NAMES,
  isBundleItem,
  MISPLACED_BUNDLE,
  isExpression,
  isGroup,
  isMap,
  isPlainMap,
  MAP_AS_KEY,
  entryProblem,
  invalidEntry,
  isName,
  QUOTE_EXPRESSION,
  withMembers,
} from './entry.ts'
import { placeOf, positionOf, rankOf } from './place.ts'

type Shape = [isValid: (value: unknown) => boolean, expected: string]

/** 0 and 1 are accepted for false and true. */
const isBoolean = (value: unknown): boolean =>
  typeof value === 'boolean' || value === 0 || value === 1

const meansTrue = (value: unknown): boolean =>
  value === true || value === 1 || (typeof value === 'string' && /^(?:true|yes|on)$/i.test(value))

const isListOfText = (value: unknown): boolean =>
  Array.isArray(value) && value.every((item) => typeof item === 'string')

const SHAPES: Record<string, Shape> = {
  id: [(value) => typeof value === 'string' || typeof value === 'number', 'text'],
  name: [isName, 'a path or a package name'],
  group: [isBoolean, 'true or false'],
  optional: [isBoolean, 'true or false'],
  mayWait: [isBoolean, 'true or false'],
  disabled: [
    (value) => isBoolean(value) || meansTrue(value) || isExpression(value),
    'true, false or a !!js expression',
  ],
  inject: [(value) => isListOfText(value) || isPlainMap(value), 'a list of service names'],
  isolate: [isPlainMap, 'a map of service names'],
  intercept: [isPlainMap, 'a map of service names'],
}

export const ENTRY_KEYS: readonly string[] = [...Object.keys(SHAPES), 'config']
const INCLUDE_KEYS = ['path', 'patches', 'initial', 'enableLogs']
/** Too near to real words to be suggested for a typo: "if" is near "id", and "maxWait" is valid. */
const NEAR_OTHER_WORDS = ['id', 'mayWait']
/** Wrong keys that spelling alone would not lead to the right one. */
const MISTAKEN_FOR = new Map([
  ['options', 'config'],
  ['patch', 'patches'],
])

/** The problems of one file's entries, after its patches. */
export function checkEntries(entries: readonly ConfigEntry[]): Problem[] {
  const all = withMembers(entries)
  // Of two entries with one id, the one from the later patch is the duplicate.
  const byRank = all.toSorted((a, b) => rankOf(placeOf(a)) - rankOf(placeOf(b)))
  const byId = groupBy(byRank, ({ id }) => id)
  return all.flatMap((entry) =>
    entryFaults(entry, byId.get(entry.id)![0]!).map((fault) =>
      entryProblem(placeOf(entry)!, entry, fault),
    ),
  )
}

function entryFaults(entry: ConfigEntry, firstWithId: ConfigEntry): Fault[] {
  if (isBundleItem(entry)) return [MISPLACED_BUNDLE]
  const hint = `add "name: ${entry.group ? 'cordis:group' : './plugin.js'}"`
  const keys = keyFaults(entry, ENTRY_KEYS)
  return [
    ...(isName(entry.name) ? keys : keyFaultsOr(invalidEntry('has no name', hint), keys)),
    ...idFaults(entry, firstWithId),
    ...configFaults(entry),
  ]
}

/** A misspelt key may be why another is missing, so it is reported in place of that fault. */
function keyFaultsOr(missing: Fault, faultsOfKeys: Fault[]): Fault[] {
  return faultsOfKeys.length > 0 ? faultsOfKeys.map(asError) : [missing]
}

export function asError(fault: Fault): Fault {
  return { ...fault, severity: 'error' }
}

/** Misspelt keys and values of the wrong kind, in an entry or a patch. */
export function keyFaults(map: Record<string, unknown>, known: readonly string[]): Fault[] {
  return Object.entries(map).flatMap(([key, value]) =>
    known.includes(key) ? valueFaults(key, value) : unknownKeyFaults(key, map, known),
  )
}

function valueFaults(key: string, value: unknown): Fault[] {
  if (!SHAPES[key] || value === null || value === undefined) return []
  const [isValid, expected] = SHAPES[key]
  if (isValid(value)) return []
  const takesBoolean = isValid(true)
  if (takesBoolean && typeof value === 'string')
    return [invalidEntry(`has text for "${key}", and any text counts as true`, `write ${expected}`)]
  const isUnquotedExpression = key === 'disabled' && MAP_AS_KEY in Object(value)
  const hint = isUnquotedExpression ? QUOTE_EXPRESSION : `write ${expected}`
  return [invalidEntry(`has the wrong kind of value for "${key}"`, hint)]
}

/** An unknown key is allowed. A likely typo warns, or is an error if it was to disable the entry. */
function unknownKeyFaults(
  key: string,
  map: Record<string, unknown>,
  known: readonly string[],
): Fault[] {
  const code = 'entry-key-misspelt'
  // What follows the colon is not quoted, since it may be a secret.
  const unspaced = known.find((name) => key.startsWith(`${name}:`))
  if (unspaced) {
    const text = `has no space after "${unspaced}:", so the loader would ignore that key`
    return [{ code, text, hint: 'add the space' }]
  }
  const text = `has the key "${key}", which the loader would ignore`
  if (/^enabled?$/.test(key) && !meansTrue(map[key]) && !('disabled' in map))
    return [{ code, text, hint: 'write "disabled: true" to switch an entry off' }]
  // Tools mark their own keys with $ or _.
  if (!/^[a-z]/i.test(key)) return []
  const candidates = known.filter(
    (name) => !NEAR_OTHER_WORDS.includes(name) || name.toLowerCase() === key.toLowerCase(),
  )
  const meant = MISTAKEN_FOR.get(key) ?? nearest(key, candidates)
  if (!meant || !known.includes(meant) || meant in map) return []
  const switchesOff = meant === 'disabled' && (meansTrue(map[key]) || isExpression(map[key]))
  const severity = switchesOff ? 'error' : 'warning'
  return [{ code, text, hint: `did you mean "${meant}"?`, severity }]
}

function idFaults(entry: ConfigEntry, firstWithId: ConfigEntry): Fault[] {
  const { id } = entry
  if (typeof id !== 'string' || id === '') return []
  if (id.includes(':')) {
    const text = `has the id "${id}", but ":" separates nested ids`
    return [{ code: 'entry-id-invalid', text, hint: `write "${id.replaceAll(':', '-')}"` }]
  }
  if (entry === firstWithId) return []
  const first = positionOf(placeOf(firstWithId)!)
  const isSameFile = first.line && first.file === positionOf(placeOf(entry)!).file
  const where = isSameFile ? `on line ${first.line}` : `at ${formatPosition(first)}`
  const text = `has the id "${id}", which ${firstWithId.name} ${where} already has`
  return [{ code: 'entry-id-duplicate', text, hint: 'give each entry its own id', id }]
}

/** Only for groups and includes. A plugin's config is checked by its own schema. */
function configFaults(entry: ConfigEntry): Fault[] {
  const { name, config } = entry
  if (isGroup(entry) && !Array.isArray(config))
    return [
      invalidEntry('is a group whose config is not a list', 'list its entries under "config:"'),
    ]
  if (!INCLUDE_NAMES.includes(name) || isExpression(config)) return []
  const include = isMap(config) ? config : {}
  const faults = keyFaults(include, INCLUDE_KEYS)
  if (typeof include.path === 'string' || isExpression(include.path)) return faults
  return keyFaultsOr(invalidEntry('names no file', 'add "config: { path: ./more.yml }"'), faults)
}
