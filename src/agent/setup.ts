// `--setup`: asks for a model, tries it, and writes the user's `.env`. It boots nothing, so it
// works even if that file keeps the agent from starting.

import { chmodSync } from 'node:fs'
import { join } from 'node:path'
import { createInterface } from 'node:readline'
import { Writable } from 'node:stream'
import { quoteValue } from '../env/declarations/describe.ts'
import { readDotenv, readEnvFile } from '../env/dotenv/parse.ts'
import { describeCause } from '../report/cause.ts'
import { displayPath, formatLine, oneLine } from '../report/line.ts'
import { Redactor } from '../report/secrets/redactor.ts'
import { exists, userConfigFolder } from '../system/folders.ts'
import { type EditableText, editableText, replaceUserFile, withLocks } from '../system/user-file.ts'
import { Config } from './openai/endpoint.ts'
import { createReply } from './openai/model.ts'

const OPENAI_URL = 'https://api.openai.com/v1'
const LINE_PREFIX = String.raw`[ \t]*(?:export[ \t]+)?`
const LINE_COMMENT = String.raw`[ \t]+#[^"'\r\n]*`

type Answers = Record<'OPENAI_BASE_URL' | 'OPENAI_MODEL' | 'OPENAI_API_KEY', string>
type Terminal = Pick<NodeJS.Process, 'stdin' | 'stdout' | 'stderr' | 'env'>

/** Returns the exit status. Nothing is written unless the model answers. */
export async function setUp(binName: string, proc: Terminal): Promise<number> {
  const redactor = new Redactor()
  const say = (text: string): boolean => proc.stdout.write(`${oneLine(redactor.mask(text))}\n`)
  try {
    const folder = userConfigFolder(proc.env)
    if (!folder) throw new Error('there is no home folder')
    const file = join(folder, binName, '.env')
    const answers = await ask(proc, parseValues(file, readEditable(file).text))
    redactor.add(answers.OPENAI_API_KEY)
    say('Asking the model…')
    await testModel(answers, redactor)
    await withLocks([file], () => saveAnswers(file, answers))
    say(`It works. Saved in ${displayPath(file)}.`)
    for (const [name, value] of Object.entries(answers))
      if (proc.env[name] && proc.env[name] !== value)
        say(`Unset ${name} in your shell, because it overrides the file.`)
    return 0
  } catch (error) {
    const cause = redactor.mask(describeCause(error))
    proc.stderr.write(`${formatLine(binName, `nothing was saved: ${cause}`)}\n`)
    return 1
  }
}

async function ask({ stdin, stdout, env }: Terminal, old: Partial<Answers>): Promise<Answers> {
  let isHidden = false
  const output = new Writable({
    write(chunk, _, done) {
      if (!isHidden) stdout.write(chunk)
      done()
    },
  })
  const editor = createInterface({ input: stdin, output, terminal: stdin.isTTY, historySize: 0 })
  const lines = editor[Symbol.asyncIterator]()
  async function question(label: string, fallback = '', isSecret = false): Promise<string> {
    stdout.write(`${oneLine(label)}: `)
    editor.setPrompt(`${oneLine(label)}: `)
    isHidden = isSecret
    const { value, done } = await lines.next()
    if (isSecret || done || !stdin.isTTY) stdout.write('\n')
    if (done) throw new Error('not every question was answered')
    return value.trim() || fallback
  }
  try {
    const { OPENAI_BASE_URL: oldUrl, OPENAI_MODEL: oldModel } = old
    const defaultUrl = oldUrl || env.OPENAI_BASE_URL || OPENAI_URL
    const url = await question(`Endpoint [${new Redactor().mask(defaultUrl)}]`, defaultUrl)
    const model = await question(oldModel ? `Model [${oldModel}]` : 'Model', oldModel)
    // A key is never sent to another endpoint than it was given for.
    const oldKey = url === (oldUrl || OPENAI_URL) ? old.OPENAI_API_KEY : undefined
    const key = await question(`API key [${oldKey ? 'the saved one' : 'none'}]`, oldKey, true)
    return { OPENAI_BASE_URL: url, OPENAI_MODEL: model, OPENAI_API_KEY: key }
  } finally {
    editor.close()
  }
}

async function testModel(answers: Answers, redactor: Redactor): Promise<void> {
  const { OPENAI_BASE_URL: baseUrl, OPENAI_MODEL: model, OPENAI_API_KEY: apiKey } = answers
  const result = await Config['~standard'].validate({ baseUrl, model, apiKey, retries: 0 })
  if (result.issues) throw new Error(result.issues[0]!.message)
  const reply = createReply({ ...result.value, redactor, keyOrigin: 'the key' })
  const done = new AbortController()
  const pieces = reply([{ role: 'user', content: 'Say ok.' }], done.signal)
  // The first piece of an answer is proof enough.
  await pieces[Symbol.asyncIterator]().next()
  done.abort()
}

function readEditable(file: string): EditableText {
  const editable = editableText(file, readEnvFile(file))
  if (typeof editable === 'string') throw new Error(editable)
  return editable
}

function parseValues(file: string, text: string): Record<string, string> {
  const { assignments } = readDotenv(file, { bytes: Buffer.from(text), isPipe: false })
  return Object.fromEntries(Array.from(assignments, ([name, { value }]) => [name, value]))
}

/** Each variable's line is replaced where it stands. Every other line stays. */
function saveAnswers(file: string, answers: Answers): void {
  const { text: before, encode } = readEditable(file)
  const lineEnd = before.includes('\r\n') ? '\r\n' : '\n'
  let text = before
  for (const [name, value] of Object.entries(answers)) {
    const line = `${name}=${quoteValue(value)}`
    const old = new RegExp(`^(${LINE_PREFIX})${name}[ \\t]*=.*?(${LINE_COMMENT})?$`, 'gm')
    if (old.test(text))
      text = text.replace(old, (_, start: string, comment = '') => start + line + comment)
    else if (value) text += (/[^\n]$/.test(text) ? lineEnd : '') + line + lineEnd
  }
  // The pattern could have matched inside a multi-line value, so parse the result to be sure.
  const wanted = { ...parseValues(file, before), ...answers }
  const found = parseValues(file, text)
  if (Object.entries(wanted).some(([name, value]) => (found[name] ?? '') !== value))
    throw new Error(`${displayPath(file)} cannot be changed safely; edit it by hand`)
  // Before writing, so that the key is never readable by others.
  if (exists(file)) chmodSync(file, 0o600)
  replaceUserFile(file, encode(text))
}
