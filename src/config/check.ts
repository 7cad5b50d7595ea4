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
  problemAt,
  QUOTE_EXPRESSION,
  withMembers,
} from './entry.ts'
import { placeOf, positionOf, rankOf } from './place.ts'

type Shape = [fits: (value: unknown) => boolean, expected: string]

const isSwitch = (value: unknown): boolean =>
  typeof value === 'boolean' || value === 0 || value === 1

const SHAPES: Record<string, Shape> = {
  id: [(value) => typeof value === 'string' || typeof value === 'number', 'text'],
  name: [(value) => typeof value === 'string' && value.trim() !== '', 'a path or a package name'],
  group: [isSwitch, 'true or false'],
  optional: [isSwitch, 'true or false'],
  mayWait: [isSwitch, 'true or false'],
  disabled: [(value) => isSwitch(value) || isExpression(value), 'true, false or a !!js expression'],
  inject: [
    (value) =>
      Array.isArray(value) ? value.every((name) => typeof name === 'string') : isPlainMap(value),
    'a list of service names',
  ],
  isolate: [isPlainMap, 'a map of service names'],
  intercept: [isPlainMap, 'a map of service names'],
}

export const ENTRY_KEYS: readonly string[] = [...Object.keys(SHAPES), 'config']
const INCLUDE_KEYS = ['path', 'patches', 'initial', 'enableLogs']
/** Every short word is close to "id", and a tool's "maxWait" is no typo. */
const NEAR_OTHER_WORDS = ['id', 'mayWait']
/** Mistakes that are no typos, or that would be taken for a typo of the wrong key. */
const MISTAKEN_FOR = new Map([
  ['options', 'config'],
  ['patch', 'patches'],
])

/** Everything that is wrong with the entries of one file. */
export function checkEntries(entries: readonly ConfigEntry[]): Problem[] {
  const all = withMembers(entries)
  // An id belongs to the entry of the lowest layer, so that the clash is placed where it was made.
  const owners = new Map<unknown, ConfigEntry>()
  for (const entry of all) {
    const owner = owners.get(entry.id)
    if (!owner || rankOf(placeOf(entry)) < rankOf(placeOf(owner))) owners.set(entry.id, entry)
  }
  return all.flatMap((entry) => {
    if (isBundleItem(entry))
      return [problemAt(placeOf(entry)!, undefined, 'this entry', MISPLACED_BUNDLE)]
    const faults = [
      ...keyFaults(entry, ENTRY_KEYS),
      ...idFaults(entry, owners.get(entry.id)!),
      ...configFaults(entry),
    ]
    const name = typeof entry.name === 'string' && entry.name.trim() ? entry.name : undefined
    if (faults.length === 0 && !name)
      faults.push({
        code: 'entry-invalid',
        text: 'has no name',
        hint: `add "name: ${entry.group ? 'cordis:group' : './plugin.js'}"`,
      })
    return faults.map((fault) => problemAt(placeOf(entry)!, name, name ?? 'this entry', fault))
  })
}

/** Misspelt keys and values of the wrong kind, in an entry or a patch. */
export function keyFaults(map: Record<string, unknown>, known: readonly string[]): Fault[] {
  return Object.entries(map).flatMap(([key, value]) =>
    known.includes(key) ? shapeFault(key, value) : strayKeyFault(key, map, known),
  )
}

function shapeFault(key: string, value: unknown): Fault[] {
  const shape = SHAPES[key]
  if (!shape || value === null || value === undefined || shape[0](value)) return []
  const isMisread = typeof value === 'string' && shape[0](true)
  const text = isMisread
    ? `has text for "${key}", and any text counts as true`
    : `has the wrong kind of value for "${key}"`
  const isSplit = key === 'disabled' && MAP_AS_KEY in Object(value)
  return [{ code: 'entry-invalid', text, hint: isSplit ? QUOTE_EXPRESSION : `write ${shape[1]}` }]
}

function strayKeyFault(
  key: string,
  map: Record<string, unknown>,
  known: readonly string[],
): Fault[] {
  // What follows the colon is not quoted, since it may be a secret.
  const unspaced = known.find((name) => key.startsWith(`${name}:`))
  if (unspaced) {
    const text = `has no space after "${unspaced}:", so the loader would ignore that key`
    return [{ code: 'entry-key-misspelt', text, hint: 'add the space' }]
  }
  const fault = (hint: string): Fault[] => [
    {
      code: 'entry-key-misspelt',
      text: `has the key "${key}", which the loader would ignore`,
      hint,
    },
  ]
  if (/^enabled?$/.test(key) && map[key] !== true && !('disabled' in map))
    return fault('write "disabled: true" to switch an entry off')
  // Tools mark their own keys with $ or _.
  const candidates = /^[a-z]/i.test(key)
    ? known.filter(
        (name) => !NEAR_OTHER_WORDS.includes(name) || name.toLowerCase() === key.toLowerCase(),
      )
    : []
  const meant = MISTAKEN_FOR.get(key) ?? nearest(key, candidates)
  return meant && known.includes(meant) && !(meant in map) ? fault(`did you mean "${meant}"?`) : []
}

function idFaults(entry: ConfigEntry, owner: ConfigEntry): Fault[] {
  const { id } = entry
  if (typeof id !== 'string' || id === '') return []
  if (id.includes(':')) {
    return [
      {
        code: 'entry-id-invalid',
        text: `has the id "${id}", but ":" separates nested ids`,
        hint: `write "${id.replaceAll(':', '-')}"`,
      },
    ]
  }
  if (owner === entry) return []
  const first = positionOf(placeOf(owner)!)
  const isSameFile = first.line && first.file === positionOf(placeOf(entry)!).file
  const where = isSameFile ? `on line ${first.line}` : `at ${formatPosition(first)}`
  const text = `has the id "${id}", which ${owner.name} ${where} already has`
  return [{ code: 'entry-id-duplicate', text, hint: 'give each entry its own id', id }]
}

function configFaults(entry: ConfigEntry): Fault[] {
  const { name, config } = entry
  if (isGroup(entry) && !Array.isArray(config)) {
    return [
      {
        code: 'entry-invalid',
        text: 'is a group whose config is not a list',
        hint: 'list its entries under "config:"',
      },
    ]
  }
  if (!INCLUDE_NAMES.includes(name) || isExpression(config)) return []
  const faults = isMap(config) ? keyFaults(config, INCLUDE_KEYS) : []
  const hasPath = isMap(config) && (typeof config.path === 'string' || isExpression(config.path))
  return hasPath || faults.length > 0
    ? faults
    : [{ code: 'entry-invalid', text: 'names no file', hint: 'add "config: { path: ./more.yml }"' }]
}
