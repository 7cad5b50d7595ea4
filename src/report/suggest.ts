import editDistance from 'damerau-levenshtein'
import type { Problem } from './problem.ts'

/** The distance takes memory that grows with the square of the length. */
const LONGEST_WORD = 200

/** The candidate that `word` is most likely a typo of, if any is near enough. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  if (word.length > LONGEST_WORD) return
  const mostEdits = word.length < 2 ? 0 : word.length < 6 ? 1 : 2
  const typed = word.toLowerCase()
  const others = [...candidates].filter((candidate) => candidate !== word)
  for (let edits = 0; edits <= mostEdits; edits++) {
    const match = others.find((candidate) => isWithin(edits, typed, candidate.toLowerCase()))
    if (match !== undefined) return match
  }
}

/** The distance is slow to work out, so lengths and letters rule out most pairs first. */
function isWithin(edits: number, a: string, b: string): boolean {
  if (Math.abs(a.length - b.length) > edits) return false
  let missing = 0
  for (const letter of a) if (!b.includes(letter) && ++missing > edits) return false
  return editDistance(a, b).steps <= edits
}

export function didYouMean(word: string, candidates: Iterable<string>): string | undefined {
  const match = nearest(word, candidates)
  return match && `did you mean "${match}"?`
}

/**
 * Only near misses and the names in `mistaken` get a warning, since a caller may pass an object
 * that has other uses too.
 */
export function misspeltOptions(
  owner: string,
  given: readonly string[],
  known: readonly string[],
  mistaken: readonly string[] = [],
): Problem[] {
  return given.flatMap((name) => {
    if (known.includes(name)) return []
    const meant = known.find((option) => option === `${name}es`) ?? nearest(name, known)
    if (!meant && !mistaken.includes(name)) return []
    const hint = meant ? `did you mean "${meant}"?` : `it takes ${known.join(', ')}`
    const message = `${owner} has no option "${name}"`
    return [{ code: 'option-ignored', severity: 'warning', message, hint }]
  })
}
