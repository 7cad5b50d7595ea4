import { isFatal, type Problem } from '../report/problem.ts'

export { capProblems } from './problems.ts'

const MAX_LISTED = 20

/**
 * The wrong file given as a `.env` has a fault on every line. This lists the first few, and counts
 * the rest.
 */
export class ProblemList {
  readonly #listed: Problem[] = []
  #unlisted = 0
  #hidesAnError = false

  add(problem: Problem): void {
    if (this.#listed.length < MAX_LISTED) return void this.#listed.push(problem)
    this.#unlisted++
    this.#hidesAnError ||= isFatal(problem)
  }

  all(): Problem[] {
    if (this.#unlisted === 0) return this.#listed
    const severity = this.#hidesAnError ? 'error' : 'warning'
    return [
      ...this.#listed,
      { code: 'env-more-problems', severity, message: `and ${this.#unlisted} more like these` },
    ]
  }
}
