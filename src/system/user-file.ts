// Changing a file that a person also edits.

import {
  accessSync,
  constants,
  mkdirSync,
  readlinkSync,
  realpathSync,
  rmSync,
  statSync,
  utimesSync,
} from 'node:fs'
import { dirname, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { attempt, errorCode } from '../report/cause.ts'
import { displayPath } from '../report/line.ts'
import { type FileRead, SAVE_AS_UTF8, toText } from './read.ts'
import { writeFileAtomically } from './state.ts'
import { listenToProcess } from './wait.ts'

const LOCK_POLL_MS = 10
const STALE_LOCK_MS = 3000

/** The encodings that `toText` reads: UTF-8, and UTF-8, UTF-16LE and UTF-16BE with a BOM. */
const ENCODINGS = [
  (text: string) => Buffer.from(text),
  (text: string) => Buffer.from(`\ufeff${text}`),
  (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le'),
  (text: string) => Buffer.from(`\ufeff${text}`, 'utf16le').swap16(),
]

/**
 * Writes atomically. A link stays a link, and the file keeps its mode and its owner. `newMode` is
 * for a file that does not exist yet.
 */
export function replaceUserFile(path: string, text: string | Uint8Array, newMode = 0o600): void {
  const file = targetOf(path)
  const old = statSync(file, { throwIfNoEntry: false })
  // A rename would succeed even on a read-only file.
  if (old) accessSync(file, constants.W_OK)
  writeFileAtomically(file, text, old ? { like: old } : { mode: newMode })
}

/** Follows links, even one whose target does not exist yet. */
function targetOf(path: string): string {
  return (
    attempt(() => realpathSync(path)) ??
    resolve(dirname(path), attempt(() => readlinkSync(path)) ?? path)
  )
}

export interface EditableText {
  text: string
  /** Encodes a new text in the file's own encoding. */
  encode: (text: string) => Buffer
}

/** A missing file is empty. Gives the reason, as text, if writing it back would lose something. */
export function editableText(file: string, read: FileRead): EditableText | string {
  const canRewrite = 'bytes' in read ? !read.isPipe : read.failure === 'missing'
  if (!canRewrite) return `${displayPath(file)} is no file that can be rewritten`
  const bytes = 'bytes' in read ? read.bytes : Buffer.alloc(0)
  const text = toText(bytes)
  const encode = ENCODINGS.find((encoding) => encoding(text).equals(bytes))
  return encode ? { text, encode } : `some of ${displayPath(file)} would be lost; ${SAVE_AS_UTF8}`
}

/** Runs `work` while no other process of ours changes any of these files. */
export async function withLocks<T>(
  files: readonly string[],
  work: () => T | Promise<T>,
): Promise<T> {
  // Lock in sorted order, so that two processes cannot deadlock.
  const [file, ...others] = files.toSorted()
  if (file === undefined) return work()
  const lock = `${targetOf(file)}.lock`
  mkdirSync(dirname(lock), { recursive: true, mode: 0o700 })
  while (!takeLock(lock)) await sleep(LOCK_POLL_MS)
  const heartbeat = setInterval(
    () => attempt(() => utimesSync(lock, new Date(), new Date())),
    STALE_LOCK_MS / 6,
  )
  const release = (): void => rmSync(lock, { recursive: true, force: true })
  const stopListening = listenToProcess('exit', release)
  try {
    return await withLocks(others, work)
  } finally {
    clearInterval(heartbeat)
    stopListening()
    release()
  }
}

/** Making a folder is atomic on every file system. The lock of a killed process goes stale. */
function takeLock(lock: string): boolean {
  try {
    mkdirSync(lock)
    return true
  } catch (error) {
    if (errorCode(error) !== 'EEXIST') throw error
    // The age is NaN if the lock has just been released.
    const age = Date.now() - Number(statSync(lock, { throwIfNoEntry: false })?.mtimeMs)
    if (Math.abs(age) > STALE_LOCK_MS) rmSync(lock, { recursive: true, force: true })
    return false
  }
}
