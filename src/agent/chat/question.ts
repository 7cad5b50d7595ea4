import { once } from 'node:events'
import { createInterface } from 'node:readline'
import type { Readable, Writable } from 'node:stream'
import { escapeControls } from '../../report/line.ts'
import type { Permission, ShownCall } from '../frontend.ts'

/** Shows a call with all of its arguments, and reads one line. Anything but a yes refuses it. */
export async function askOnTerminal(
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
