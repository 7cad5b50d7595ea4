// The format of a patch, and the problems that a patch can have.

import { displayPath, listSome } from '../../report/line.ts'
import { MAX_PER_KIND, type Problem } from '../../report/problem.ts'
import { asError, ENTRY_KEYS, keyFaults } from '../check.ts'
import {
  type EntryKeys,
  type Fault,
  isBundleItem,
  isMap,
  isPlainMap,
  MISPLACED_BUNDLE,
  problemAt,
} from '../entry.ts'
import { didYouMeanId, fullId, type IdPath } from '../ids.ts'
import { emptyKeys } from '../lint.ts'
import { isInFile, type Place } from '../place.ts'

/** A change to a tree. It has the format of plugin-include's patches, with `merge` and `use`. */
export interface Patch extends EntryKeys {
  /** The entry to change, or the group to insert into. Where two have it, `west:api`. */
  id?: string | number
  /** What the entry is expected to be. `use` changes it. */
  name?: string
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
  /** Where its paths start. An include's own patches have none, and use the included file's. */
  folder?: string
  /** The last part of its id: `api` for `west:api`. */
  shortId?: string
  /** Its id matches several entries, and one of them exactly. */
  needsExactId?: boolean
}

const PATCH_KEYS = [...ENTRY_KEYS, 'insert', 'merge', 'use']
const INSERT_HINT = 'to add an entry, list it under "insert:"'

/** Returns the patch if it is valid, and otherwise adds to `problems`. */
export function checkPatch(
  item: unknown,
  place: Place,
  problems: Problem[],
): PlacedPatch | undefined {
  const faults = patchFaults(item, place)
  for (const fault of faults) problems.push(patchProblem(place, fault))
  if (faults.length > 0) return
  const patch = item as Patch
  const id = patch.id ?? undefined
  return { patch: { ...patch, id }, place, shortId: id?.toString().split(':').at(-1) }
}

function patchFaults(patch: unknown, place: Place): Fault[] {
  if (!isMap(patch)) return [invalidPatch('is not a map')]
  if (isBundleItem(patch)) return [MISPLACED_BUNDLE]
  // Unlike an entry, a patch takes no unknown key.
  const faults = keyFaults(patch, PATCH_KEYS).map(asError)
  if (faults.length > 0) return faults
  const { id, name, insert, merge, use } = patch as Patch
  if (insert && !Array.isArray(insert)) return [invalidPatch('has an "insert" that is not a list')]
  if (merge && !isPlainMap(merge)) return [invalidPatch('has a "merge" that is not a map')]
  if ('use' in patch && !namesPlugin(use)) return [invalidPatch('has a "use" that names no plugin')]
  if (insert && (merge || use))
    return [invalidPatch('both inserts and changes', 'write two patches')]
  if (insert || (id !== undefined && id !== null)) return emptyKeys(patch, place)
  if (name) return [invalidPatch('has no id, and looks like an entry', INSERT_HINT)]
  return [invalidPatch('has no id', 'add the id of the entry to change')]
}

function namesPlugin(use: unknown): boolean {
  if (typeof use === 'string') return use.trim() !== ''
  const { apply, default: defaultExport } = Object(use)
  return typeof apply === 'function' || defaultExport !== undefined
}

/** `file` is given for an include's own patches, which reach only its file. */
export function unmatchedPatches(
  patches: readonly PlacedPatch[],
  ids: () => string[],
  file?: string,
): Problem[] {
  return patches.map(({ patch, place }, index) => {
    const id = String(patch.id)
    // A suggestion takes a pass over all ids, so only the patches that will be shown get one.
    const suggestion = index < MAX_PER_KIND ? didYouMeanId(id, ids()) : undefined
    const orRemove = isInFile(place) ? ', or remove the patch' : ''
    const hint = suggestion ?? `give that id to an entry of the config${orRemove}`
    return patchProblem(place, {
      code: 'patch-unmatched',
      text: `is for the id "${id}", which no entry${file ? ` in ${displayPath(file)}` : ''} has`,
      hint: patch.name ? INSERT_HINT : hint,
      id,
    })
  })
}

export function ambiguousPatch({ patch, place }: PlacedPatch, paths: readonly IdPath[]): Problem {
  const ids = new Set(paths.map((path) => `"${fullId(path)}"`))
  const canChoose = ids.size === paths.length && !ids.has(`"${patch.id}"`)
  return patchProblem(place, {
    code: 'patch-ambiguous',
    text: `is for the id "${patch.id}", which ${paths.length} entries have`,
    hint: canChoose
      ? `write one of ${listSome([...ids])}`
      : 'give each of their includes an id, and write it before a ":"',
  })
}

export function patchProblem(place: Place, fault: Fault): Problem {
  return problemAt(place, isInFile(place) ? 'this patch' : "a patch in the app's code", fault)
}

export function invalidPatch(text: string, hint?: string): Fault {
  return { code: 'patch-invalid', text, hint }
}
