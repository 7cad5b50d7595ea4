// Reads a recording: one line of JSON for each turn.

import { isUtf8 } from 'node:buffer'
import { resolve } from 'node:path'
import type { Launcher } from '../../app/launcher.ts'
import { formatPosition } from '../../report/line.ts'
import { readFileWithin, SAVE_AS_UTF8, toText } from '../../system/read.ts'
import { TOOL_STATUSES, type Update } from '../contracts.ts'
import type { EndedTurn } from '../conversation.ts'
import { failStart } from '../settings.ts'
import { parseObject } from '../text.ts'
import { TURN_STOPS } from '../turn.ts'

/** Version 1 has no `updates`. */
export const VERSION = 2
export const MAX_RECORDING_BYTES = 64 << 20
/** Every line starts so, which tells a line that was cut off from a line of some other file. */
const LINE_START = '{"cordisSnapshot":'

export interface RecordedTurn extends Omit<EndedTurn, 'updates' | 'steps' | 'exchange'> {
  cordisSnapshot: 1 | typeof VERSION
  /** Shared by the turns that one process recorded. */
  run: string
  /** Present when a secret in the prompt was masked: how many words the prompt had before. */
  promptWords?: number
  answer: string
  updates?: Update[]
}

export function recordingPath({ env }: Launcher, file = env?.CORDIS_SNAPSHOT_FILE): string {
  return resolve(file?.trim() || 'cordis.snapshot.jsonl')
}

export interface Recording {
  bytes: Buffer
  turns: RecordedTurn[]
}

/** Refuses any file that is not a recording. `hint` is the remedy for that. */
export function readRecording(launcher: Launcher, file: string, hint: string): Recording {
  const read = readFileWithin(file, MAX_RECORDING_BYTES)
  if ('failure' in read) {
    failStart(launcher, 'recording-unreadable', {
      position: { file },
      message: `the recording ${read.reason}`,
      hint,
    })
  }
  const text = toText(read.bytes)
  // An answer may hold U+FFFD, so that character alone does not show a bad byte.
  const hasBadBytes = !isUtf8(read.bytes)
  const turns: RecordedTurn[] = []
  const cutOff: string[] = []
  for (const [index, padded] of text.split('\n').entries()) {
    // Trimming also drops a byte order mark, which joined files have in the middle.
    const line = padded.trim()
    if (!line) continue
    const position = { file, line: index + 1 }
    const fields = parseObject(line) as Partial<RecordedTurn> | undefined
    // A line that was cut off may end in the middle of a character.
    if (hasBadBytes && line.slice(0, -1).includes('\ufffd')) {
      failStart(launcher, 'recording-invalid', {
        position,
        message: 'this line is not UTF-8',
        hint: SAVE_AS_UTF8,
      })
    } else if (fields && isRecordedTurn(fields)) {
      turns.push(fields)
    } else if (
      !fields &&
      (line.startsWith(LINE_START) || (turns.length > 0 && LINE_START.startsWith(line)))
    ) {
      cutOff.push(formatPosition(position))
    } else if (Number(fields?.cordisSnapshot) > VERSION) {
      const message =
        `the recording has version ${fields!.cordisSnapshot}, ` +
        `and this release reads up to version ${VERSION}`
      failStart(launcher, 'recording-version', { position, message, hint: 'upgrade cordis-boot' })
    } else {
      failStart(launcher, 'recording-invalid', {
        position,
        message: 'this line is not a recorded turn',
        hint,
      })
    }
  }
  for (const place of cutOff)
    launcher.warn(`${place}: warning: this turn was cut off, and is left out`)
  return { bytes: read.bytes, turns }
}

function isRecordedTurn(fields: Partial<RecordedTurn>): fields is RecordedTurn {
  const {
    cordisSnapshot,
    run,
    turn,
    after = 0,
    prompt,
    answer,
    updates,
    stop = 'end_turn',
    error = '',
  } = fields
  return (
    (cordisSnapshot === 1 ? !updates : cordisSnapshot === VERSION && areUpdates(updates)) &&
    [run, prompt, answer, error].every((text) => typeof text === 'string') &&
    Number.isInteger(turn) &&
    Number.isInteger(after) &&
    TURN_STOPS.includes(stop)
  )
}

export function areUpdates(updates: unknown): boolean {
  let latestCall: string | undefined
  function isUpdate(update: Update): boolean {
    if (update.type === 'call') {
      latestCall = update.id
      return typeof update.id === 'string' && typeof update.name === 'string' && 'input' in update
    }
    if (update.type === 'status') {
      const { id, status, output = '' } = update
      return id === latestCall && TOOL_STATUSES.includes(status) && typeof output === 'string'
    }
    return ['text', 'thought'].includes(update.type) && typeof update.text === 'string'
  }
  return Array.isArray(updates) && updates.every((update) => isUpdate(Object(update) as Update))
}

export function countWords(text: string): number {
  return text.trim().split(/\s+/).length
}
