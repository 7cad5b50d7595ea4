import { describeThrow } from '../../report/cause.ts'
import type { ProblemCode } from '../../report/codes.ts'
import { problem, type Problem, type ProblemDetails } from '../../report/problem.ts'
import type { Environment } from '../../system/folders.ts'
import { expand } from '../dotenv/expand.ts'
import { type Candidate, originPosition } from './layers.ts'

const MAX_DEPTH = 64
const MAX_EXPANDED_CHARS = 4 << 20

/** For a declared variable, the highest layer's value may not do. */
export interface Declared {
  isDeclared(name: string): boolean
  /** `at` evaluates one candidate of the stack, or none for -1. */
  choose(name: string, stack: readonly Candidate[], at: (index: number) => Evaluated): Evaluated
}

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
  readonly #declared: Declared | undefined
  readonly #done = new Map<string, Evaluated>()
  readonly #chain: Frame[] = []
  #budget = MAX_EXPANDED_CHARS

  constructor(
    stacks: ReadonlyMap<string, readonly Candidate[]>,
    report: (problem: Problem) => void,
    declared?: Declared,
  ) {
    this.#stacks = stacks
    this.#report = report
    this.#declared = declared
  }

  variable(name: string): Evaluated {
    let result = this.#done.get(name)
    if (result) return result
    const stack = this.#stacks.get(name) ?? []
    const at = (index: number): Evaluated => this.#candidate(name, index)
    result = this.#declared?.isDeclared(name)
      ? this.#declared.choose(name, stack, at)
      : at(stack.length - 1)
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
      unset: (name) => {
        // Its declaration says whether it may be unset.
        if (this.#declared?.isDeclared(name)) return
        this.#addProblem(frame, 'env-reference-unset', {
          // `NAME=${NAME},more` may have nothing to extend.
          severity: name === frame.name ? 'warning' : 'error',
          message: `refers to ${name}, which is not set`,
          hint: `set it, or write \${${name}:-fallback}`,
        })
      },
      required: (name, value, why) =>
        this.#addProblem(frame, 'env-reference-required', {
          message: `requires ${name === frame.name ? 'a value' : name}, which is ${value === undefined ? 'not set' : 'empty'}`,
          hint: why.trim() || `set ${name}`,
        }),
      unsupported: () =>
        this.#addProblem(frame, 'env-not-expanded', {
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
      this.#addProblem(frame, 'env-layer-failed', { message, cause })
    }
  }

  /** Gives `frame` the value of `name`, unless that closes a cycle or passes a limit. */
  #reference(frame: Frame, name: string, evaluate: () => Evaluated): string | undefined {
    if (this.#budget < 0) return ''
    const start =
      name === frame.name ? -1 : this.#chain.findIndex((earlier) => earlier.name === name)
    if (start >= 0) {
      const cycle = [frame, ...this.#chain.slice(start)].map((step) => step.name).join(' -> ')
      this.#addProblem(frame, 'env-reference-cycle', { message: `depends on itself: ${cycle}` })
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
    this.#addProblem(frame, 'env-expansion-limit', {
      message: `expands past the limit of ${limit}`,
    })
    return ''
  }

  #addProblem({ name, candidate }: Frame, code: ProblemCode, details: ProblemDetails): void {
    const position = originPosition(candidate.origin)
    const message = `${name} ${details.message}`
    this.#report(problem(code, { ...details, message, position, variable: name }))
  }
}
