// Reading and writing the launcher's streams.

import { isUtf8 } from 'node:buffer'
import { on, once } from 'node:events'
import type { Readable, Writable } from 'node:stream'
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js'
import { toText } from '../system/read.ts'

const MAX_LINE_BYTES = 8 << 20
/** How much is kept of each end of a line that is too long. */
const EDGE_BYTES = 1024
export const LINE_TOO_LONG = `is larger than the limit of ${MAX_LINE_BYTES >> 20} MiB`

export interface Line {
  /** Without its line end. Only the start of a line that is too long. */
  text: string
  isTooLong: boolean
  /** Not valid UTF-8. The bytes decide, since a valid prompt may hold U+FFFD. */
  isGarbled: boolean
  /** For a line that is too long: its last characters, once they have come. */
  tail?: Promise<string>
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
export async function* readLines(
  stdin: Readable,
  signal: AbortSignal,
  maxBytes = MAX_LINE_BYTES,
): AsyncGenerator<Line, void> {
  const parts: Buffer[] = []
  let size = 0
  let skipped: { tail: Buffer; end: (tail: string) => void } | undefined
  for await (const chunk of asUtf8(readChunks(stdin, signal))) {
    for (let start = 0; start < chunk.length && !signal.aborted;) {
      const newline = chunk.indexOf('\n', start)
      const part = chunk.subarray(start, newline < 0 ? chunk.length : newline)
      start += part.length + 1
      size += part.length
      if (skipped) skipped.tail = Buffer.concat([skipped.tail, part]).subarray(-EDGE_BYTES)
      else parts.push(part)
      if (!skipped && size > maxBytes) {
        const seen = Buffer.concat(parts.slice(-2)).subarray(-EDGE_BYTES)
        const tail = new Promise<string>((end) => (skipped = { tail: seen, end }))
        yield { ...decodeLine(Buffer.concat(parts.splice(0), EDGE_BYTES)), isTooLong: true, tail }
      }
      if (newline < 0) continue
      if (skipped) skipped.end(String(skipped.tail))
      else yield decodeLine(Buffer.concat(parts.splice(0)))
      skipped = undefined
      size = 0
    }
  }
  if (parts.length > 0 && !signal.aborted) yield decodeLine(Buffer.concat(parts))
}

function decodeLine(bytes: Buffer): Line {
  const isGarbled = !isUtf8(bytes) || bytes.includes(0)
  return { text: toText(bytes).replace(/\r$/, ''), isTooLong: false, isGarbled }
}

/** Windows PowerShell saves a file of prompts as UTF-16, where a line feed is not one byte. */
async function* asUtf8(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer, void> {
  let decoder: InstanceType<typeof TextDecoder> | undefined
  for await (const chunk of chunks) {
    decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? 'utf-8')
    yield decoder.encoding === 'utf-8'
      ? chunk
      : Buffer.from(decoder.decode(chunk, { stream: true }))
  }
}

/** Waits for a slow reader, until `signal` aborts. A broken pipe is left to the launcher. */
export async function write(stdout: Writable, text: string, signal: AbortSignal): Promise<void> {
  if (!stdout.write(text)) await Promise.allSettled([once(stdout, 'drain', { signal })])
}
