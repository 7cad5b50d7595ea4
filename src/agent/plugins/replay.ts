import type { Context } from 'cordis'
import { displayPath } from '../../report/line.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import type { StopReason } from '../contracts.ts'
import { readRecording, recordingPath } from '../recording/format.ts'
import { Matcher } from '../recording/match.ts'
import { requireFrontEnd } from '../serve.ts'
import { optionalText, settings } from '../settings.ts'
import { excerpt, inPieces } from '../text.ts'

export const name = 'replay'
export const inject = ['launcher']
export const provide = 'model'
export const Config = settings({ file: optionalText })

/** A model that answers from a recording. */
export function apply(ctx: Context, config: { file: string | undefined }): void {
  const file = recordingPath(ctx.launcher, config.file)
  const { turns } = readRecording(
    ctx.launcher,
    file,
    'make one with CORDIS_SNAPSHOT=record, or name one in CORDIS_SNAPSHOT_FILE',
  )
  const matcher = new Matcher(turns)
  requireFrontEnd(ctx)

  function notRecorded(prompt: string): Error {
    const how = matcher.withPrompt(prompt).length > 0 ? ' at this point of a conversation' : ''
    const what = `the prompt "${excerpt(prompt, 80, redactorOf(ctx))}" was not recorded${how} in ${displayPath(file)}`
    return new Error(`${what}; record it with CORDIS_SNAPSHOT=record`)
  }

  ctx.provide('model', {
    async *reply(messages, _, context) {
      const turn = matcher.take(messages)
      if (!turn) throw notRecorded(messages.at(-1)!.content)
      context?.keep(matcher.markOf(turn))
      for (const update of turn.updates ?? [{ type: 'text', text: turn.answer }]) {
        if (update.type === 'text') yield* inPieces(update.text)
        else await context?.show(update)
      }
      if (turn.error !== undefined) throw new Error(turn.error)
      // The agents also take `max_turn_requests`, which no other model has a reason to return.
      return turn.stop as StopReason
    },
  })
}
