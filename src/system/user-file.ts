// Changing a file that a person also edits.

import {
  accessSync,
  chmodSync,
  chownSync,
  constants,
  mkdirSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs'
import { dirname, resolve } from 'node:path'
import { attempt } from '../report/cause.ts'

/**
 * A reader sees the old text or the new, never a part. A link stays a link, and the file keeps its
 * mode and its owner. `newMode` is for a file that does not exist yet.
 */
export function replaceUserFile(path: string, text: string | Uint8Array, newMode = 0o600): void {
  const file = targetOf(path)
  const old = statSync(file, { throwIfNoEntry: false })
  // A rename would get round a file's own protection.
  if (old) accessSync(file, constants.W_OK)
  const draft = `${file}.${process.pid}.${Math.random().toString(36).slice(2)}.tmp`
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 })
  try {
    writeFileSync(draft, text, { mode: old ? 0o600 : newMode, flag: 'wx', flush: true })
    if (old) attempt(() => chownSync(draft, old.uid, old.gid))
    if (old) chmodSync(draft, old.mode)
    renameSync(draft, file)
  } finally {
    rmSync(draft, { force: true })
  }
}

/** The file that a path leads to, even through a link whose file has yet to be made. */
export function targetOf(path: string): string {
  return (
    attempt(() => realpathSync(path)) ??
    resolve(dirname(path), attempt(() => readlinkSync(path)) ?? path)
  )
}
