import { on } from 'node:events'
import type { Readable } from 'node:stream'
import { decoderFor, decodeText } from '../system/read.ts'

const MAX_LINE_BYTES = 8 << 20
const HEAD_BYTES = 1024
export const LINE_TOO_LONG = `is larger than the limit of ${MAX_LINE_BYTES >> 20} MiB`

export interface Line {
  /** Without its line end. Only the start of a line that is too long. */
  text: string
  isTooLong: boolean
  /** Its bytes are not UTF-8. */
  isGarbled: boolean
}

/**
 * Unlike the stream's own iterator, this ends when `signal` aborts, and leaves the stream open for
 * the next reader.
 */
export async function* readChunks(
  stdin: Readable,
  signal: AbortSignal,
): AsyncGenerator<Buffer, void> {
  if (!stdin.readable) return
  try {
    const chunks = on(stdin, 'data', { signal, close: ['end', 'close'], highWaterMark: 1 })
    stdin.resume()
    for await (const [chunk] of chunks) yield Buffer.from(chunk as Buffer | string)
  } catch (error) {
    if (!signal.aborted) throw error
  } finally {
    stdin.pause()
  }
}

/**
 * Node's readline has no limit, and the ACP SDK's reader closes the connection at its own.
 * This one reports a long line as soon as it passes the limit, skips the rest of it and reads on.
 */
export async function* readLines(stdin: Readable, signal: AbortSignal): AsyncGenerator<Line, void> {
  const parts: Buffer[] = []
  let size = 0
  for await (const chunk of withoutUtf16(readChunks(stdin, signal))) {
    for (let start = 0; start < chunk.length && !signal.aborted;) {
      const newline = chunk.indexOf('\n', start)
      const end = newline < 0 ? chunk.length : newline
      if (size <= MAX_LINE_BYTES) {
        parts.push(chunk.subarray(start, end))
        size += end - start
        if (size > MAX_LINE_BYTES || newline >= 0) yield lineOf(parts.splice(0), size)
      }
      if (newline >= 0) size = 0
      start = end + 1
    }
  }
  if (parts.length > 0 && !signal.aborted) yield lineOf(parts, size)
}

function lineOf(parts: Buffer[], size: number): Line {
  const isTooLong = size > MAX_LINE_BYTES
  const { text, isGarbled } = decodeText(Buffer.concat(parts, isTooLong ? HEAD_BYTES : size))
  return {
    text: text.endsWith('\r') ? text.slice(0, -1) : text,
    isTooLong,
    isGarbled: isGarbled(text),
  }
}

/** Windows PowerShell saves a file of prompts as UTF-16, where a line feed is not one byte. */
async function* withoutUtf16(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer, void> {
  let decoder: InstanceType<typeof TextDecoder> | undefined
  for await (const chunk of chunks) {
    decoder ??= decoderFor(chunk)
    yield decoder.encoding === 'utf-8'
      ? chunk
      : Buffer.from(decoder.decode(chunk, { stream: true }))
  }
}
