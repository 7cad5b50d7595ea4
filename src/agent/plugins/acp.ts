import type { Context } from 'cordis'
import { type AcpSettings, serveAgent } from '../acp/app.ts'
import { CONVERSATION_SETTINGS } from '../conversation.ts'
import { serveWhenReady } from '../serve.ts'
import { flag, settings } from '../settings.ts'

export type { Message, Model, ReplyContext, StopReason } from '../contracts.ts'

export const name = 'acp'
export const inject = ['launcher', 'model']
export const Config = settings<AcpSettings>({
  ...CONVERSATION_SETTINGS,
  saveSessions: (value = true) => flag(value),
  offerSetup: flag,
})

/** An Agent Client Protocol server on stdin and stdout. */
export async function apply(ctx: Context, config: AcpSettings): Promise<void> {
  await serveWhenReady(ctx, (disposed) => serveAgent(ctx, config, disposed))
}
