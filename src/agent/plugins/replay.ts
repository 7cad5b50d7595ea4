import type { Context } from 'cordis'
import { displayPath } from '../../report/line.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import { badRequestError, type StopReason } from '../contracts.ts'
import { readRecording, recordingPath } from '../recording/format.ts'
import { Matcher } from '../recording/match.ts'
import { requireFrontEnd } from '../serve.ts'
import { optionalText, settings } from '../settings.ts'
import { excerpt, splitForStreaming } from '../text.ts'

export const name = 'replay'
export const inject = ['launcher']
export const provide = 'model'
export const Config = settings({ file: optionalText })

/** A model that answers from a recording. */
export function apply(ctx: Context, config: { file: string | undefined }): void {
  const file = recordingPath(ctx.launcher, config.file)
  const hint = 'make one with CORDIS_SNAPSHOT=record, or name one in CORDIS_SNAPSHOT_FILE'
  const matcher = new Matcher(readRecording(ctx.launcher, file, hint).turns)
  requireFrontEnd(ctx)

  function notRecorded(prompt: string): Error {
    const how = matcher.withPrompt(prompt).length > 0 ? ' at this point of a conversation' : ''
    const what = `the prompt "${excerpt(prompt, 80, redactorOf(ctx))}" was not recorded${how} in ${displayPath(file)}`
    return badRequestError(`${what}; record it with CORDIS_SNAPSHOT=record`)
  }

  ctx.provide('model', {
    async *reply(messages, _, context) {
      const turn = matcher.take(messages)
      if (!turn) throw notRecorded(messages.at(-1)!.content)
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
