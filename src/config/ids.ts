// How an id finds its entry. Patches and commands all follow this rule.

import { didYouMean } from '../report/suggest.ts'

/** The ids of the includes that lead to an entry, then its own. A missing id is ''. */
export type IdPath = readonly string[]

/** Such as `west:api`. */
export function fullId(path: IdPath): string {
  return path.filter(Boolean).join(':')
}

/** An id may leave out the outer includes, so `api` matches `west:api`. */
export function matchesId(path: IdPath, id: string): boolean {
  return path.at(-1) !== '' && `:${fullId(path)}`.endsWith(`:${id}`)
}

export function isExactId(path: IdPath, id: string): boolean {
  return path.join(':') === id
}

/** The entries that have exactly this id or, if there are none, all that it matches. */
export function findById<Entry>(
  entries: readonly Entry[],
  id: string,
  idPathOf: (entry: Entry) => IdPath,
): Entry[] {
  const matching = entries.filter((entry) => matchesId(idPathOf(entry), id))
  const exact = matching.filter((entry) => isExactId(idPathOf(entry), id))
  return exact.length > 0 ? exact : matching
}

/** Suggests a short id or a full one. */
export function didYouMeanId(id: string, fullIds: readonly string[]): string | undefined {
  const shortIds = fullIds.map((full) => full.split(':').at(-1)!)
  return didYouMean(id, [...shortIds, ...fullIds])
}
