import type { Context } from 'cordis'
import { describeCause } from '../../report/cause.ts'
import { escapeControls } from '../../report/line.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import { nextTurn } from '../../system/wait.ts'
import type { Frontend, ShownCall, Update } from '../contracts.ts'
import type { Conversation } from '../conversation.ts'
import { write } from '../stdio.ts'
import { excerpt } from '../text.ts'
import type { TurnStop } from '../turn.ts'

const STOP_WARNINGS: Partial<Record<TurnStop, string>> = {
  max_tokens: "the answer was cut short at the model's token limit",
  max_turn_requests: 'the model was still calling tools at the limit that maxTurnRequests sets',
  refusal: 'the model refused to answer',
}

/** Streams one answer to stdout and ends its line. Reports a failure and returns false. */
export async function printAnswer(
  ctx: Context,
  conversation: Conversation,
  prompt: string,
  signal: AbortSignal,
  askPermission: Frontend['askPermission'],
): Promise<boolean> {
  const { launcher } = ctx
  const { stdout } = launcher
  let lastPrinted = ''
  let isThinking = false
  let call: ShownCall

  function print(piece: string): Promise<void> {
    lastPrinted = piece
    if (!stdout.isTTY) return write(stdout, piece, signal)
    const text = escapeForTerminal(piece)
    const isDim = isThinking && !launcher.env?.NO_COLOR
    return write(stdout, isDim ? `\x1b[2m${text}\x1b[22m` : text, signal)
  }

  async function endLine(): Promise<void> {
    isThinking = false
    if (lastPrinted && !lastPrinted.endsWith('\n')) await print('\n')
  }

  async function report(message: string): Promise<void> {
    await endLine()
    // Let queued stdout writes go first, in case both streams go to one file.
    await nextTurn()
    launcher.warn(message)
  }
  const warn = (message: string): Promise<void> => report(`warning: ${message}`)

  async function show(update: Update): Promise<void> {
    if (update.type === 'text') {
      if (isThinking) await endLine()
      await print(update.text)
    } else if (update.type === 'thought') {
      if (!stdout.isTTY) return
      const label = isThinking ? '' : '(thinking) '
      if (label) await endLine()
      isThinking = true
      await print(label + update.text)
    } else if (update.type === 'call') {
      call = update
      await endLine()
    } else if (update.status !== 'in_progress') {
      const outcome = update.status === 'failed' ? `failed: ${update.output}` : 'done'
      const redactor = redactorOf(ctx)
      const input = excerpt(JSON.stringify(call.input), 100, redactor)
      await report(`tool ${call.name} ${input} ${excerpt(outcome, 200, redactor)}`)
    }
  }

  try {
    const stop = await conversation.ask({ prompt, signal, frontend: { show, warn, askPermission } })
    // An empty answer still takes a line, so that a pipe's answers line up with its prompts.
    await (lastPrinted || signal.aborted ? endLine() : print('\n'))
    const warning = STOP_WARNINGS[stop]
    if (warning) await warn(warning)
    return true
  } catch (error) {
    await report(describeCause(error))
    return false
  }
}

function escapeForTerminal(text: string): string {
  return text.replaceAll('\r', '').replace(/[^\n\t]+/g, escapeControls)
}
