import editDistance from 'damerau-levenshtein'

/** The distance takes memory that grows with the square of the length. */
const MAX_WORD_LENGTH = 200

/** The candidate that `word` is most likely a typo of, if any is near enough. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  if (word.length > MAX_WORD_LENGTH) return
  let maxEdits = word.length < 6 ? 1 : 2
  if (word.length < 2) maxEdits = 0
  const typed = word.toLowerCase()
  const others = [...candidates].filter((candidate) => candidate !== word)
  for (let edits = 0; edits <= maxEdits; edits++) {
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
