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
const INTERRUPTED = 130
// Node 20's readline garbles several keys at once in the middle of a line, and is slow to take a
// long paste key by key.
const ONE_KEY = /^(?:\r\n|.)/su
const LONG_PASTE = /^[\P{Cc}\t]{100,10000}/u

/** Asked to, a terminal marks the start and the end of a paste. */
const PASTE = { on: '\x1b[?2004h', off: '\x1b[?2004l', start: '\x1b[200~', end: '\x1b[201~' }
/** Stands for a pasted line end, since the editor takes only one line. */
const LINE_END = '\u2424'

/** Gives the function that turns what a terminal sends into keys. A paste is held until it ends. */
function pasteReader(): (typed: string) => string {
  let held = ''
  return (typed) => {
    let keys = ''
    held += typed
    for (let start; (start = held.indexOf(PASTE.start)) >= 0;) {
      const end = held.indexOf(PASTE.end, start)
      keys += held.slice(0, start)
      held = held.slice(start)
      if (end < 0) return keys
      const pasted = held.slice(PASTE.start.length, end - start)
      keys += pasted.replace(/\r\n?|\n/g, LINE_END).replace(/[^\P{Cc}\t]/gu, '')
      held = held.slice(end - start + PASTE.end.length)
    }
    // A mark may be split between two reads.
    const mark = held.lastIndexOf('\x1b')
    const whole = mark >= 0 && PASTE.start.startsWith(held.slice(mark)) ? mark : held.length
    keys += held.slice(0, whole)
    held = held.slice(whole)
    return keys
  }
}

/** Keys typed during an answer wait for the next prompt, so that they do not break into it. */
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
  const left = new AbortController()
  const over = AbortSignal.any([disposed, left.signal])
  let typedAhead = ''
  let turn: AbortController | undefined
  let answered: Promise<void> | undefined
  /** Takes the keys while a question is open. What was typed before it cannot answer it. */
  let question: PassThrough | undefined
  const inputEnded = new AbortController()

  function feedEditor(): void {
    while (typedAhead && !turn && !over.aborted) {
      const [typed] =
        (editor.cursor === editor.line.length && LONG_PASTE.exec(typedAhead)) ||
        ONE_KEY.exec(typedAhead)!
      typedAhead = typedAhead.slice(typed.length)
      // Emitted rather than written, so that a finished line has started its turn before the loop
      // goes on.
      keys.emit('data', typed)
    }
  }

  async function askPermission(call: ShownCall, signal: AbortSignal): Promise<Permission> {
    if (inputEnded.signal.aborted) return 'refused'
    question = new PassThrough()
    const unanswerable = AbortSignal.any([signal, inputEnded.signal])
    return askOnTerminal(call, question, stdout, unanswerable).finally(() => (question = undefined))
  }

  async function answer(prompt: string): Promise<void> {
    turn = new AbortController()
    const signal = AbortSignal.any([over, turn.signal])
    await printAnswer(ctx, conversation, prompt, signal, askPermission)
    turn = undefined
    if (!over.aborted) editor.prompt()
    feedEditor()
  }

  function leave(status: number): void {
    left.abort()
    launcher.exit(status)
  }
  const leaveAtCtrlD = (): void => leave(0)

  editor.on('line', (line) => {
    const prompt = line.replaceAll(LINE_END, '\n')
    if (prompt.trim()) answered = answer(prompt)
    else editor.prompt()
  })
  const endPasteMarks = (): void => void stdout.write(PASTE.off)
  const stopListening = listenToProcess('exit', endPasteMarks)
  stdout.write(PASTE.on)
  editor
    .on('SIGINT', () => leave(INTERRUPTED))
    .on('close', leaveAtCtrlD)
    .prompt()
  try {
    const decoder = new TextDecoder()
    const keysIn = pasteReader()
    for await (const chunk of readChunks(stdin, over)) {
      const typed = keysIn(decoder.decode(chunk, { stream: true }))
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
    endPasteMarks()
    editor.off('close', leaveAtCtrlD).close()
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
  const editor = createInterface({ input: keys, output: stdout, terminal: true })
  let answer: string | undefined
  const close = (): void => editor.close()
  signal.addEventListener('abort', close)
  editor.question('Allow it? [y]es, [a]lways in this chat, [N]o: ', (line) => {
    answer = line.trim()
    close()
  })
  // At once, so that the line has ended before anything else is printed.
  editor.on('close', () => answer ?? stdout.write('\n'))
  await once(editor, 'close')
  signal.removeEventListener('abort', close)
  if (/^y(?:es)?$/i.test(answer ?? '')) return 'once'
  return /^a(?:lways)?$/i.test(answer ?? '') ? 'always' : 'refused'
}
