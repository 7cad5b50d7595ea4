import { isUtf8 } from 'node:buffer'
import type { Context } from 'cordis'
import { settings } from '../../app/plugin-settings.ts'
import { SAVE_AS_UTF8, toText } from '../../system/read.ts'
import { printAnswer } from '../chat/answer.ts'
import type { ShownCall } from '../contracts.ts'
import { Conversation, CONVERSATION_SETTINGS, type ConversationSettings } from '../conversation.ts'
import { serveWhenReady } from '../serve.ts'
import { LINE_TOO_LONG, MAX_LINE_BYTES, readLines } from '../stdio.ts'

export type { Message, Model, ReplyContext, StopReason } from '../contracts.ts'

export const name = 'chat'
export const inject = ['launcher', 'model']
export const Config = settings<ConversationSettings>(CONVERSATION_SETTINGS)

/** A chat on stdin and stdout. */
export async function apply(ctx: Context, config: ConversationSettings): Promise<void> {
  const { launcher } = ctx
  const chat =
    launcher.stdin.isTTY && launcher.stdout.isTTY
      ? (await import('../chat/terminal.ts')).chatOnTerminal
      : chatInPipe
  await serveWhenReady(ctx, (disposed) => chat(ctx, new Conversation(ctx, config), disposed))
}

/** Answers each line in order. The first failure exits, unless a person is typing the lines. */
async function chatInPipe(
  ctx: Context,
  conversation: Conversation,
  disposed: AbortSignal,
): Promise<void> {
  const { launcher } = ctx
  let number = 0
  for await (const bytes of readLines(launcher.stdin, disposed)) {
    number++
    const text = toText(bytes).replace(/\r$/, '')
    // The bytes decide, since a valid prompt may hold U+FFFD.
    const isGarbled = !isUtf8(bytes) || bytes.includes(0)
    let succeeded = false
    if (bytes.length > MAX_LINE_BYTES) launcher.warn(`line ${number} of the input ${LINE_TOO_LONG}`)
    else if (isGarbled) launcher.warn(`line ${number} of the input is not UTF-8; ${SAVE_AS_UTF8}`)
    else if (!text.trim()) continue
    else succeeded = await printAnswer(ctx, conversation, text, disposed, refusePermission)
    if (!succeeded && !launcher.stdin.isTTY) return launcher.exit(1)
  }
}

async function refusePermission({ name }: ShownCall): Promise<never> {
  throw new Error(`a pipe cannot ask for permission; add "${name}" to "allow" in the tools entry`)
}
