import {
  chmodSync,
  chownSync,
  mkdirSync,
  renameSync,
  rmSync,
  type Stats,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname } from 'node:path'
import { attempt } from '../report/cause.ts'
import { readFileWithin } from './read.ts'

/**
 * Writes a temporary file and renames it, so that a reader never sees half of the text. The file
 * gets `mode`, or the mode and the owner of `like`.
 *
 * A link at `file` is replaced and not followed, because a project's `.env` can choose the state
 * folder. The libraries for this job follow links, and also install signal handlers.
 */
export function writeFileAtomically(
  file: string,
  text: string | Uint8Array,
  { mode = 0o600, like }: { mode?: number; like?: Stats } = {},
): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
  // The process id alone is not unique among containers that share a volume.
  const temporary = `${file}.${process.pid}.${Math.random().toString(36).slice(2)}.tmp`
  try {
    writeFileSync(temporary, text, { mode, flag: 'wx', flush: true })
    if (like) {
      attempt(() => chownSync(temporary, like.uid, like.gid))
      chmodSync(temporary, like.mode)
    }
    renameSync(temporary, file)
  } finally {
    rmSync(temporary, { force: true })
  }
}

/** Gives '' for a file that cannot be read, since our own state can always be made again. */
export function readStateFile(file: string, maxBytes = 1 << 20): string {
  const read = readFileWithin(file, maxBytes)
  return 'bytes' in read ? String(read.bytes) : ''
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  return attempt(() => JSON.parse(text) as unknown)
}

/**
 * A text that changes whenever the file does. A file that has changed since `readAt` may have been
 * read before that, so it gets a stamp that no later one equals.
 */
export function stampOf(file: string, readAt = Infinity): string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false })
    if (!stats) return 'missing'
    // Reading a named pipe changes its times.
    if (!stats.isFile()) return `mode ${stats.mode}`
    return stats.ctimeMs > readAt ? 'changing' : `${stats.ino}-${stats.size}-${stats.ctimeMs}`
  } catch {
    return 'unreadable'
  }
}

/** A file that we wrote, with its stamps before and after the write. */
export interface Written {
  file: string
  from: string
  to: string
}
