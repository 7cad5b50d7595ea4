// One patch, and what can be wrong with its form.

import type { Problem } from '../../report/problem.ts'
import { didYouMean } from '../../report/suggest.ts'
import { ENTRY_KEYS, keyFaults } from '../check.ts'
import { MOST_OF_A_KIND } from '../condense.ts'
import {
  type Expression,
  type Fault,
  isBundleItem,
  isMap,
  isPlainMap,
  MISPLACED_BUNDLE,
  problemAt,
} from '../entry.ts'
import { emptyKeys } from '../lint.ts'
import type { Place } from '../place.ts'

/** The keys of an entry, apart from its id. In a patch, each replaces that key. */
interface EntryKeys {
  /** In a patch, this is what the entry is expected to be. `use` changes it. */
  name?: string
  config?: unknown
  group?: boolean | null
  disabled?: boolean | Expression | null
  optional?: boolean | null
  mayWait?: boolean | null
  inject?: readonly string[] | Record<string, unknown> | null
  isolate?: Record<string, unknown> | null
  intercept?: Record<string, unknown> | null
  label?: string | null
  /** Tools mark their own keys with $ or _. */
  [key: `${'$' | '_'}${string}`]: unknown
}

/** A change to a tree. It has the format of plugin-include's patches, with `merge` and `use`. */
export interface Patch extends EntryKeys {
  /** The entry to change, or the group to insert into. Where two have it, `west:api`. */
  id?: string | number
  /** A package whose patches and variables apply here. The patch then has no other key. */
  bundle?: string
  /** Entries to add. */
  insert?: readonly (EntryKeys & { id?: string | number; name: string })[]
  /** Merged into `config`: maps merge, lists replace, and a written `null` deletes. */
  merge?: Record<string, unknown>
  /** Another plugin in this entry's place: a specifier, or the plugin itself. */
  use?: string | object
}

export interface PlacedPatch {
  patch: Patch
  place: Place
  /** Where its paths start, if not in the folder of the file that it changes. */
  folder?: string
}

export const PATCH_KEYS: readonly string[] = [...ENTRY_KEYS, 'insert', 'merge', 'use']

const INSERT_IT = 'to add an entry, list it under "insert:"'

/** Gives the patch, unless its form is wrong. */
export function checkPatch(
  item: unknown,
  place: Place,
  problems: Problem[],
): PlacedPatch | undefined {
  const faults = isMap(item) ? formFaults(item) : [invalid('is not a map')]
  for (const fault of faults) problems.push(patchProblem(place, fault))
  if (faults.length > 0) return
  const patch = item as Patch
  const empty = emptyKeys(patch, place)
  for (const [at, fault] of empty) problems.push(patchProblem(at, fault))
  return empty.length > 0 ? undefined : { patch: { ...patch, id: patch.id ?? undefined }, place }
}

/** Looking for a near miss takes a pass over all ids, so only the patches that get a line have one. */
export function unmatchedPatches(patches: readonly PlacedPatch[], ids: () => string[]): Problem[] {
  return patches.map(({ patch, place }, index) => {
    const remedy = patch.name
      ? INSERT_IT
      : `give that id to an entry of the config${place.spell ? ', or remove the patch' : ''}`
    const nearMiss =
      index < MOST_OF_A_KIND && !patch.name ? didYouMean(String(patch.id), ids()) : undefined
    const text = `is for the id "${patch.id}", which no entry has`
    return patchProblem(place, {
      code: 'patch-unmatched',
      text,
      hint: nearMiss ?? remedy,
      id: String(patch.id),
    })
  })
}

export function patchProblem(place: Place, fault: Fault): Problem {
  return problemAt(place, undefined, place.spell ? 'this patch' : 'a patch in this program', fault)
}

function formFaults(patch: Record<string, unknown>): Fault[] {
  if (isBundleItem(patch)) return [MISPLACED_BUNDLE]
  const faults = keyFaults(patch, PATCH_KEYS)
  if (faults.length > 0) return faults
  const { id, insert, merge, use } = patch
  if (insert && !Array.isArray(insert)) return [invalid('has an "insert" that is not a list')]
  if (merge && !isPlainMap(merge)) return [invalid('has a "merge" that is not a map')]
  if ('use' in patch && !canUse(use)) return [invalid('has a "use" that names no plugin')]
  if (insert && (merge || use)) return [invalid('both inserts and changes', 'write two patches')]
  const hasId = id !== undefined && id !== null
  if (hasId || insert) return []
  if (patch.name) return [invalid('has no id, and looks like an entry', INSERT_IT)]
  return [invalid('has no id', 'add the id of the entry to change')]
}

function canUse(use: unknown): boolean {
  if (typeof use === 'string') return use.trim() !== ''
  const { apply, default: inner } = Object(use)
  return typeof apply === 'function' || inner !== undefined
}

export function invalid(text: string, hint?: string): Fault {
  return { code: 'patch-invalid', text, hint }
}
