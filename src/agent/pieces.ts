const MAX_PIECES = 256

/** Cuts a finished text between words, so that it streams as a live answer does. */
export function* inPieces(text: string): Generator<string, void> {
  const step = Math.ceil(text.length / MAX_PIECES)
  for (let start = 0; start < text.length;) {
    const space = text.indexOf(' ', start + step)
    const end = space < 0 ? text.length : space
    yield text.slice(start, end)
    start = end
  }
}
