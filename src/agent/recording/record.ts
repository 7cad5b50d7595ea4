import {
  accessSync,
  appendFileSync,
  constants,
  existsSync,
  lstatSync,
  realpathSync,
  statSync,
} from 'node:fs'
import { dirname } from 'node:path'
import type { Context } from 'cordis'
import type { Launcher } from '../../bin/launcher.ts'
import { errorCode } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { Redactor, redactorOf } from '../../report/redactor.ts'
import { decoderFor } from '../../system/read.ts'
import { refuse } from '../settings.ts'
import { formatTurn, MAX_RECORDING_BYTES, readRecording, recordingPath } from './format.ts'

/** Saves each turn of any model as it ends, and at once: editors stop an agent with SIGKILL. */
export function recordTurns(ctx: Context): void {
  const file = recordingPath()
  const earlier = checkTarget(ctx.launcher, file)
  const run = crypto.randomUUID()
  // Its own, so that a model's arguments cannot hide text in a permission question.
  const redactor = new Redactor(() => redactorOf(ctx).secrets())
  let size = Buffer.byteLength(earlier)
  let isMidLine = earlier !== '' && !earlier.endsWith('\n')

  ctx.on('agent/turn-end', (turn) => {
    const line = (isMidLine ? '\n' : '') + formatTurn(run, turn, redactor)
    const grown = size + Buffer.byteLength(line)
    try {
      if (grown > MAX_RECORDING_BYTES)
        throw new Error(`it would be larger than the limit of ${MAX_RECORDING_BYTES >> 20} MiB`)
      appendFileSync(file, line)
      size = grown
      isMidLine = false
    } catch (cause) {
      // A full disk may have taken half of the line.
      isMidLine = true
      throw new Error(`cannot save this turn to ${displayPath(file)}`, { cause })
    }
  })
}

const ELSEWHERE = 'set CORDIS_SNAPSHOT_FILE to a new file or a recording'

/**
 * Refuses unless `file` is new or a recording, and writable. Gives the text that it already holds.
 */
function checkTarget(launcher: Launcher, file: string): string {
  function cannotRecord(reason: string, hint = ELSEWHERE): never {
    refuse(launcher, {
      code: 'recording-unwritable',
      position: { file },
      message: `cannot record here: ${reason}`,
      hint,
    })
  }

  const exists = existsSync(file)
  try {
    accessSync(exists ? file : dirname(file), constants.W_OK)
    if (!exists && lstatSync(file, { throwIfNoEntry: false })) throw new Error('a link to nothing')
  } catch (error) {
    cannotRecord(
      errorCode(error) === 'ENOENT' ? 'the folder does not exist' : (error as Error).message,
    )
  }
  assertHarmlessName(launcher, exists ? realpathSync(file) : file)
  if (!exists) return ''
  if (!statSync(file).isFile()) cannotRecord('it is not a regular file')
  const { bytes } = readRecording(launcher, file, `nothing was written; ${ELSEWHERE}`)
  const text = String(bytes)
  const { encoding } = decoderFor(bytes)
  if (encoding !== 'utf-8') cannotRecord(`the recording is in ${encoding}`, 'save it as UTF-8')
  // Nothing shows that such a file is meant to be a recording, and a repository can hold a link to
  // any file.
  if (!text.trim() && lstatSync(file).isSymbolicLink()) cannotRecord('a link to an empty file')
  return text
}

/**
 * Otherwise a project could have its own model's words written to a new or empty shell start-up
 * file.
 */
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
