import { resolve } from 'node:path'
import type { Launcher } from '../../bin/launcher.ts'
import { readSettings } from '../../env/settings.ts'
import { formatPosition } from '../../report/line.ts'
import type { Mask, Redactor } from '../../report/redactor.ts'
import { decodeText, readFileWithin, SAVE_AS_UTF8 } from '../../system/read.ts'
import type { EndedTurn } from '../conversation.ts'
import { TOOL_STATUSES, type Update } from '../frontend.ts'
import { refuse } from '../settings.ts'
import { maskJson, parseObject } from '../text.ts'
import { TURN_STOPS } from '../turn.ts'
import { maskSecretFields } from './tool-secrets.ts'

/** Version 2 adds `updates`. A turn that has only text is still written as version 1. */
const VERSION = 2
/** Every line starts so, which tells a line that was cut off from a line of some other file. */
const LINE_START = '{"cordisSnapshot":'

export interface RecordedTurn extends Omit<EndedTurn, 'updates'> {
  cordisSnapshot: 1 | typeof VERSION
  /** Shared by the turns that one process recorded. */
  run: string
  /** Present when a secret in the prompt was masked: how many words the prompt had before. */
  promptWords?: number
  answer: string
  updates?: Update[]
}

export function formatTurn(
  run: string,
  { turn, after, prompt, updates, stop, error }: EndedTurn,
  redactor: Redactor,
): string {
  // First, so that the mask knows the secrets that this finds.
  const withoutFields = updates.map((update) => maskSecretFields(update, redactor))
  const mask = redactor.masker()
  const masked = mask(prompt)
  const promptWords = masked === prompt ? undefined : countWords(prompt)
  const safe = withoutFields.map((update) => maskUpdate(update, mask))
  const isOnlyText = updates.every(({ type }) => type === 'text')
  const recorded: RecordedTurn = {
    cordisSnapshot: isOnlyText ? 1 : VERSION,
    run,
    turn,
    after,
    prompt: masked,
    promptWords,
    answer: safe.map((update) => (update.type === 'text' ? update.text : '')).join(''),
    updates: isOnlyText ? undefined : safe,
    stop,
    error: error && mask(error),
  }
  return `${JSON.stringify(recorded)}\n`
}

function maskUpdate(update: Update, mask: Mask): Update {
  if ('text' in update) return { ...update, text: mask(update.text) }
  if (update.type === 'call')
    return { ...update, name: mask(update.name), input: maskJson(update.input, mask) }
  return { ...update, output: update.output && mask(update.output) }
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

function areUpdates(updates: unknown): boolean {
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

export const MAX_RECORDING_BYTES = 64 << 20

export function recordingPath(file = readSettings(process.env).recordingFile): string {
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
    refuse(launcher, {
      code: 'recording-unreadable',
      position: { file },
      message: `the recording ${read.reason}`,
      hint,
    })
  }
  const { text, isGarbled } = decodeText(read.bytes)
  const turns: RecordedTurn[] = []
  const cutOff: string[] = []
  for (const [index, padded] of text.split('\n').entries()) {
    // Trimming also drops a byte order mark, which joined files have in the middle.
    const line = padded.trim()
    if (!line) continue
    const position = { file, line: index + 1 }
    const fields = parseObject(line) as Partial<RecordedTurn> | undefined
    // A line that was cut off may end in the middle of a character.
    if (isGarbled(fields ? line : line.replace(/\ufffd$/, ''))) {
      refuse(launcher, {
        code: 'recording-invalid',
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
      refuse(launcher, {
        code: 'recording-version',
        position,
        message,
        hint: 'upgrade cordis-boot',
      })
    } else {
      refuse(launcher, {
        code: 'recording-invalid',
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
