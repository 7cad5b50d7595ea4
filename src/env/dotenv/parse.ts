// Reads a `.env` file. Node's own parser differs between versions and drops variables silently,
// and no library reports a doubtful line.

import { type Position, problem, type Problem } from '../../report/problem.ts'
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

const MAX_FILE_BYTES = 1 << 20
/** Setting variables takes quadratic time, since the system scans them all for each one. */
const MAX_VARIABLES = 10_000

/**
 * No file may set these. The mode and the snapshot mode choose which files are read, and a
 * checked-out file must not open a port to the network.
 */
const LAUNCH_ONLY = ['CORDIS_SNAPSHOT', 'CORDIS_MODE', 'CORDIS_HTTP_HOST']
const READ_AT_NODE_START =
  /^NODE_(?:OPTIONS|EXTRA_CA_CERTS|PATH|DEBUG|ICU_DATA|USE_ENV_PROXY|(?:DISABLE_)?COMPILE_CACHE)$/

export interface Assignment {
  value: string
  line: number
  /** The text to expand, if the value may refer to another variable. */
  template?: string
}

export interface Dotenv {
  assignments: Map<string, Assignment>
  /** An error is an assignment that is skipped, or may be misread. None of them shows a value. */
  problems: Problem[]
}

export function readEnvFile(file: string): FileRead {
  // Under `--permission` we cannot even learn whether a file that was not granted exists.
  if (!mayRead(file)) return { failure: 'missing', reason: 'was not granted' }
  return readFileWithin(file, MAX_FILE_BYTES)
}

/** `expandsBareNames` takes `$NAME` for a reference too, as dotenv-expand does. */
export function readDotenv(file: string, read: FileRead, expandsBareNames = false): Dotenv {
  if ('bytes' in read) return parseDotenv(file, read.bytes, expandsBareNames)
  if (read.failure === 'missing') return { assignments: new Map(), problems: [] }
  if (read.failure === 'too-large') return tooLarge(file, read.reason)
  // A folder only warns, since Python's virtual environments are often called `.env`.
  const severity = read.isFolder ? 'warning' : undefined
  return unread(file, {
    code: 'env-file-unreadable',
    severity,
    message: `this file ${read.reason}`,
  })
}

export function parseDotenv(file: string, bytes: Buffer, expandsBareNames = false): Dotenv {
  const assignments = new Map<string, Assignment>()
  const problems: Problem[] = []
  const report: Report = (index, { code, message, hint, severity }, affects) => {
    const position = { file, line: index + 1 }
    // A line that affects no variable is a title or a comment, and only warns.
    const details = { message, hint, position, severity: affects ? severity : 'warning' } as const
    problems.push(problem(code, { ...details, affects }))
  }
  const lines = withoutZeroBytes(toText(bytes).split(/\r\n?|\n/), report)
  for (let index = 0; index < lines.length; index++) {
    const line = lines[index]!
    if (/^\s*(?:#|$)/.test(line)) continue
    const [, name, rest] = ASSIGNMENT.exec(line) ?? []
    if (name === undefined) {
      const last = endOfKeyBlock(lines, index)
      // A PEM block with no name was meant for some variable, but we cannot know which.
      report(index, whySkipped(line), namesMeantBy(line) ?? (last > index ? [] : undefined))
      index = last
      continue
    }

    const reportValue = (fault: ValueFault): void => {
      const affects = [name, ...(fault.swallowed ?? [])]
      report(index, { ...fault, message: `${name} ${fault.message}` }, affects)
    }
    const { template: written, last, fault } = scanValue(rest!, lines, index)
    const value = written.replaceAll(LITERAL_DOLLAR, '$')
    if (isGarbled(value)) {
      reportValue(NOT_UTF8)
    } else if (LAUNCH_ONLY.includes(name.toUpperCase())) {
      const hint = 'set it in the shell, or with --env'
      if (value)
        reportValue({ code: 'env-launch-only', message: 'cannot be set in a .env file', hint })
    } else {
      const template = expandsBareNames ? written.replace(/\$([a-z_]\w*)/gi, '$${$1}') : written
      if (fault) reportValue(fault)
      if (READ_AT_NODE_START.test(name)) reportValue(TOO_LATE)
      if (assignments.has(name)) {
        const message = `is set again, so line ${assignments.get(name)!.line} has no effect`
        reportValue({ code: 'env-duplicate', message, hint: 'remove one of them' })
      }
      const mayRefer = /\$[{(a-z_]/i.test(template)
      assignments.set(name, { value, line: index + 1, template: mayRefer ? template : undefined })
    }
    if (assignments.size > MAX_VARIABLES)
      return tooLarge(file, `sets more than the limit of ${MAX_VARIABLES} variables`)
    index = last
  }
  return { assignments, problems }
}

/** dotenvx keeps such values in a file, and gives the decrypted ones to the command that it runs. */
export function stillEncrypted(name: string, value: string, position?: Position): Problem[] {
  if (!value.startsWith('encrypted:')) return []
  const hint = 'start the app through the tool that decrypts it, such as "dotenvx run --"'
  return [problem('env-encrypted', { message: `${name} is still encrypted`, hint, position })]
}

type Report = (index: number, fault: ValueFault, affects: readonly string[] | undefined) => void

const TOO_LATE: ValueFault = {
  code: 'env-too-late',
  message: 'is read when Node starts, so it reaches child processes only',
  hint: 'set it in the shell',
}

const NOT_UTF8: ValueFault = {
  code: 'env-encoding',
  message: 'is skipped, because its value is not UTF-8',
  hint: SAVE_AS_UTF8,
}

function whySkipped(line: string): ValueFault {
  if (isGarbled(line))
    return { ...NOT_UTF8, message: 'this line is skipped, because it is not UTF-8' }
  const hint = 'write NAME=value, or start a comment with #'
  return { code: 'env-line-skipped', message: 'this line is skipped', hint }
}

function tooLarge(file: string, reason: string): Dotenv {
  const message = `this file ${reason}, so none of it is read`
  const hint = 'keep bulk data in a file of its own'
  return unread(file, { code: 'env-file-too-large', message, hint })
}

function unread(file: string, { code, ...details }: ValueFault): Dotenv {
  const why = problem(code, { ...details, position: { file }, affects: [] })
  return { assignments: new Map(), problems: [why] }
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
