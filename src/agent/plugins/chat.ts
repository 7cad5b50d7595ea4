import type { Context } from 'cordis'
import { chatInPipe } from '../chat/pipe.ts'
import { type ConversationSettings, conversationsOf } from '../conversation.ts'
import { serveWhenReady } from '../serve.ts'

export { Config } from '../conversation.ts'
export type { Message, Model, ReplyContext, StopReason } from '../model.ts'

export const name = 'chat'
export const inject = ['launcher', 'model']

/** A chat on stdin and stdout. */
export async function apply(ctx: Context, config: ConversationSettings): Promise<void> {
  const { launcher } = ctx
  const chat =
    launcher.stdin.isTTY && launcher.stdout.isTTY
      ? (await import('../chat/terminal.ts')).chatOnTerminal
      : chatInPipe
  await serveWhenReady(ctx, (disposed) => chat(launcher, conversationsOf(ctx, config)(), disposed))
}
