import editDistance from 'damerau-levenshtein'

/** The distance takes memory that grows with the square of the length. */
const LONGEST_WORD = 200

/** The candidate that `word` is most likely a typo of, if any is near enough. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  if (word.length > LONGEST_WORD) return
  let best: string | undefined
  let limit = word.length < 2 ? 0 : word.length < 6 ? 1 : 2
  for (const candidate of candidates) {
    if (candidate === word || Math.abs(candidate.length - word.length) > limit) continue
    const { steps } = editDistance(word.toLowerCase(), candidate.toLowerCase())
    if (steps > limit) continue
    best = candidate
    limit = steps - 1
  }
  return best
}

export function didYouMean(word: string, candidates: Iterable<string>): string | undefined {
  const match = nearest(word, candidates)
  return match && `did you mean "${match}"?`
}
