import { setImmediate as nextTurn } from 'node:timers/promises'
import { describeCause } from '../../problems/cause.ts'
import { escapeControls } from '../../problems/line.ts'
import type { Launcher } from '../../process/launcher.ts'
import type { Conversation } from '../conversation.ts'
import type { StopReason } from '../model.ts'
import { write } from '../serve.ts'

const CUT_SHORT: Partial<Record<StopReason, string>> = {
  max_tokens: "the answer was cut short at the model's token limit",
  refusal: 'the model refused to answer',
}

/**
 * Streams one answer to stdout and ends its line. After a failure it says why on stderr, and gives
 * false.
 */
export async function printAnswer(
  launcher: Launcher,
  conversation: Conversation,
  prompt: string,
  signal: AbortSignal,
): Promise<boolean> {
  const { stdout } = launcher
  let last = ''
  function print(piece: string): Promise<void> {
    last = piece
    return write(stdout, stdout.isTTY ? forTerminal(piece) : piece, signal)
  }
  // Writes to stdout queue for a moment, and in a log of both streams this line must not overtake
  // them.
  const report = (message: string): Promise<void> => nextTurn().then(() => launcher.warn(message))

  try {
    const stop = await conversation.ask(prompt, signal, print)
    // An empty answer still takes a line, so that a pipe's answers line up with its prompts.
    if (!last.endsWith('\n') && (last || !signal.aborted)) await print('\n')
    const note = CUT_SHORT[stop]
    if (note) await report(`warning: ${note}`)
    return true
  } catch (error) {
    if (last && !last.endsWith('\n')) await print('\n')
    await report(describeCause(error))
    return false
  }
}

function forTerminal(text: string): string {
  return text.replaceAll('\r', '').replace(/[^\n\t]+/g, escapeControls)
}
