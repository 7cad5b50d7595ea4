// Node's parser differs between versions and drops variables in silence. No library reports a
// doubtful line. So this scanner decides what a file means.

import { problem, type Problem } from '../../report/problem.ts'
import { mayRead } from '../../system/folders.ts'
import {
  type FileRead,
  isGarbled,
  readFileWithin,
  SAVE_AS_UTF8,
  toText,
} from '../../system/read.ts'
import { namesMeantBy } from './skipped.ts'
import { ASSIGNMENT, endOfKeyBlock, LITERAL_DOLLAR, scanValue, type ValueFault } from './value.ts'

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

export interface Assignment {
  value: string
  line: number
  /** The text to expand, if the value refers to another variable. */
  template?: string
}

export interface DotenvProblem extends Problem {
  /** The variables whose values are lost or in doubt. Empty if they cannot be known. */
  affects?: readonly string[]
}

export interface Dotenv {
  assignments: Map<string, Assignment>
  /** An error is an assignment that is skipped, or may be misread. None of them shows a value. */
  problems: DotenvProblem[]
}

export interface Dialect {
  /** `$NAME` is a reference too, as it is to dotenv-expand. */
  hasBareNames?: boolean
}

export function readEnvFile(file: string): FileRead {
  // Under `--permission` we cannot even learn whether a file that was not granted exists.
  if (!mayRead(file)) return { failure: 'missing', reason: 'was not granted' }
  return readFileWithin(file, MAX_FILE_BYTES)
}

export function readDotenv(file: string, read: FileRead, dialect?: Dialect): Dotenv {
  if ('bytes' in read) return parseDotenv(file, read.bytes, dialect)
  if (read.failure === 'missing') return { assignments: new Map(), problems: [] }
  if (read.failure === 'too-large') return tooLarge(file, read.reason)
  return unread(
    problem('env-file-unreadable', {
      // Python's virtual environments are often called `.env`.
      severity: read.isFolder ? 'warning' : 'error',
      message: `this file ${read.reason}`,
      position: { file },
    }),
  )
}

export function parseDotenv(file: string, bytes: Buffer, { hasBareNames }: Dialect = {}): Dotenv {
  const assignments = new Map<string, Assignment>()
  const problems: DotenvProblem[] = []
  /** A line that affects no variable is a title or a comment. */
  const report: Report = (at, { code, message, hint, severity }, affects) => {
    const position = { file, line: at + 1 }
    const details = { message, hint, position, severity: affects ? severity : 'warning' } as const
    problems.push({ ...problem(code, details), affects })
  }
  const lines = withoutZeroBytes(toText(bytes).split(/\r\n?|\n/), report)
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at]!
    if (/^\s*(?:#|$)/.test(line)) continue
    const [, name, rest] = ASSIGNMENT.exec(line) ?? []
    if (name === undefined) {
      const last = endOfKeyBlock(lines, at)
      report(at, whySkipped(line), namesMeantBy(line) ?? (last > at ? [] : undefined))
      at = last
      continue
    }
    const { template: written, last, fault } = scanValue(rest!, lines, at)
    const value = written.replaceAll(LITERAL_DOLLAR, '$')
    const template = hasBareNames ? written.replace(/\$([A-Za-z_]\w*)/g, '$${$1}') : written
    const faults = isGarbled(value)
      ? [NOT_UTF8]
      : [fault ?? [], ...otherFaults(name, template, assignments.get(name))].flat()
    for (const one of faults)
      report(at, { ...one, message: `${name} ${one.message}` }, [name, ...(one.swallowed ?? [])])
    if (!isGarbled(value))
      assignments.set(name, { value, line: at + 1, ...(template.includes('${') && { template }) })
    if (assignments.size > MAX_VARIABLES)
      return tooLarge(file, `sets more than the limit of ${MAX_VARIABLES} variables`)
    at = last
  }
  return { assignments, problems }
}

type Report = (at: number, fault: ValueFault, affects: readonly string[] | undefined) => void

const NOT_UTF8: ValueFault = {
  code: 'env-encoding',
  message: 'is skipped, because its value is not UTF-8',
  hint: SAVE_AS_UTF8,
}

function whySkipped(line: string): ValueFault {
  return isGarbled(line)
    ? { ...NOT_UTF8, message: 'this line is skipped, because it is not UTF-8' }
    : {
        code: 'env-line-skipped',
        message: 'this line is skipped',
        hint: 'write NAME=value, or start a comment with #',
      }
}

function tooLarge(file: string, reason: string): Dotenv {
  const message = `this file ${reason}, so none of it is read`
  const hint = 'keep bulk data in a file of its own'
  return unread(problem('env-file-too-large', { message, hint, position: { file } }))
}

function unread(why: Problem): Dotenv {
  return { assignments: new Map(), problems: [{ ...why, affects: [] }] }
}

/** No variable can hold a zero byte. UTF-16 with no byte order mark has them on every line. */
function withoutZeroBytes(lines: string[], report: Report): string[] {
  const hasZero = (line: string): boolean => line.includes('\0')
  const first = lines.findIndex(hasZero)
  if (first < 0) return lines
  const names = lines
    .filter(hasZero)
    .flatMap((line) => namesMeantBy(line.replaceAll('\0', '').replaceAll('\ufffd', '')) ?? [])
  const message =
    'lines with zero bytes are skipped, starting here (">>" in PowerShell appends UTF-16)'
  report(first, { ...NOT_UTF8, message }, names.length > 0 ? names : undefined)
  return lines.map((line) => (hasZero(line) ? '' : line))
}

function* otherFaults(
  name: string,
  template: string,
  earlier: Assignment | undefined,
): Generator<ValueFault> {
  if (earlier)
    yield {
      code: 'env-duplicate',
      message: `is set again, so line ${earlier.line} has no effect`,
      hint: 'remove one of them',
    }
  if (READ_AT_NODE_START.has(name))
    yield {
      code: 'env-too-late',
      message: 'is read when Node starts, so it reaches child processes only',
      hint: 'set it in the shell',
    }
  if (SHELL_SUBSTITUTION.test(template))
    yield {
      code: 'env-not-expanded',
      message: 'holds a $NAME or $(command), which stays as written',
      hint: 'a reference is ${NAME}, and single quotes mark it as text',
    }
}
