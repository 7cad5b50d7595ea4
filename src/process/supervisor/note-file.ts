import { existsSync, openSync, unlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { type Note, NOTE_HEADER } from '../../env/note.ts'

/** Gives the descriptor of a file that has no name, so nothing is left behind. Undefined if no folder can be written to. */
export function writeNote(note: Note, folders = ['/dev/shm', tmpdir()]): number | undefined {
  for (const folder of folders) {
    const file = join(folder, `cordis-boot-${process.pid}-${Math.random().toString(36).slice(2)}`)
    try {
      writeFileSync(file, `${NOTE_HEADER}${JSON.stringify(note)}\n`, { flag: 'wx', mode: 0o600 })
      return openSync(file, 'a+')
    } catch {
      // Missing, read-only or full: the next may do.
    } finally {
      if (existsSync(file)) unlinkSync(file)
    }
  }
}
