import { resolve } from 'node:path'
import { decodeText, type DecodedText } from '../../files/decode.ts'
import { readFileWithin } from '../../files/read.ts'
import type { Launcher } from '../../launcher.ts'
import { formatPosition } from '../../report/problem.ts'
import { refuse } from '../refuse.ts'
import { isRecordedTurn, LINE_START, VERSION, type RecordedTurn } from './format.ts'

export const MAX_RECORDING_BYTES = 64 << 20

export function recordingPath(file = process.env.CORDIS_SNAPSHOT_FILE): string {
  return resolve(file?.trim() || 'cordis.snapshot.jsonl')
}

export interface Recording extends DecodedText {
  turns: RecordedTurn[]
}

/** Refuses any file that is not a recording. `hint` is the remedy for that. */
export function readRecording(launcher: Launcher, file: string, hint: string): Recording {
  const read = readFileWithin(file, MAX_RECORDING_BYTES)
  if ('failure' in read) {
    refuse(launcher, { code: 'recording-unreadable', position: { file }, message: `the recording ${read.reason}`, hint })
  }
  const decoded = decodeText(read.bytes)
  const turns: RecordedTurn[] = []
  const cutOff: string[] = []
  for (const [index, padded] of decoded.text.split('\n').entries()) {
    // Trimming also drops a byte order mark, which joined files have in the middle.
    const line = padded.trim()
    if (!line) continue
    const position = { file, line: index + 1 }
    const fields = parseFields(line)
    if (fields && isRecordedTurn(fields)) {
      turns.push(fields)
    } else if (!fields && (line.startsWith(LINE_START) || (turns.length > 0 && LINE_START.startsWith(line)))) {
      cutOff.push(formatPosition(position))
    } else if (Number(fields?.cordisSnapshot) > VERSION) {
      const message = `the recording has version ${fields!.cordisSnapshot}, and this release reads version ${VERSION}`
      refuse(launcher, { code: 'recording-version', position, message, hint: 'upgrade cordis-boot' })
    } else {
      refuse(launcher, { code: 'recording-invalid', position, message: 'this line is not a recorded turn', hint })
    }
  }
  for (const place of cutOff) launcher.warn(`${place}: warning: this turn was cut off, and is left out`)
  return { ...decoded, turns }
}

function parseFields(line: string): Partial<RecordedTurn> | undefined {
  try {
    return Object(JSON.parse(line)) as Partial<RecordedTurn>
  } catch {
    return undefined
  }
}
