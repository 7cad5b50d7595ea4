import { once } from 'node:events'
import { createInterface } from 'node:readline'
import { PassThrough, type Readable, type Writable } from 'node:stream'
import type { ReadStream } from 'node:tty'
import type { Context } from 'cordis'
import { escapeControls } from '../../report/line.ts'
import { listenToProcess } from '../../system/wait.ts'
import type { Permission, ShownCall } from '../contracts.ts'
import type { Conversation } from '../conversation.ts'
import { readChunks } from '../stdio.ts'
import { printAnswer } from './answer.ts'

const CTRL_C = '\x03'
const SIGINT_EXIT_CODE = 130
// Input goes to readline key by key, because Node 20 garbles several keys at once in the middle of
// a line. That is slow for a long paste, which at the end of the line can safely go in one piece.
const ONE_KEY = /^(?:\r\n|.)/su
const LONG_PASTE = /^[\P{Cc}\t]{100,10000}/u

/** Bracketed paste: while it is on, the terminal marks the start and the end of a paste. */
const PASTE = { on: '\x1b[?2004h', off: '\x1b[?2004l' }
const ESC = '\x1b'
const WHOLE_PASTE = new RegExp(`${ESC}\\[200~(.*?)${ESC}\\[201~`, 'gs')
/** A paste that has not ended yet, or the first characters of its start mark. */
const UNFINISHED_PASTE = new RegExp(`${ESC}(?:\\[200~|(?:\\[|\\[2|\\[20|\\[200)?$)`)
const CONTROLS_EXCEPT_TAB = /[^\P{Cc}\t]/gu
/** Stands for a pasted line end, since readline edits only one line. */
const LINE_END = '\u2424'

/** Returns a filter for the terminal's input. It makes a paste plain text on the current line. */
function createPasteFilter(): (input: string) => string {
  let pending = ''
  return (input) => {
    const keys = (pending + input).replace(WHOLE_PASTE, (_, pasted: string) =>
      pasted.replace(/\r\n?|\n/g, LINE_END).replace(CONTROLS_EXCEPT_TAB, ''),
    )
    const completeLength = UNFINISHED_PASTE.exec(keys)?.index ?? keys.length
    pending = keys.slice(completeLength)
    return keys.slice(0, completeLength)
  }
}

/** Keys typed during an answer wait for the next prompt, so that they do not garble the answer. */
export async function chatOnTerminal(
  ctx: Context,
  conversation: Conversation,
  disposed: AbortSignal,
): Promise<void> {
  const { launcher } = ctx
  const { stdin, stdout } = launcher
  const keys = Object.assign(new PassThrough(), {
    setRawMode: (isRaw: boolean) => (stdin as ReadStream).setRawMode(isRaw),
  })
  const editor = createInterface({
    input: keys,
    output: stdout,
    terminal: true,
    prompt: '> ',
    historySize: 1000,
  })
  const exiting = new AbortController()
  const closed = AbortSignal.any([disposed, exiting.signal])
  let typedAhead = ''
  let turn: AbortController | undefined
  let answered: Promise<void> | undefined
  /** Takes the keys while a question is open. What was typed before it cannot answer it. */
  let question: PassThrough | undefined
  const inputEnded = new AbortController()

  function feedEditor(): void {
    while (typedAhead && !turn && !closed.aborted) {
      const isAtLineEnd = editor.cursor === editor.line.length
      const [typed] = (isAtLineEnd && LONG_PASTE.exec(typedAhead)) || ONE_KEY.exec(typedAhead)!
      typedAhead = typedAhead.slice(typed.length)
      // `emit` is synchronous, so Enter has started its turn before the loop goes on.
      keys.emit('data', typed)
    }
  }

  async function askPermission(call: ShownCall, signal: AbortSignal): Promise<Permission> {
    if (inputEnded.signal.aborted) return 'refused'
    question = new PassThrough()
    const aborted = AbortSignal.any([signal, inputEnded.signal])
    return askOnTerminal(call, question, stdout, aborted).finally(() => (question = undefined))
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
  editor
    .on('SIGINT', () => exit(SIGINT_EXIT_CODE))
    .on('close', exitAtCtrlD)
    .prompt()
  try {
    const decoder = new TextDecoder()
    const filterPastes = createPasteFilter()
    for await (const chunk of readChunks(stdin, closed)) {
      const typed = filterPastes(decoder.decode(chunk, { stream: true }))
      if (question && !typed.includes(CTRL_C)) question.write(typed)
      else typedAhead += typed
      if (turn && typedAhead.includes(CTRL_C)) {
        typedAhead = typedAhead.slice(typedAhead.indexOf(CTRL_C) + 1)
        turn.abort()
      }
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

/** Shows a call with all of its arguments, and reads one line. Anything but a yes refuses it. */
async function askOnTerminal(
  { name, input }: ShownCall,
  keys: Readable,
  stdout: Writable,
  signal: AbortSignal,
): Promise<Permission> {
  stdout.write(`${escapeControls(`The model wants to run ${name} ${JSON.stringify(input)}`)}\n`)
  const editor = createInterface({ input: keys, output: stdout, terminal: true, signal })
  let answer: string | undefined
  editor.question('Allow it? [y]es, [a]lways in this chat, [N]o: ', (line) => {
    answer = line.trim()
    editor.close()
  })
  // Ends an unanswered question's line synchronously, before anything else is printed.
  editor.on('close', () => answer === undefined && stdout.write('\n'))
  await once(editor, 'close')
  if (/^y(?:es)?$/i.test(answer ?? '')) return 'once'
  return /^a(?:lways)?$/i.test(answer ?? '') ? 'always' : 'refused'
}
