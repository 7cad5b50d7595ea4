import { mkdirSync, renameSync, rmSync, statSync, writeFileSync } from 'node:fs'
import { dirname } from 'node:path'
import { attempt } from '../report/cause.ts'
import { readFileWithin } from './read.ts'

/**
 * A reader sees the old text or the new, never a part. Only the owner may read the file.
 * The libraries for this hook the process's signals, and write through a link. A project's `.env`
 * can choose the state folder, so a link there must be replaced and not followed.
 */
export function writeFileAtomically(file: string, text: string): void {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
  // The process id alone is not unique among containers that share a volume.
  const draft = `${file}.${process.pid}.${Math.random().toString(36).slice(2)}.tmp`
  try {
    writeFileSync(draft, text, { mode: 0o600, flag: 'wx', flush: true })
    renameSync(draft, file)
  } finally {
    rmSync(draft, { force: true })
  }
}

/** Empty for a file that cannot be read, which for a file of our own state is no error. */
export function readStateFile(file: string, maxBytes = 1 << 20): string {
  const read = readFileWithin(file, maxBytes)
  return 'bytes' in read ? String(read.bytes) : ''
}

/** Undefined for text that is not JSON. */
export function parseJson(text: string): unknown {
  return attempt(() => JSON.parse(text) as unknown)
}

/** Changes whenever the file does. */
export function stampOf(file: string): string {
  try {
    const stats = statSync(file, { throwIfNoEntry: false })
    // Reading a named pipe changes its times.
    return stats?.isFile()
      ? [stats.ino, stats.size, stats.mtimeMs, stats.ctimeMs].join()
      : String(stats?.mode)
  } catch {
    return 'out of reach'
  }
}

/** A write, by the stamps that the file had before it and after it. */
export interface Written {
  file: string
  from: string
  to: string
}
