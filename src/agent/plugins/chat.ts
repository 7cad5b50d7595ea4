import type { Context } from 'cordis'
import { chatInPipe } from '../chat/pipe.ts'
import { conversationsOf } from '../conversation.ts'
import { serveWhenReady } from '../serve.ts'
import { settings } from '../settings.ts'

export type { Message, Model, StopReason } from '../model.ts'

export const name = 'chat'
export const inject = ['launcher', 'model']
export const Config = settings({})

/** A chat on stdin and stdout. */
export async function apply(ctx: Context): Promise<void> {
  const { launcher } = ctx
  const chat =
    launcher.stdin.isTTY && launcher.stdout.isTTY
      ? (await import('../chat/terminal.ts')).chatOnTerminal
      : chatInPipe
  await serveWhenReady(ctx, (disposed) => chat(launcher, conversationsOf(ctx)(), disposed))
}
