/** The candidate that `word` is most likely a slip for, if any is near enough. */
export function nearest(word: string, candidates: Iterable<string>): string | undefined {
  let best: string | undefined
  let limit = word.length < 2 ? 0 : word.length < 6 ? 1 : 2
  for (const candidate of candidates) {
    if (candidate === word || Math.abs(candidate.length - word.length) > limit) continue
    const edits = editDistance(word.toLowerCase(), candidate.toLowerCase())
    if (edits > limit) continue
    best = candidate
    limit = edits - 1
  }
  return best
}

export function didYouMean(word: string, candidates: Iterable<string>): string | undefined {
  const match = nearest(word, candidates)
  return match && `did you mean "${match}"?`
}

/** The small libraries count two swapped letters, the commonest slip, as two edits. This counts one. */
function editDistance(a: string, b: string): number {
  let older: number[] = []
  let previous = Array.from({ length: b.length + 1 }, (_, j) => j)
  for (let i = 1; i <= a.length; i++) {
    const row = [i]
    for (let j = 1; j <= b.length; j++) {
      const swapped = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1]
      const replaced = previous[j - 1]! + Number(a[i - 1] !== b[j - 1])
      row[j] = Math.min(previous[j]! + 1, row[j - 1]! + 1, replaced, swapped ? older[j - 2]! + 1 : Infinity)
    }
    older = previous
    previous = row
  }
  return previous[b.length]!
}
