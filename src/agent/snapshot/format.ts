import { maskSecrets } from '../../report/secrets.ts'
import type { Turn } from '../conversation.ts'
import { STOP_REASONS } from '../model.ts'

export const VERSION = 1
/** Every line starts so, which tells a line that was cut off from a line of some other file. */
export const LINE_START = '{"cordisSnapshot":'

export interface RecordedTurn extends Turn {
  cordisSnapshot: typeof VERSION
  /** Shared by the turns that one process recorded. */
  run: string
  /** Present when a secret in the prompt was masked: how many words the prompt had before. */
  promptWords?: number
}

export function formatTurn(run: string, { turn, after, prompt, answer, stop, error }: Turn): string {
  const masked = maskSecrets(prompt)
  const promptWords = masked === prompt ? undefined : countWords(prompt)
  const outcome = { answer: maskSecrets(answer), stop, error: error && maskSecrets(error) }
  const recorded: RecordedTurn = { cordisSnapshot: VERSION, run, turn, after, prompt: masked, promptWords, ...outcome }
  return `${JSON.stringify(recorded)}\n`
}

export function isRecordedTurn(fields: Partial<RecordedTurn>): fields is RecordedTurn {
  const { cordisSnapshot, run, turn, after = 0, prompt, answer, stop = 'end_turn', error = '' } = fields
  return cordisSnapshot === VERSION
    && [run, prompt, answer, error].every((text) => typeof text === 'string')
    && Number.isInteger(turn) && Number.isInteger(after)
    && STOP_REASONS.includes(stop)
}

export function countWords(text: string): number {
  return text.trim().split(/\s+/).length
}
