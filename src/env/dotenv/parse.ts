import type { Problem } from '../../report/problem.ts'
// Node's parser differs between versions and drops variables in silence. No library reports a
// doubtful line. So this scanner decides what a file means.
import { decodeText, type FileRead, readFileWithin, SAVE_AS_UTF8 } from '../../system/read.ts'
import { ProblemList } from '../problem-list.ts'
import { ASSIGNMENT, endOfKeyBlock, LITERAL_DOLLAR, scanValue, type ValueWarning } from './value.ts'

export const MAX_FILE_BYTES = 1 << 20
/** The system scans its whole environment for each variable that is set. */
const MAX_VARIABLES = 10_000

const READ_AT_NODE_START = new Set([
  'NODE_OPTIONS',
  'NODE_EXTRA_CA_CERTS',
  'NODE_PATH',
  'NODE_DEBUG',
  'NODE_ICU_DATA',
  'NODE_USE_ENV_PROXY',
  'NODE_COMPILE_CACHE',
  'NODE_DISABLE_COMPILE_CACHE',
])
const SHELL_SUBSTITUTION = /(?<![\w$])\$(?:[A-Z][A-Z\d_]{2,}\b|\([a-z])/

const NOT_AN_ASSIGNMENT: ValueWarning = {
  code: 'env-line-skipped',
  message: 'this line is skipped',
  hint: 'write NAME=value, or start a comment with #',
}
const NOT_UTF8: ValueWarning = {
  code: 'env-encoding',
  message: 'this line is skipped, because it is not UTF-8',
  hint: SAVE_AS_UTF8,
}

export interface Assignment {
  value: string
  line: number
  /** The text to expand, if the value refers to another variable. */
  template?: string
}

export interface Dotenv {
  assignments: Map<string, Assignment>
  /** None of them shows a value. */
  problems: Problem[]
}

export function readEnvFile(file: string): FileRead {
  return readFileWithin(file, MAX_FILE_BYTES)
}

export function readDotenv(file: string, read: FileRead): Dotenv {
  if ('bytes' in read) return parseDotenv(file, read.bytes)
  if (read.failure === 'too-large') return tooLarge(file, read.reason)
  const unreadable: Problem = {
    code: 'env-file-unreadable',
    severity: 'warning',
    message: `this file ${read.reason}`,
    position: { file },
  }
  return { assignments: new Map(), problems: read.failure === 'missing' ? [] : [unreadable] }
}

export function parseDotenv(file: string, bytes: Buffer): Dotenv {
  const assignments = new Map<string, Assignment>()
  const problems = new ProblemList()
  const warn = (at: number, { code, message, hint }: ValueWarning): void =>
    problems.add({ code, severity: 'warning', message, hint, position: { file, line: at + 1 } })
  const { text, isGarbled } = decodeText(bytes)
  const lines = withoutZeroBytes(text.split(/\r\n?|\n/), warn)
  for (let at = 0; at < lines.length; at++) {
    if (/^\s*(?:#|$)/.test(lines[at]!)) continue
    const [, name, rest] = ASSIGNMENT.exec(lines[at]!) ?? []
    if (name === undefined) {
      warn(at, isGarbled(lines[at]!) ? NOT_UTF8 : NOT_AN_ASSIGNMENT)
      at = endOfKeyBlock(lines, at)
      continue
    }
    const { template, last, warning } = scanValue(rest!, lines, at)
    if (isGarbled(template.replaceAll(LITERAL_DOLLAR, '$'))) {
      warn(at, {
        code: 'env-encoding',
        message: `${name} is skipped, because its value is not UTF-8`,
        hint: SAVE_AS_UTF8,
      })
      at = last
      continue
    }
    for (const found of [warning, ...warningsOf(name, template, assignments.get(name))]) {
      if (found) warn(at, { ...found, message: `${name} ${found.message}` })
    }
    const value = template.replaceAll(LITERAL_DOLLAR, '$')
    assignments.set(
      name,
      template.includes('${') ? { value, line: at + 1, template } : { value, line: at + 1 },
    )
    if (assignments.size > MAX_VARIABLES)
      return tooLarge(file, `sets more than the limit of ${MAX_VARIABLES} variables`)
    at = last
  }
  return { assignments, problems: problems.all() }
}

function tooLarge(file: string, reason: string): Dotenv {
  const message = `this file ${reason}, so none of it is read`
  const hint = 'keep bulk data in a file of its own'
  return {
    assignments: new Map(),
    problems: [
      { code: 'env-file-too-large', severity: 'error', message, hint, position: { file } },
    ],
  }
}

/** No variable can hold a zero byte. UTF-16 with no byte order mark has them on every line. */
function withoutZeroBytes(
  lines: string[],
  warn: (at: number, warning: ValueWarning) => void,
): string[] {
  const first = lines.findIndex((line) => line.includes('\0'))
  if (first < 0) return lines
  const message =
    'lines with zero bytes are skipped, starting here (">>" in PowerShell appends UTF-16)'
  warn(first, { code: 'env-encoding', message, hint: SAVE_AS_UTF8 })
  return lines.map((line) => (line.includes('\0') ? '' : line))
}

function* warningsOf(
  name: string,
  template: string,
  earlier: Assignment | undefined,
): Generator<ValueWarning> {
  if (earlier)
    yield {
      code: 'env-duplicate',
      message: `is set again, so line ${earlier.line} has no effect`,
      hint: 'remove one of them',
    }
  if (READ_AT_NODE_START.has(name)) {
    yield {
      code: 'env-too-late',
      message: 'is read when Node starts, so it reaches child processes only',
      hint: 'set it in the shell',
    }
  }
  if (SHELL_SUBSTITUTION.test(template)) {
    yield {
      code: 'env-not-expanded',
      message: 'holds a $NAME or $(command), which stays as written',
      hint: 'single quotes mark it as text',
    }
  }
}
