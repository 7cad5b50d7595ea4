// Reads a recording: one line of JSON for each turn.

import { isUtf8 } from 'node:buffer'
import { resolve } from 'node:path'
import type { Launcher } from '../../app/launcher.ts'
import { failStart } from '../../app/plugin-settings.ts'
import { formatPosition } from '../../report/line.ts'
import { readFileWithin, SAVE_AS_UTF8, toText } from '../../system/read.ts'
import { parseJson } from '../../system/state.ts'
import { TOOL_STATUSES, type Update } from '../contracts.ts'
import { TURN_STOPS, type TurnStop } from '../turn.ts'

/** Version 1 has no `updates`. */
export const VERSION = 2
export const MAX_RECORDING_BYTES = 64 << 20
/** Every line starts like this, so a truncated turn can be told from a foreign line. */
const LINE_START = '{"cordisSnapshot":'
const NOT_A_TURN = 'this line is not a recorded turn'

export interface RecordedTurn {
  cordisSnapshot: 1 | typeof VERSION
  /** Shared by the turns that one process recorded. */
  run: string
  /** Counts up in the order of asking, across all conversations. */
  turn: number
  /** The number of the previous turn in this conversation's history. */
  after?: number
  prompt: string
  /** Present when a secret in the prompt was masked: how many words the prompt had before. */
  promptWords?: number
  answer: string
  updates?: Update[]
  stop?: TurnStop
  error?: string
}

export function recordingPath({ env }: Launcher, file = env?.CORDIS_SNAPSHOT_FILE): string {
  return resolve(file?.trim() || 'cordis.snapshot.jsonl')
}

type Recording = { bytes: Buffer; turns: RecordedTurn[] }

/** Fails the start, with `hint`, if the file is not a recording. */
export function readRecording(launcher: Launcher, file: string, hint: string): Recording {
  const read = readFileWithin(file, MAX_RECORDING_BYTES)
  if ('failure' in read) {
    const message = `the recording ${read.reason}`
    failStart(launcher, 'recording-unreadable', { position: { file }, message, hint })
  }
  // An answer may hold U+FFFD, so that character alone does not prove a bad byte.
  const hasBadBytes = !isUtf8(read.bytes)
  const turns: RecordedTurn[] = []
  const truncated: string[] = []
  for (const [index, untrimmed] of toText(read.bytes).split('\n').entries()) {
    // Trimming also drops a byte order mark, which joined files have in the middle.
    const line = untrimmed.trim()
    if (!line) continue
    const position = { file, line: index + 1 }
    // The last character is not checked, since a truncated line may end in the middle of one.
    if (hasBadBytes && line.slice(0, -1).includes('\ufffd')) {
      const message = 'this line is not UTF-8'
      failStart(launcher, 'recording-invalid', { position, message, hint: SAVE_AS_UTF8 })
    }
    const json = parseJson(line)
    const fields = Object(json) as RecordedTurn
    if (fields.cordisSnapshot > VERSION) {
      const message = `the recording has version ${fields.cordisSnapshot}, and this release reads up to version ${VERSION}`
      failStart(launcher, 'recording-version', { position, message, hint: 'upgrade cordis-boot' })
    }
    const startsLikeTurn =
      line.startsWith(LINE_START) || (turns.length > 0 && LINE_START.startsWith(line))
    if (isValidTurn(fields)) turns.push(fields)
    else if (json === undefined && startsLikeTurn) truncated.push(formatPosition(position))
    else failStart(launcher, 'recording-invalid', { position, message: NOT_A_TURN, hint })
  }
  for (const place of truncated)
    launcher.warn(`${place}: warning: this turn was cut off, and is left out`)
  return { bytes: read.bytes, turns }
}

function isValidTurn(fields: RecordedTurn): boolean {
  const { cordisSnapshot, updates, after = 0, stop = 'end_turn', error = '' } = fields
  return (
    (cordisSnapshot === 1 ? !updates : cordisSnapshot === VERSION && areUpdates(updates)) &&
    [fields.run, fields.prompt, fields.answer, error].every((text) => typeof text === 'string') &&
    [fields.turn, after].every(Number.isInteger) &&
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
