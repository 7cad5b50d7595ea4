import type { Context } from 'cordis'
import { displayPath } from '../../report/line.ts'
import { MASK } from '../../report/secrets/names.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import { badRequestError, type Message, type StopReason } from '../contracts.ts'
import { countWords, readRecording, type RecordedTurn, recordingPath } from '../recording/format.ts'
import { requireFrontEnd } from '../serve.ts'
import { optionalText, settings } from '../settings.ts'
import { excerpt, splitForStreaming } from '../text.ts'

export const name = 'replay'
export const inject = ['launcher']
export const provide = 'model'
export const Config = settings({ file: optionalText })

/** A recorded turn, linked to the one before it in its conversation. */
interface LinkedTurn extends RecordedTurn {
  previous?: LinkedTurn
  historyLength?: number
  wasPlayed?: boolean
  /** Whether a later recorded turn has this one in its history. */
  hasNext?: boolean
}

type History = { prompt: string; answer: string }[]

/** A model that answers from a recording. */
export function apply(ctx: Context, config: { file: string | undefined }): void {
  const file = recordingPath(ctx.launcher, config.file)
  const hint = 'make one with CORDIS_SNAPSHOT=record, or name one in CORDIS_SNAPSHOT_FILE'
  const turns = linkTurns(readRecording(ctx.launcher, file, hint).turns)
  requireFrontEnd(ctx)

  ctx.provide('model', {
    async *reply(messages, _, context) {
      const prompt = messages.at(-1)!.content
      const candidates = turns.filter((one) => hasPrompt(one, prompt))
      const turn = chooseTurn(candidates, messages)
      if (!turn) {
        const how = candidates.length > 0 ? ' at this point of a conversation' : ''
        const what = `the prompt "${excerpt(prompt, 80, redactorOf(ctx))}" was not recorded${how} in ${displayPath(file)}`
        throw badRequestError(`${what}; record it with CORDIS_SNAPSHOT=record`)
      }
      turn.wasPlayed = true
      for (const update of turn.updates ?? [{ type: 'text', text: turn.answer }]) {
        if (update.type === 'text') yield* splitForStreaming(update.text)
        else await context?.show(update)
      }
      // The failed turn stays in the history only if it did so when it was recorded.
      if (turn.error !== undefined)
        throw turn.hasNext ? new Error(turn.error) : badRequestError(turn.error)
      // This may be `max_turn_requests`, which the loop accepts though the public type lacks it.
      return turn.stop as StopReason
    },
  })
}

/** The latest run comes first, so that recording again replaces an answer. */
function linkTurns(turns: readonly RecordedTurn[]): LinkedTurn[] {
  const lastLineOfRun = new Map(turns.map(({ run }, index) => [run, index]))
  const sorted: LinkedTurn[] = turns.toSorted(
    (a, b) => lastLineOfRun.get(b.run)! - lastLineOfRun.get(a.run)! || a.turn - b.turn,
  )
  const byId = new Map<string, LinkedTurn>()
  for (const turn of sorted) {
    turn.previous = byId.get(`${turn.run} ${turn.after}`)
    if (turn.previous) turn.previous.hasNext = true
    turn.historyLength = turn.previous ? turn.previous.historyLength! + 1 : 0
    byId.set(`${turn.run} ${turn.turn}`, turn)
  }
  return sorted
}

/** A conversation that was recorded several times gets each answer once, and then the last. */
function chooseTurn(
  candidates: LinkedTurn[],
  messages: readonly Message[],
): LinkedTurn | undefined {
  const history: History = []
  for (let at = 0; at + 1 < messages.length; at += 2)
    history.push({ prompt: messages[at]!.content, answer: messages[at + 1]!.content })
  let matches = candidates.filter((turn) => hasHistory(turn, history))
  if (matches.length === 0) {
    // Recordings of earlier releases left a turn without an answer out of the history.
    const answered = history.filter(({ answer }) => answer !== '')
    matches = candidates.filter((turn) => hasHistory(turn, answered))
  }
  const unmasked = matches.filter((turn) => turn.promptWords === undefined)
  if (unmasked.length > 0) matches = unmasked
  const ofLatestRun = matches.filter((turn) => turn.run === matches[0]!.run)
  return ofLatestRun.find(({ wasPlayed }) => !wasPlayed) ?? ofLatestRun.at(-1)
}

function hasHistory(last: LinkedTurn, history: History): boolean {
  if (last.historyLength !== history.length) return false
  let turn = last
  for (const { prompt, answer } of history.toReversed()) {
    turn = turn.previous!
    // If the client cancelled the replay, it has only the start of the recorded answer.
    if (!turn.answer.startsWith(answer) || !hasPrompt(turn, prompt)) return false
  }
  return turn.after === undefined
}

/** A replay does not know the recording's secrets, so a mask matches any text of as many words. */
function hasPrompt({ prompt: recorded, promptWords }: RecordedTurn, prompt: string): boolean {
  if (recorded === prompt) return true
  if (promptWords === undefined) return false
  const [first, ...rest] = recorded.split(MASK) as [string, ...string[]]
  const last = rest.pop()
  if (last === undefined || !prompt.startsWith(first) || !prompt.endsWith(last)) return false
  let end = first.length
  for (const part of rest) {
    const at = prompt.indexOf(part, end)
    if (at < 0) return false
    end = at + part.length
  }
  return end < prompt.length - last.length && countWords(prompt) === promptWords
}
