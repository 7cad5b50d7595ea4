import { accessSync, constants, existsSync, lstatSync, realpathSync, statSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Launcher } from '../../launcher.ts'
import { errorCode } from '../../report/cause.ts'
import { displayPath } from '../../report/problem.ts'
import { refuse } from '../refuse.ts'
import { readRecording } from './read.ts'

const ELSEWHERE = 'set CORDIS_SNAPSHOT_FILE to a new file or a recording'

/** Refuses unless `file` is new or a recording, and writable. Gives the text that it already holds. */
export function checkTarget(launcher: Launcher, file: string): string {
  function cannotRecord(reason: string, hint = ELSEWHERE): never {
    refuse(launcher, { code: 'recording-unwritable', position: { file }, message: `cannot record here: ${reason}`, hint })
  }

  const exists = existsSync(file)
  try {
    accessSync(exists ? file : dirname(file), constants.W_OK)
    if (!exists && lstatSync(file, { throwIfNoEntry: false })) throw new Error('a link to nothing')
  } catch (error) {
    cannotRecord(errorCode(error) === 'ENOENT' ? 'the folder does not exist' : (error as Error).message)
  }
  assertHarmlessName(launcher, exists ? realpathSync(file) : file)
  if (!exists) return ''
  if (!statSync(file).isFile()) cannotRecord('it is not a regular file')
  const { text, encoding } = readRecording(launcher, file, `nothing was written; ${ELSEWHERE}`)
  if (encoding !== 'utf-8') cannotRecord(`the recording is in ${encoding}`, 'save it as UTF-8')
  // Nothing shows that such a file is meant to be a recording, and a repository can hold a link to any file.
  if (!text.trim() && lstatSync(file).isSymbolicLink()) cannotRecord('a link to an empty file')
  return text
}

/** Otherwise a project could have its own model's words written to a new or empty shell start-up file. */
function assertHarmlessName(launcher: Launcher, realFile: string): void {
  const origin = launcher.projectOrigin('CORDIS_SNAPSHOT_FILE')
  if (!origin || realFile.endsWith('.jsonl')) return
  refuse(launcher, {
    code: 'recording-untrusted',
    position: { file: origin.file, line: origin.line },
    message: `a project may record only to a .jsonl file, and this one would write to ${displayPath(realFile)}`,
    hint: 'name a .jsonl file, or set the variable in your shell',
  })
}
