// Reading and writing the launcher's streams.

import { on, once } from 'node:events'
import type { Readable, Writable } from 'node:stream'
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js'

export const MAX_LINE_BYTES = 8 << 20
export const LINE_TOO_LONG = `is larger than the limit of ${MAX_LINE_BYTES >> 20} MiB`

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

/** Node's readline has no limit. Here a line that passes it is cut off, without waiting for its end. */
export async function* readLines(stdin: Readable, signal: AbortSignal): AsyncGenerator<Buffer> {
  const parts: Buffer[] = []
  let size = 0
  let decoder: InstanceType<typeof TextDecoder> | undefined
  for await (let chunk of readChunks(stdin, signal)) {
    // Windows PowerShell saves a file of prompts as UTF-16, where a line feed is not one byte.
    decoder ??= new TextDecoder(getBOMEncoding(chunk) ?? 'utf-8')
    if (decoder.encoding !== 'utf-8') chunk = Buffer.from(decoder.decode(chunk, { stream: true }))
    for (let start = 0; start < chunk.length && !signal.aborted;) {
      const newline = chunk.indexOf('\n', start)
      const part = chunk.subarray(start, newline < 0 ? chunk.length : newline)
      start += part.length + 1
      size += part.length
      parts.push(part)
      if (newline < 0 && size <= MAX_LINE_BYTES) continue
      yield Buffer.concat(parts.splice(0))
      size = 0
    }
  }
  if (parts.length > 0 && !signal.aborted) yield Buffer.concat(parts)
}

/** Waits for a slow reader, until `signal` aborts. A broken pipe is left to the launcher. */
export async function write(
  stdout: Writable,
  data: string | Uint8Array,
  signal: AbortSignal,
): Promise<void> {
  if (!stdout.write(data)) await Promise.allSettled([once(stdout, 'drain', { signal })])
}
