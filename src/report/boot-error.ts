import { formatProblem, type Problem } from './problem.ts'
import { maskSecrets } from './secrets.ts'

/** Its message holds one labelled line for each problem, root causes first. */
export class BootError extends Error {
  override readonly name = 'BootError'
  readonly problems: Problem[]

  constructor(binName: string, problems: readonly Problem[]) {
    super(problems.map((problem) => formatProblem(binName, problem)).join('\n'))
    this.problems = problems.map(maskProblem)
  }
}

/** A copy that is safe to print whole: its text is masked, and `cause` is not enumerable. */
export function maskProblem({ cause, ...problem }: Problem): Problem {
  const masked = { ...problem, message: maskSecrets(problem.message) }
  if (problem.hint) masked.hint = maskSecrets(problem.hint)
  return cause === undefined ? masked : Object.defineProperty(masked, 'cause', { value: cause })
}

/** Not `instanceof`: a plugin may bring its own copy of this package. */
export function isBootError(thrown: unknown): thrown is BootError {
  return thrown instanceof Error && thrown.name === 'BootError' && Array.isArray((thrown as BootError).problems)
}
