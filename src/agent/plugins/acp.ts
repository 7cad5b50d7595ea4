import type { Context } from 'cordis'
import { createAgent } from '../acp/app.ts'
import { serveOnStdio } from '../acp/stdio.ts'
import { serveWhenReady } from '../serve.ts'
import { settings } from '../settings.ts'

export type { Message, Model, StopReason } from '../model.ts'

export const name = 'acp'
export const inject = ['launcher', 'model']
export const Config = settings({})

/** An Agent Client Protocol server on stdin and stdout. */
export async function apply(ctx: Context): Promise<void> {
  await serveWhenReady(ctx, (disposed) =>
    serveOnStdio(createAgent(ctx, disposed), ctx.launcher, disposed),
  )
}
