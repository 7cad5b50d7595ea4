import { closeSync, constants, fstatSync, lstatSync, openSync, readSync } from 'node:fs'
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js'

export type FileRead =
  | { bytes: Buffer; isPipe: boolean }
  /** `reason` completes a sentence about the file, such as "is a directory". */
  | { failure: 'missing' | 'unreadable' | 'too-large'; reason: string; isFolder?: true }

const CHUNK_BYTES = 1 << 16
/** A secrets manager needs a moment to notice that its pipe was opened. */
const WRITER_WAIT_MS = 500
/** It may then ask its user for consent before it writes. */
const PIPE_WAIT_MS = 10_000
const POLL_MS = 5

/** Never throws, never reads past `maxBytes`, and never blocks forever on a named pipe. */
export function readFileWithin(file: string, maxBytes: number): FileRead {
  let fd: number | undefined
  try {
    fd = openSync(file, constants.O_RDONLY | constants.O_NONBLOCK)
    return readToEnd(fd, maxBytes)
  } catch (error) {
    return whyUnreadable(file, (error as NodeJS.ErrnoException).code)
  } finally {
    if (fd !== undefined) closeSync(fd)
  }
}

export function isPipe(read: FileRead): boolean {
  return 'bytes' in read && read.isPipe
}

/** UTF-8, or the UTF-16 that a byte order mark announces. A bad byte becomes U+FFFD. */
export function toText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes)
}

/** Whether text came from bytes in another encoding. UTF-16 with no BOM gives zero bytes. */
export function isGarbled(text: string): boolean {
  return text.includes('\ufffd') || text.includes('\0')
}

export const SAVE_AS_UTF8 = 'save the file as UTF-8'

function readToEnd(fd: number, maxBytes: number): FileRead {
  const isFifo = fstatSync(fd).isFIFO()
  const started = Date.now()
  const chunks: Buffer[] = []
  for (let size = 0; size <= maxBytes;) {
    const chunk = readChunk(fd)
    const waited = Date.now() - started
    if (chunk === 'not-yet') {
      if (waited > PIPE_WAIT_MS) return unreadable('is a pipe whose writer never finished')
      sleepSync(POLL_MS)
    } else if (chunk.length > 0) {
      size += chunk.length
      chunks.push(chunk)
    } else if (isFifo && size === 0) {
      // A pipe reads as ended until a writer has opened it.
      if (waited > WRITER_WAIT_MS) return unreadable('is a pipe that nothing writes to')
      sleepSync(POLL_MS)
    } else {
      return { bytes: Buffer.concat(chunks), isPipe: isFifo }
    }
  }
  return { failure: 'too-large', reason: `is larger than the limit of ${maxBytes / (1 << 20)} MiB` }
}

/** Empty at the end of the file, and 'not-yet' for a pipe whose writer has written nothing new. */
function readChunk(fd: number): Buffer | 'not-yet' {
  const chunk = Buffer.allocUnsafe(CHUNK_BYTES)
  try {
    return chunk.subarray(0, readSync(fd, chunk))
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'EAGAIN') return 'not-yet'
    throw error
  }
}

function sleepSync(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms)
}

function unreadable(reason: string): FileRead {
  return { failure: 'unreadable', reason }
}

function whyUnreadable(file: string, code: string | undefined): FileRead {
  if (code === 'ENOTDIR' || (code === 'ENOENT' && !lstatSync(file, { throwIfNoEntry: false }))) {
    return { failure: 'missing', reason: 'does not exist' }
  }
  if (code === 'EISDIR') return { failure: 'unreadable', reason: 'is a directory', isFolder: true }
  const reasons: Record<string, string> = {
    ENOENT: 'is a link to a file that does not exist',
    EACCES: 'cannot be read: permission denied',
    ERR_ACCESS_DENIED: 'cannot be read: --allow-fs-read does not grant it',
  }
  return unreadable(reasons[String(code)] ?? `cannot be read (${code})`)
}
