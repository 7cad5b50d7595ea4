import type { Context } from 'cordis'
import { optionalText, settings } from '../../app/plugin-settings.ts'
import { groupBy } from '../../report/collections.ts'
import { displayPath } from '../../report/line.ts'
import { MASK } from '../../report/secrets/names.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import { badRequestError, type StopReason } from '../contracts.ts'
import { countWords, readRecording, type RecordedTurn, recordingPath } from '../recording/format.ts'
import { requireFrontEnd } from '../serve.ts'
import { excerpt, splitForStreaming } from '../text.ts'

export const name = 'replay'
export const inject = ['launcher']
export const provide = 'model'
export const Config = settings({ file: optionalText })

type Exchange = { prompt: string; answer: string }

const idOf = ({ run, turn }: RecordedTurn): string => `${run} ${turn}`

/** A model that answers from a recording. */
export function apply(ctx: Context, config: { file: string | undefined }): void {
  const file = recordingPath(ctx.launcher, config.file)
  const hint = 'make one with CORDIS_SNAPSHOT=record, or name one in CORDIS_SNAPSHOT_FILE'
  const { turns } = readRecording(ctx.launcher, file, hint)
  /** The turns by the id of the one before them. The first turns of conversations have none. */
  const following = groupBy(turns, ({ run, after }) => (after ? `${run} ${after}` : ''))
  const lastLineOfRun = new Map(turns.map(({ run }, index) => [run, index]))
  const played = new Set<RecordedTurn>()
  requireFrontEnd(ctx)

  /** The recorded turns that have this prompt after this history. */
  function findTurns(history: Exchange[], lastPrompt: string): RecordedTurn[] {
    let next = following.get('') ?? []
    for (const { prompt, answer } of history) {
      // If the client cancelled the replay, it has only the start of the recorded answer.
      const same = next.filter((one) => one.answer.startsWith(answer) && hasPrompt(one, prompt))
      next = [...new Set(same.map(idOf))].flatMap((id) => following.get(id) ?? [])
    }
    return next.filter((one) => hasPrompt(one, lastPrompt))
  }

  /** The latest run wins. If it has several answers, each is given once, and then the last. */
  function chooseTurn(history: Exchange[], prompt: string): RecordedTurn | undefined {
    let matches = findTurns(history, prompt)
    // Recordings of earlier releases left a turn without an answer out of the history.
    const answered = history.filter(({ answer }) => answer !== '')
    if (matches.length === 0) matches = findTurns(answered, prompt)
    const unmasked = matches.filter((turn) => turn.promptWords === undefined)
    if (unmasked.length > 0) matches = unmasked
    matches.sort((a, b) => lastLineOfRun.get(b.run)! - lastLineOfRun.get(a.run)! || a.turn - b.turn)
    const ofLatestRun = matches.filter((turn) => turn.run === matches[0]!.run)
    return ofLatestRun.find((turn) => !played.has(turn)) ?? ofLatestRun.at(-1)
  }

  ctx.provide('model', {
    async *reply(messages, _, context) {
      const prompt = messages.at(-1)!.content
      const history: Exchange[] = []
      for (let at = 0; at + 1 < messages.length; at += 2)
        history.push({ prompt: messages[at]!.content, answer: messages[at + 1]!.content })
      const turn = chooseTurn(history, prompt)
      if (!turn) {
        const isKnown = turns.some((one) => hasPrompt(one, prompt))
        const how = isKnown ? ' at this point of a conversation' : ''
        const what = `the prompt "${excerpt(prompt, 80, redactorOf(ctx))}" was not recorded${how} in ${displayPath(file)}`
        throw badRequestError(`${what}; record it with CORDIS_SNAPSHOT=record`)
      }
      played.add(turn)
      for (const update of turn.updates ?? [{ type: 'text', text: turn.answer }]) {
        if (update.type === 'text') yield* splitForStreaming(update.text)
        else await context?.show(update)
      }
      // The failed turn stays in the history only if it did so when it was recorded.
      if (turn.error !== undefined)
        throw following.has(idOf(turn)) ? new Error(turn.error) : badRequestError(turn.error)
      // This may be `max_turn_requests`, which the loop accepts though the public type lacks it.
      return turn.stop as StopReason
    },
  })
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
