import type { Launcher } from '../../bin/launcher.ts'
import { SAVE_AS_UTF8 } from '../../system/read.ts'
import type { Conversation } from '../conversation.ts'
import type { ShownCall } from '../frontend.ts'
import { LINE_TOO_LONG, readLines } from '../input.ts'
import { printAnswer } from './answer.ts'

/**
 * One answer for each line, in order. The first failure ends the process, unless someone is typing
 * the lines.
 */
export async function chatInPipe(
  launcher: Launcher,
  conversation: Conversation,
  disposed: AbortSignal,
): Promise<void> {
  let number = 0
  for await (const { text, isTooLong, isGarbled } of readLines(launcher.stdin, disposed)) {
    number++
    const answer = (): Promise<boolean> =>
      printAnswer(launcher, conversation, text, disposed, refuse)
    if (isTooLong) launcher.warn(`line ${number} of the input ${LINE_TOO_LONG}`)
    else if (isGarbled) launcher.warn(`line ${number} of the input is not UTF-8; ${SAVE_AS_UTF8}`)
    else if (!text.trim() || (await answer())) continue
    if (!launcher.stdin.isTTY) return launcher.exit(1)
  }
}

async function refuse({ name }: ShownCall): Promise<never> {
  throw new Error(`a pipe cannot ask for permission; add "${name}" to "allow" in the tools entry`)
}
