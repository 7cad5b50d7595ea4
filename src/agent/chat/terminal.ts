import { once } from 'node:events'
import { createInterface, emitKeypressEvents, type Interface, type Key } from 'node:readline'
import { PassThrough } from 'node:stream'
import type { ReadStream } from 'node:tty'
import type { Context } from 'cordis'
import { escapeControls } from '../../report/line.ts'
import { listenToProcess } from '../../system/wait.ts'
import type { Permission, ShownCall } from '../contracts.ts'
import type { Conversation } from '../conversation.ts'
import { readChunks } from '../stdio.ts'
import { printAnswer } from './answer.ts'

const SIGINT_EXIT_CODE = 130
/** Bracketed paste: while it is on, the terminal marks the start and the end of a paste. */
const PASTE = { on: '\x1b[?2004h', off: '\x1b[?2004l' }
const CONTROLS_EXCEPT_TAB = /[^\P{Cc}\t]/gu
/** Stands for a pasted line end, since readline edits only one line. */
const LINE_END = '\u2424'

/** The arguments of readline's `write`: plain text, or a key that has its own meaning. */
type Typed = [text: string, key?: Key]

/** Returns a stream for the terminal's input. A paste becomes plain text on the current line. */
function parseKeys(onTyped: (...typed: Typed) => void): PassThrough {
  const keyboard = new PassThrough()
  let pasted: string | undefined
  emitKeypressEvents(keyboard)
  return keyboard.on('keypress', (text = '', key: Key) => {
    if (key.name === 'paste-start') pasted = ''
    else if (pasted === undefined) onTyped(text, /\p{Cc}/u.test(key.sequence!) ? key : undefined)
    else if (key.name !== 'paste-end') pasted += key.sequence
    else {
      onTyped(pasted.replace(/\r\n?|\n/g, LINE_END).replace(CONTROLS_EXCEPT_TAB, ''))
      pasted = undefined
    }
  })
}

/** Keys typed during an answer wait for the next prompt, so that they do not garble the answer. */
export async function chatOnTerminal(
  ctx: Context,
  conversation: Conversation,
  disposed: AbortSignal,
): Promise<void> {
  const { launcher } = ctx
  const { stdin, stdout } = launcher
  // An editor gets its keys through `write`, and uses its input only to set the raw mode.
  const input = Object.assign(new PassThrough(), {
    setRawMode: (isRaw: boolean) => (stdin as ReadStream).setRawMode(isRaw),
  })
  const display = { output: stdout, terminal: true, crlfDelay: Infinity }
  const editor = createInterface({ ...display, input, prompt: '> ', historySize: 1000 })
  const exiting = new AbortController()
  const closed = AbortSignal.any([disposed, exiting.signal])
  const inputEnded = new AbortController()
  let typedAhead: Typed[] = []
  let turn: AbortController | undefined
  let answered: Promise<void> | undefined
  /** Takes the keys while a question is open. What was typed before it cannot answer it. */
  let question: Interface | undefined

  const keyboard = parseKeys((text, key) => {
    const last = typedAhead.at(-1)
    if (turn && key?.ctrl && key.name === 'c') {
      typedAhead = []
      turn.abort()
    } else if (question) question.write(text, key)
    // Text is joined, since readline measures the whole line at each write.
    else if (!key && last && !last[1]) last[0] += text
    else typedAhead.push([text, key])
    if (key) feedEditor()
  })

  /** `write` is synchronous, so Enter has started its turn before the loop goes on. */
  function feedEditor(): void {
    while (typedAhead.length > 0 && !turn && !closed.aborted) editor.write(...typedAhead.shift()!)
  }

  /** Shows a call with all of its arguments, and reads one line. Anything but a yes refuses it. */
  async function askPermission(call: ShownCall, cancelled: AbortSignal): Promise<Permission> {
    if (inputEnded.signal.aborted) return 'refused'
    const wish = `The model wants to run ${call.name} ${JSON.stringify(call.input)}`
    stdout.write(`${escapeControls(wish)}\n`)
    const signal = AbortSignal.any([cancelled, inputEnded.signal])
    let reply: string | undefined
    question = createInterface({ ...display, input: new PassThrough(), signal })
    question.question('Allow it? [y]es, [a]lways in this chat, [N]o: ', (line) => {
      reply = line.trim()
      question!.close()
    })
    question.on('close', () => {
      question = undefined
      // Ends an unanswered question's line at once, before anything else is printed.
      if (reply === undefined) stdout.write('\n')
    })
    await once(question, 'close')
    if (/^y(?:es)?$/i.test(reply ?? '')) return 'once'
    return /^a(?:lways)?$/i.test(reply ?? '') ? 'always' : 'refused'
  }

  async function answer(prompt: string): Promise<void> {
    turn = new AbortController()
    const signal = AbortSignal.any([closed, turn.signal])
    await printAnswer(ctx, conversation, prompt, signal, askPermission)
    turn = undefined
    if (!closed.aborted) editor.prompt()
    feedEditor()
  }

  function exit(status: number): void {
    exiting.abort()
    launcher.exit(status)
  }
  const exitAtCtrlD = (): void => exit(0)

  editor.on('line', (line) => {
    const prompt = line.replaceAll(LINE_END, '\n')
    if (prompt.trim()) answered = answer(prompt)
    else editor.prompt()
  })
  const disablePasteMarks = (): void => void stdout.write(PASTE.off)
  const stopListening = listenToProcess('exit', disablePasteMarks)
  stdout.write(PASTE.on)
  editor.on('SIGINT', () => exit(SIGINT_EXIT_CODE))
  editor.on('close', exitAtCtrlD).prompt()
  try {
    for await (const chunk of readChunks(stdin, closed)) {
      keyboard.emit('data', chunk)
      feedEditor()
    }
    inputEnded.abort()
    const isAtPrompt = !turn
    while (turn) await answered
    if (isAtPrompt) stdout.write('\n')
  } finally {
    stopListening()
    disablePasteMarks()
    editor.off('close', exitAtCtrlD).close()
  }
}
