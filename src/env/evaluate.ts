import { describeThrow } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import type { Environment } from '../system/folders.ts'
import { expand } from './dotenv/expand.ts'
import { type Candidate, originPosition } from './layers.ts'

const MAX_DEPTH = 64
const MAX_EXPANDED_CHARS = 4 << 20

/**
 * Gives the index of the candidate to use in place of the winner, if its value will not do. -1 is
 * none.
 */
export type Veto = (name: string, value: string, stack: readonly Candidate[]) => number | undefined

export interface Evaluated {
  value: string | undefined
  /** The candidate that gave it. */
  index: number
  uses: ReadonlySet<string>
}

interface Frame {
  name: string
  candidate: Candidate
  uses: Set<string>
}

const NO_NAMES: ReadonlySet<string> = new Set()

/**
 * Works out each variable once, when it is first needed, so that values may refer to each other in
 * any order.
 */
export class Evaluator {
  readonly #stacks: ReadonlyMap<string, readonly Candidate[]>
  readonly #report: (problem: Problem) => void
  readonly #veto: Veto | undefined
  readonly #done = new Map<string, Evaluated>()
  readonly #chain: Frame[] = []
  #budget = MAX_EXPANDED_CHARS

  constructor(
    stacks: ReadonlyMap<string, readonly Candidate[]>,
    report: (problem: Problem) => void,
    veto?: Veto,
  ) {
    this.#stacks = stacks
    this.#report = report
    this.#veto = veto
  }

  variable(name: string): Evaluated {
    let result = this.#done.get(name)
    if (result) return result
    const stack = this.#stacks.get(name) ?? []
    result = this.#candidate(name, stack.length - 1)
    const instead = result.value === undefined ? undefined : this.#veto?.(name, result.value, stack)
    if (instead !== undefined) result = this.#candidate(name, instead)
    this.#done.set(name, result)
    return result
  }

  #candidate(name: string, index: number): Evaluated {
    const candidate = this.#stacks.get(name)?.[index]
    if (candidate?.template === undefined && !candidate?.derive)
      return { value: candidate?.value, index, uses: NO_NAMES }
    const frame = { name, candidate, uses: new Set<string>() }
    let below: Evaluated | undefined
    // In `PATH=${PATH}:bin` a variable's own name means the value that it shadows.
    const lookUp = (other: string): string | undefined =>
      this.#reference(frame, other, () =>
        other === name ? (below ??= this.#candidate(name, index - 1)) : this.variable(other),
      )
    this.#chain.push(frame)
    const value = candidate.derive ? this.#derive(frame, lookUp) : this.#expand(frame, lookUp)
    this.#chain.pop()
    return { value, index, uses: frame.uses }
  }

  #expand(frame: Frame, lookUp: (name: string) => string | undefined): string {
    return expand(frame.candidate.template!, {
      lookUp,
      unset: (name) =>
        this.#addProblem(frame, {
          code: 'env-reference-unset',
          severity: 'warning',
          message: `refers to ${name}, which is not set`,
          hint: `set it, or write \${${name}:-fallback}`,
        }),
      required: (name, value, why) =>
        this.#addProblem(frame, {
          code: 'env-reference-required',
          severity: 'error',
          message: `requires ${name === frame.name ? 'a value' : name}, which is ${value === undefined ? 'not set' : 'empty'}`,
          hint: why.trim() || `set ${name}`,
        }),
      unsupported: () =>
        this.#addProblem(frame, {
          code: 'env-not-expanded',
          severity: 'warning',
          message: 'holds a "${" that stays as written',
          hint: 'write ${NAME} or ${NAME:-fallback}, or put the value in single quotes',
        }),
    })
  }

  #derive(frame: Frame, lookUp: (name: string) => string | undefined): string | undefined {
    try {
      return frame.candidate.derive!(
        new Proxy<Environment>({}, { get: (_, name) => lookUp(String(name)) }),
      )
    } catch (cause) {
      const message = `failed in the "${frame.candidate.origin.layer}" layer: ${describeThrow(cause)}`
      this.#addProblem(frame, { code: 'env-layer-failed', severity: 'error', message, cause })
    }
  }

  /** Gives `frame` the value of `name`, unless that closes a cycle or passes a limit. */
  #reference(frame: Frame, name: string, evaluate: () => Evaluated): string | undefined {
    if (this.#budget < 0) return ''
    const start =
      name === frame.name ? -1 : this.#chain.findIndex((earlier) => earlier.name === name)
    if (start >= 0) {
      const cycle = [frame, ...this.#chain.slice(start)].map((step) => step.name).join(' -> ')
      this.#addProblem(frame, {
        code: 'env-reference-cycle',
        severity: 'error',
        message: `depends on itself: ${cycle}`,
      })
      return ''
    }
    if (this.#chain.length > MAX_DEPTH)
      return this.#giveUp(frame, `${MAX_DEPTH} references in a chain`)
    const { value, index, uses } = evaluate()
    if (this.#budget < 0) return ''
    // Its own name counts when the value comes up from another layer, as a user's key would into a
    // project's file.
    if (
      name !== frame.name ||
      this.#stacks.get(name)![index]?.origin.layer !== frame.candidate.origin.layer
    )
      frame.uses.add(name)
    for (const used of uses) frame.uses.add(used)
    // The record of what was used takes memory too, even where the values are empty.
    this.#budget -= (value?.length ?? 0) + uses.size * 8
    return this.#budget < 0 ? this.#giveUp(frame, `${MAX_EXPANDED_CHARS >> 20} MiB in all`) : value
  }

  #giveUp(frame: Frame, limit: string): string {
    this.#budget = -1
    this.#addProblem(frame, {
      code: 'env-expansion-limit',
      severity: 'error',
      message: `expands past the limit of ${limit}`,
    })
    return ''
  }

  #addProblem({ name, candidate }: Frame, problem: Problem): void {
    this.#report({
      variable: name,
      position: originPosition(candidate.origin),
      ...problem,
      message: `${name} ${problem.message}`,
    })
  }
}
