// A problem as one line of text. Nothing here masks secrets: the reporter does that first.

import { isAbsolute, relative, sep } from 'node:path'
import { groupBy } from './collections.ts'
import type { AnyProblem, Position } from './problem.ts'

export function formatProblem(label: string, problem: AnyProblem): string {
  const { position, severity, message, hint } = problem
  const where = position ? `${formatPosition(position)}: ` : ''
  const kind = severity === 'warning' ? 'warning: ' : ''
  return formatLine(label, where + kind + message + (hint ? `; ${hint}` : ''))
}

/** For `CORDIS_LOG_FORMAT=json`. A line that is not about a problem has the severity `info`. */
export function formatJson(
  label: string,
  { code, severity, message, position, entry, hint }: Partial<AnyProblem>,
  frames: readonly string[] = [],
): string {
  const head = { time: new Date().toISOString(), label, code, severity: severity ?? 'info' }
  const stack = frames.length > 0 ? frames.map(oneLine) : undefined
  return escapeControls(
    JSON.stringify({ ...head, message: oneLine(message!), position, entry, hint, stack }),
  )
}

export function formatLine(label: string, text: string): string {
  return `${label}: ${oneLine(text)}`
}

export function formatPosition({ file, line, column }: Position): string {
  return [displayPath(file), line, column].filter((part) => part !== undefined).join(':')
}

/** Relative for a file under the working directory, else absolute. */
export function displayPath(file: string): string {
  try {
    const path = relative(process.cwd(), file)
    return path === '' || path.split(sep)[0] === '..' || isAbsolute(path) ? file : path
  } catch {
    return file // The working directory has been deleted.
  }
}

export function oneLine(text: string): string {
  const lines = text.split('\n').map((line) => line.trim())
  return escapeControls(lines.filter(Boolean).join(' ').replaceAll('\t', ' '))
}

/** Outside text must not move a terminal's cursor or forge a line. */
export function escapeControls(text: string): string {
  // C0 and C1 controls, the Unicode line separators, and the marks that reorder text. `\p{Cc}` would
  // load Unicode tables at every start.
  const controls = /[^ -~\xa0-\uffff]|[\u2028-\u202e\u2066-\u2069]/g
  return text.replace(controls, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number} ${number === 1 ? one : many}`
}

/** The first few names, and how many more there are. */
export function listSome(names: readonly string[], max = 5): string {
  const rest = names.length > max ? ` and ${names.length - max} more` : ''
  return names.slice(0, max).join(', ') + rest
}

/** The messages of these codes are the entry's name, followed by the cause. */
const ENTRY_FAILURE_CODES =
  /^(?:(?:import|start|child|effect|expression)-failed|package-missing|no-plugin|plugin-config-invalid)$/

/** Two problems keep a line each, since that is quick to read and gives both positions. */
const MIN_TO_MERGE = 3

/** Entries that fail for the same cause are reported on the first one's line. */
export function mergeSameFailures<P extends AnyProblem>(problems: readonly P[]): P[] {
  const groups = groupBy(problems, (found) => {
    const { code, severity, entry = '', message, hint = '' } = found
    if (!ENTRY_FAILURE_CODES.test(code)) return found
    return [code, severity, message.slice(entry.length), hint.replace(entry, '')].join('\n')
  })
  return [...groups.values()].flatMap((group) => {
    if (group.length < MIN_TO_MERGE) return group
    const [first, ...others] = group as [P, ...P[]]
    const names = listSome([...new Set(others.map(({ entry }) => entry!))])
    const secrets = group.flatMap((one) => one.secrets ?? [])
    const message = `${first.message}, and ${others.length} more entries fail alike (${names})`
    // The spread misses `cause` once masking has made it non-enumerable.
    return [{ ...first, cause: first.cause, secrets, message }]
  })
}
