import type { Context } from 'cordis'
import { serveAgent } from '../acp/app.ts'
import type { ConversationSettings } from '../conversation.ts'
import { serveWhenReady } from '../serve.ts'

export { Config } from '../conversation.ts'
export type { Message, Model, ReplyContext, StopReason } from '../contracts.ts'

export const name = 'acp'
export const inject = ['launcher', 'model']

/** An Agent Client Protocol server on stdin and stdout. */
export async function apply(ctx: Context, config: ConversationSettings): Promise<void> {
  await serveWhenReady(ctx, (disposed) => serveAgent(ctx, config, disposed))
}
