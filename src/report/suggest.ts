import editDistance from 'damerau-levenshtein'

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
