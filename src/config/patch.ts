import type { Problem } from '../problems/problem.ts'
import { didYouMean } from '../problems/suggest.ts'
import { ENTRY_KEYS, keyFaults } from './check.ts'
import {
  type ConfigEntry,
  copyEntries,
  copyMembers,
  type Fault,
  isGroup,
  isMap,
  membersOf,
  problemAt,
  withMembers,
} from './entry.ts'
import { inside, type Place, placeOf } from './place.ts'

const PATCH_KEYS = [...ENTRY_KEYS, 'insert']

/**
 * Patches `entries` in place as plugin-include does, except that a patch which it would skip is a
 * problem.
 */
export function applyPatches(
  entries: ConfigEntry[],
  patches: unknown,
  list: Place,
  problems: Problem[],
): void {
  if (!Array.isArray(patches))
    return void problems.push(
      problemAt(list, undefined, '"patches"', { code: 'patch-invalid', text: 'is not a list' }),
    )
  const byId = new Map<string, ConfigEntry>()
  const remember = (added: readonly ConfigEntry[]): void => {
    for (const entry of withMembers(added)) if (entry.id) byId.set(entry.id, entry)
  }
  remember(entries)

  patches.forEach((patch: unknown, index) => {
    const place = inside(list, index)
    const faults: Fault[] = isMap(patch)
      ? patchFaults(patch, byId)
      : [{ code: 'patch-invalid', text: 'is not a map' }]
    if (faults.length > 0)
      return void problems.push(
        ...faults.map((fault) => problemAt(place, undefined, 'this patch', fault)),
      )
    const { id, name: _name, insert, ...overrides } = patch as Record<string, unknown>
    const target = byId.get(String(id))
    if (Array.isArray(insert)) {
      const added = copyEntries(insert, inside(place, 'insert'), problems)
      const siblings = target ? membersOf(target) : entries
      for (const entry of added) siblings.push(entry)
      return remember(added)
    }
    Object.assign(target!, overrides)
    const patched = (placeOf(target!)!.patched ??= {})
    for (const key in overrides) patched[key] = place
    if (isGroup(target!) && 'config' in overrides)
      target!.config = copyMembers(overrides.config, inside(place, 'config'), problems)
  })
}

function patchFaults(
  patch: Record<string, unknown>,
  byId: ReadonlyMap<string, ConfigEntry>,
): Fault[] {
  const faults = keyFaults(patch, PATCH_KEYS)
  if (faults.length > 0) return faults
  const { id, name, insert } = patch as {
    id?: string | number | null
    name?: string | null
    insert?: unknown
  }
  if (insert && !Array.isArray(insert))
    return [{ code: 'patch-invalid', text: 'has an "insert" that is not a list' }]
  if (id === undefined || id === null)
    return insert
      ? []
      : [{ code: 'patch-invalid', text: 'has no id', hint: 'add the id of the entry to change' }]
  const target = byId.get(String(id))
  if (!target) {
    const hint =
      didYouMean(String(id), byId.keys()) ??
      'give that id to an entry of the included file, or remove the patch'
    return [{ code: 'patch-unmatched', text: `is for the id "${id}", which no entry has`, hint }]
  }
  if (insert)
    return isGroup(target)
      ? []
      : [{ code: 'patch-unmatched', text: `inserts into "${id}", which is not a group` }]
  if (!name || name === target.name) return []
  return [
    {
      code: 'patch-unmatched',
      text: `expects "${id}" to be ${name}, but it is ${target.name}`,
      hint: 'a patch cannot rename an entry',
    },
  ]
}
