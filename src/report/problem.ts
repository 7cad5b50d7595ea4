import { isAbsolute, relative, sep } from 'node:path'
import { oneLine } from './escape.ts'
import { maskSecrets } from './secrets.ts'

/** A place in a file. Lines and columns count from 1. */
export interface Position {
  /** An absolute path. */
  file: string
  line?: number
  column?: number
}

export interface Problem {
  /** Stable across releases; docs/problems.md lists them. */
  code: string
  /** An error stops the start, and a warning does not. */
  severity: 'error' | 'warning'
  /** What is wrong, starting with the entry or variable at fault. */
  message: string
  /** The remedy, where one is known. */
  hint?: string
  position?: Position
  /** The entry's specifier, as the config spells it. */
  entry?: string
  /** What was thrown, untouched and so unmasked. */
  cause?: unknown
}

export function isFatal(problem: Problem): boolean {
  return problem.severity === 'error'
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

export function formatPosition({ file, line, column }: Position): string {
  return [displayPath(file), line, column].filter((part) => part !== undefined).join(':')
}

/** Every line that we print passes through here, so none holds a secret or a control character. */
export function formatLine(label: string, text: string): string {
  return `${label}: ${oneLine(maskSecrets(text))}`
}

export function formatProblem(label: string, { position, severity, message, hint }: Problem): string {
  const where = position ? `${formatPosition(position)}: ` : ''
  const kind = severity === 'warning' ? 'warning: ' : ''
  return formatLine(label, where + kind + message + (hint ? `; ${hint}` : ''))
}

/** Receives one labelled line, with its line end. */
export type Warn = (line: string) => void

export function warnOnStderr(line: string): void {
  process.stderr.write(line)
}

export function warnOf(label: string, problems: readonly Problem[], warn: Warn = warnOnStderr): void {
  const showsStacks = /^(?:1|true|yes|on)$/i.test(process.env.CORDIS_DEBUG ?? '')
  for (const problem of problems) {
    warn(`${formatProblem(label, problem)}\n`)
    const frames = showsStacks ? stackOf(problem.cause).filter((line) => /^\s+at /.test(line)) : []
    for (const frame of frames) warn(`${formatLine(label, frame)}\n`)
  }
}

export function stackOf(thrown: unknown): string[] {
  try {
    const { stack } = thrown as Error
    return stack!.split('\n')
  } catch {
    return []
  }
}
