// Merges layers into one value for each variable, and expands the references between them.

import { describeCause, describeThrow } from '../../report/cause.ts'
import type { ProblemCode } from '../../report/codes.ts'
import { problem, type Problem, type ProblemDetails } from '../../report/problem.ts'
import type { Environment } from '../../system/folders.ts'
import { expand, shellSubstitution } from '../dotenv/expand.ts'
import {
  type EnvEntry,
  type EnvLayer,
  type EnvOrigin,
  type EnvVariable,
  originPosition,
  recordOf,
  type ResolvedEnv,
} from './layers.ts'

export type { ResolvedEnv }

const MAX_DEPTH = 64
const MAX_EXPANDED_CHARS = 4 << 20

/** What one layer says about one variable. */
export interface Candidate extends Omit<EnvEntry, 'line'> {
  origin: EnvOrigin
}

export interface Evaluated {
  value: string | undefined
  /** The index of the candidate that gave it. */
  index: number
  uses: ReadonlySet<string>
}

/** A declared variable may take another candidate than the highest, such as its default. */
export interface ValueChooser {
  isDeclared(name: string): boolean
  /** `candidates` are lowest first. `evaluate(-1)` gives no value. */
  choose(
    name: string,
    candidates: readonly Candidate[],
    evaluate: (index: number) => Evaluated,
  ): Evaluated
}

/** A candidate that is being evaluated. */
interface Frame {
  name: string
  candidate: Candidate
  uses: Set<string>
}

type LookUp = (name: string) => string | undefined

/** Merges `layers`, lowest first. It is pure and never throws, and the result is frozen. */
export function resolveEnv(layers: readonly EnvLayer[]): ResolvedEnv {
  return resolveLayers(layers)
}

export function resolveLayers(layers: readonly EnvLayer[], chooser?: ValueChooser): ResolvedEnv {
  const resolver = new Resolver(chooser)
  for (const layer of layers) resolver.addLayer(layer)
  return resolver.resolve()
}

/** Evaluates each variable when it is first needed, so references may come in any order. */
class Resolver {
  readonly #chooser: ValueChooser | undefined
  /** Each variable's candidates, lowest first. */
  readonly #candidates = new Map<string, Candidate[]>()
  readonly #evaluated = new Map<string, Evaluated>()
  readonly #problems: Problem[] = []
  /** The references that are being followed, outermost first. */
  readonly #chain: Frame[] = []
  /** Below 0 once a limit is passed. Every further reference is then empty. */
  #charsLeft = MAX_EXPANDED_CHARS

  constructor(chooser?: ValueChooser) {
    this.#chooser = chooser
  }

  /** A layer that fails adds nothing. */
  addLayer(layer: EnvLayer): void {
    try {
      for (const [name, candidate] of candidatesOf(layer))
        this.#candidates.set(name, [...(this.#candidates.get(name) ?? []), candidate])
    } catch (cause) {
      const message = `the "${layer.name}" layer failed: ${describeCause(cause)}`
      this.#problems.push(
        problem('env-layer-failed', { message, position: originPosition(layer), cause }),
      )
    }
  }

  resolve(): ResolvedEnv {
    const { freeze } = Object
    const values = recordOf<string>([])
    const variables = recordOf<EnvVariable>([])
    for (const [name, candidates] of this.#candidates) {
      const { value, index, uses } = this.#evaluate(name)
      if (value === undefined) continue
      const { origin } = candidates[index]!
      const others = candidates.toSpliced(index, 1).reverse()
      const shadowed = freeze(
        others.map((other) => freeze({ value: other.value, ...other.origin })),
      )
      values[name] = value
      variables[name] = freeze({ value, origin, shadowed, uses: freeze([...uses]) })
    }
    return freeze({
      values: freeze(values),
      variables: freeze(variables),
      problems: freeze(this.#problems),
    })
  }

  #evaluate(name: string): Evaluated {
    if (this.#evaluated.has(name)) return this.#evaluated.get(name)!
    const candidates = this.#candidates.get(name) ?? []
    const result = this.#chooser?.isDeclared(name)
      ? this.#chooser.choose(name, candidates, (index) => this.#evaluateCandidate(name, index))
      : this.#evaluateCandidate(name, candidates.length - 1)
    this.#evaluated.set(name, result)
    return result
  }

  #evaluateCandidate(name: string, index: number): Evaluated {
    const candidate = this.#candidates.get(name)?.[index]
    const uses = new Set<string>()
    if (candidate?.template === undefined && !candidate?.derive)
      return { value: candidate?.value, index, uses }
    const frame = { name, candidate, uses }
    let shadowed: Evaluated | undefined
    const lookUp: LookUp = (other) => {
      if (other !== name) return this.#follow(frame, other, () => this.#evaluate(other))
      // In `PATH=${PATH}:bin`, a variable's own name means the value that it shadows.
      return this.#follow(
        frame,
        name,
        () => (shadowed ??= this.#evaluateCandidate(name, index - 1)),
      )
    }
    this.#chain.push(frame)
    const value = candidate.derive ? this.#derive(frame, lookUp) : this.#expand(frame, lookUp)
    this.#chain.pop()
    return { value, index, uses }
  }

  #expand(frame: Frame, lookUp: LookUp): string {
    const template = frame.candidate.template!
    const bare = shellSubstitution(
      template,
      (name) => this.#candidates.has(name) || Boolean(this.#chooser?.isDeclared(name)),
    )
    if (bare) this.#report(frame, 'env-not-expanded', bare)
    return expand(template, {
      lookUp,
      onUnset: (name) => {
        // Its declaration says whether it may be unset.
        if (this.#chooser?.isDeclared(name)) return
        this.#report(frame, 'env-reference-unset', {
          // `NAME=${NAME},more` may have nothing to extend.
          severity: name === frame.name ? 'warning' : 'error',
          message: `refers to ${name}, which is not set`,
          hint: `set it, or write \${${name}:-fallback}`,
        })
      },
      onRequired: (name, value, why) =>
        this.#report(frame, 'env-reference-required', {
          message: `requires ${name === frame.name ? 'a value' : name}, which is ${value === undefined ? 'not set' : 'empty'}`,
          hint: why.trim() || `set ${name}`,
        }),
      onUnsupported: () =>
        this.#report(frame, 'env-not-expanded', {
          message: 'holds a "${" that stays as written',
          hint: 'write ${NAME} or ${NAME:-fallback}, or put the value in single quotes',
        }),
    })
  }

  #derive(frame: Frame, lookUp: LookUp): string | undefined {
    const env = new Proxy<Environment>({}, { get: (_, name) => lookUp(String(name)) })
    try {
      return frame.candidate.derive!(env)
    } catch (cause) {
      const message = `failed in the "${frame.candidate.origin.layer}" layer: ${describeThrow(cause)}`
      this.#report(frame, 'env-layer-failed', { message, cause })
    }
  }

  /** The value of a reference to `name`. It is empty if that closes a cycle or passes a limit. */
  #follow(frame: Frame, name: string, evaluate: () => Evaluated): string | undefined {
    if (this.#charsLeft < 0) return ''
    const isOwnName = name === frame.name
    const cycleStart = this.#chain.findIndex((earlier) => earlier.name === name)
    if (!isOwnName && cycleStart >= 0) {
      const cycle = [frame, ...this.#chain.slice(cycleStart)].map((step) => step.name).join(' -> ')
      this.#report(frame, 'env-reference-cycle', { message: `depends on itself: ${cycle}` })
      return ''
    }
    if (this.#chain.length > MAX_DEPTH)
      return this.#giveUp(frame, `${MAX_DEPTH} references in a chain`)

    const { value, index, uses } = evaluate()
    if (this.#charsLeft < 0) return ''
    // Its own name counts as used only if the value is another layer's, such as the user's key
    // inside a value of the project's.
    const sourceLayer = this.#candidates.get(name)?.[index]?.origin.layer
    if (!isOwnName || sourceLayer !== frame.candidate.origin.layer) frame.uses.add(name)
    for (const used of uses) frame.uses.add(used)
    // The names in `uses` take memory too, even where the values are empty.
    this.#charsLeft -= (value?.length ?? 0) + uses.size * 8
    return this.#charsLeft < 0
      ? this.#giveUp(frame, `${MAX_EXPANDED_CHARS >> 20} MiB in all`)
      : value
  }

  #giveUp(frame: Frame, limit: string): string {
    this.#charsLeft = -1
    this.#report(frame, 'env-expansion-limit', { message: `expands past the limit of ${limit}` })
    return ''
  }

  #report({ name, candidate }: Frame, code: ProblemCode, details: ProblemDetails): void {
    const position = originPosition(candidate.origin)
    const message = `${name} ${details.message}`
    this.#problems.push(problem(code, { ...details, message, position, variable: name }))
  }
}

function candidatesOf({ name: layer, file, values }: EnvLayer): Map<string, Candidate> {
  const candidates = new Map<string, Candidate>()
  for (const [name, given] of Object.entries(typeof values === 'function' ? values() : values)) {
    if (given === undefined) continue
    const entry: EnvEntry = typeof given === 'string' ? { value: given } : { ...given }
    if (typeof entry.value !== 'string' || entry.value.includes('\0'))
      throw new TypeError(`${name} must be text with no zero byte`)
    const origin = file === undefined ? { layer } : { layer, file, line: entry.line }
    candidates.set(name, { ...entry, origin: Object.freeze(origin) })
  }
  return candidates
}
