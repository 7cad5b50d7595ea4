import { framesOf } from './cause.ts'
import { formatJson, formatLine, formatProblem, mergeSameFailures } from './line.ts'
import type { AnyProblem, Problem } from './problem.ts'
import { maskProblem, maskProblems, Redactor } from './secrets/redactor.ts'

/** Receives one labelled line, with its line end. */
export type Warn = (line: string) => void

/** Prints everything that we say: with the label, masked, and on one line each. */
export interface Reporter {
  readonly redactor: Redactor
  /** `about` gives the severity and the entry for JSON, and `secrets` to mask in this line. */
  line: (text: string, about?: Partial<Problem>) => void
  problems(problems: readonly Problem[]): void
  /** Makes the error for the caller to throw, and prints nothing. */
  error(problems: readonly Problem[]): BootError
}

/** `settings` is called each time that something is printed. */
export function createReporter(
  label: string,
  redactor: Redactor,
  settings: () => { logFormat: string | undefined; debug: boolean },
  warn: Warn = (line) => process.stderr.write(line),
): Reporter {
  const isJson = (): boolean => settings().logFormat === 'json'
  return {
    redactor,
    line(text, about) {
      const message = redactor.masker()(text, about)
      warn(`${isJson() ? formatJson(label, { ...about, message }) : formatLine(label, message)}\n`)
    },
    problems(problems) {
      if (problems.length === 0) return
      const mask = redactor.masker()
      const [hasStacks, asJson] = [settings().debug, isJson()]
      for (const problem of asJson ? problems : mergeSameFailures(problems)) {
        const masked = maskProblem(problem, mask)
        const frames = hasStacks ? framesOf(problem.cause).map((one) => mask(one, problem)) : []
        const lines = asJson
          ? [formatJson(label, masked, frames)]
          : [formatProblem(label, masked), ...frames.map((frame) => formatLine(label, frame))]
        for (const line of lines) warn(`${line}\n`)
      }
    },
    error: (problems) => new BootError(label, problems, redactor),
  }
}

/** Its message holds the labelled lines of its problems, root causes first. */
export class BootError extends Error {
  override readonly name = 'BootError'
  readonly problems: Problem[]

  constructor(binName: string, problems: readonly AnyProblem[])
  /** @internal */
  constructor(binName: string, problems: readonly AnyProblem[], redactor: Redactor)
  constructor(binName: string, problems: readonly AnyProblem[], redactor = new Redactor()) {
    const masked = maskProblems(problems, redactor)
    const lines = mergeSameFailures(masked).map((problem) => formatProblem(binName, problem))
    super(lines.join('\n'))
    this.problems = masked as Problem[]
  }
}

/** The problems of a `BootError`. It goes by name, since a plugin may have its own copy of the class. */
export function problemsIn(thrown: unknown): Problem[] | undefined {
  if (!(thrown instanceof Error) || thrown.name !== 'BootError') return
  const { problems } = thrown as BootError
  return Array.isArray(problems) ? problems : undefined
}

const REPORTED = Symbol('reported')

/** Marks an error that has been printed, so that it does not end the app if nobody catches it. */
export function markReported<Thrown>(thrown: Thrown): Thrown {
  Reflect.defineProperty(Object(thrown), REPORTED, { value: true })
  return thrown
}

export function isReported(thrown: unknown): boolean {
  return REPORTED in Object(thrown)
}
