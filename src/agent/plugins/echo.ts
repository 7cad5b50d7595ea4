import type { Context } from 'cordis'
import { flag, settings } from '../../app/plugin-settings.ts'
import type {} from '../contracts.ts'
import { requireFrontEnd } from '../serve.ts'
import { splitForStreaming } from '../text.ts'

export const name = 'echo'
export const inject = ['launcher']
export const provide = 'model'
export const Config = settings({ quiet: flag })

const HOW_TO_CONFIGURE =
  'no model is configured, so answers echo the prompt; ' +
  'run the agent with --setup, or set OPENAI_MODEL with OPENAI_API_KEY or OPENAI_BASE_URL'

/** A model that answers with the prompt. */
export function apply(ctx: Context, { quiet }: { quiet: boolean }): void {
  const { launcher } = ctx
  requireFrontEnd(ctx)
  // Wait for the boot, since a failed boot prints its problems and nothing else.
  if (!quiet) void launcher.ready.then(() => launcher.warn(HOW_TO_CONFIGURE))
  ctx.provide('model', {
    setupNotice: quiet ? undefined : HOW_TO_CONFIGURE,
    async *reply(messages) {
      yield* splitForStreaming(messages.at(-1)!.content)
    },
  })
}
