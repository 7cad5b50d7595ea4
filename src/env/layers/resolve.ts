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

/**
 * A declared variable may take another candidate than the highest, such as its default.
 * `candidates` are lowest first. `evaluate(-1)` gives no value.
 */
export type Choose = (
  name: string,
  candidates: readonly Candidate[],
  evaluate: (index: number) => Evaluated,
) => Evaluated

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

/** Evaluates each variable when it is first needed, so references may come in any order. */
export function resolveLayers(
  layers: readonly EnvLayer[],
  declared: ReadonlyMap<string, unknown> = new Map(),
  choose?: Choose,
): ResolvedEnv {
  const problems: Problem[] = []
  const candidates = collectCandidates(layers, problems)
  const evaluated = new Map<string, Evaluated>()
  /** The references that are being followed, outermost first. */
  const chain: Frame[] = []
  /** Below 0 once a limit is passed. Every further reference is then empty. */
  let charsLeft = MAX_EXPANDED_CHARS

  function evaluate(name: string): Evaluated {
    if (evaluated.has(name)) return evaluated.get(name)!
    const all = candidates.get(name) ?? []
    const result = declared.has(name)
      ? choose!(name, all, (index) => evaluateCandidate(name, index))
      : evaluateCandidate(name, all.length - 1)
    evaluated.set(name, result)
    return result
  }

  function evaluateCandidate(name: string, index: number): Evaluated {
    const candidate = candidates.get(name)?.[index]
    const uses = new Set<string>()
    if (candidate?.template === undefined && !candidate?.derive)
      return { value: candidate?.value, index, uses }
    const frame = { name, candidate, uses }
    let shadowed: Evaluated | undefined
    // In `PATH=${PATH}:bin`, a variable's own name means the value that it shadows.
    const lookUp: LookUp = (other) =>
      follow(frame, other, () =>
        other === name ? (shadowed ??= evaluateCandidate(name, index - 1)) : evaluate(other),
      )
    chain.push(frame)
    const value = candidate.derive ? derive(frame, lookUp) : expandTemplate(frame, lookUp)
    chain.pop()
    return { value, index, uses }
  }

  function expandTemplate(frame: Frame, lookUp: LookUp): string {
    const template = frame.candidate.template!
    const bare = shellSubstitution(template, (name) => candidates.has(name) || declared.has(name))
    if (bare) report(frame, 'env-not-expanded', bare)
    return expand(template, {
      lookUp,
      onUnset(name) {
        // Its declaration says whether it may be unset.
        if (declared.has(name)) return
        report(frame, 'env-reference-unset', {
          // `NAME=${NAME},more` may have nothing to extend.
          severity: name === frame.name ? 'warning' : 'error',
          message: `refers to ${name}, which is not set`,
          hint: `set it, or write \${${name}:-fallback}`,
        })
      },
      onRequired: (name, value, why) =>
        report(frame, 'env-reference-required', {
          message: `requires ${name === frame.name ? 'a value' : name}, which is ${value === undefined ? 'not set' : 'empty'}`,
          hint: why.trim() || `set ${name}`,
        }),
      onUnsupported: () =>
        report(frame, 'env-not-expanded', {
          message: 'holds a "${" that stays as written',
          hint: 'write ${NAME} or ${NAME:-fallback}, or put the value in single quotes',
        }),
    })
  }

  function derive(frame: Frame, lookUp: LookUp): string | undefined {
    const env = new Proxy<Environment>({}, { get: (_, name) => lookUp(String(name)) })
    try {
      return frame.candidate.derive!(env)
    } catch (cause) {
      const message = `failed in the "${frame.candidate.origin.layer}" layer: ${describeThrow(cause)}`
      report(frame, 'env-layer-failed', { message, cause })
    }
  }

  /** The value of a reference to `name`. It is empty if that closes a cycle or passes a limit. */
  function follow(frame: Frame, name: string, evaluateIt: () => Evaluated): string | undefined {
    if (charsLeft < 0) return ''
    const isOwnName = name === frame.name
    const cycleStart = chain.findIndex((earlier) => earlier.name === name)
    if (!isOwnName && cycleStart >= 0) {
      const cycle = [frame, ...chain.slice(cycleStart)].map((step) => step.name).join(' -> ')
      report(frame, 'env-reference-cycle', { message: `depends on itself: ${cycle}` })
      return ''
    }
    if (chain.length > MAX_DEPTH) return giveUp(frame, `${MAX_DEPTH} references in a chain`)

    const { value, index, uses } = evaluateIt()
    if (charsLeft < 0) return ''
    // Its own name counts as used only if the value is another layer's, such as the user's key
    // inside a value of the project's.
    const sourceLayer = candidates.get(name)?.[index]?.origin.layer
    if (!isOwnName || sourceLayer !== frame.candidate.origin.layer) frame.uses.add(name)
    for (const used of uses) frame.uses.add(used)
    // The names in `uses` take memory too, even where the values are empty.
    charsLeft -= (value?.length ?? 0) + uses.size * 8
    return charsLeft < 0 ? giveUp(frame, `${MAX_EXPANDED_CHARS >> 20} MiB in all`) : value
  }

  function giveUp(frame: Frame, limit: string): string {
    charsLeft = -1
    report(frame, 'env-expansion-limit', { message: `expands past the limit of ${limit}` })
    return ''
  }

  function report({ name, candidate }: Frame, code: ProblemCode, details: ProblemDetails): void {
    const position = originPosition(candidate.origin)
    const message = `${name} ${details.message}`
    problems.push(problem(code, { ...details, message, position, variable: name }))
  }

  const { freeze } = Object
  const values = recordOf<string>([])
  const variables = recordOf<EnvVariable>([])
  for (const [name, all] of candidates) {
    const { value, index, uses } = evaluate(name)
    if (value === undefined) continue
    const { origin } = all[index]!
    const others = all.toSpliced(index, 1).reverse()
    const shadowed = freeze(others.map((other) => freeze({ value: other.value, ...other.origin })))
    values[name] = value
    variables[name] = freeze({ value, origin, shadowed, uses: freeze([...uses]) })
  }
  return freeze({
    values: freeze(values),
    variables: freeze(variables),
    problems: freeze(problems),
  })
}

/** Each variable's candidates, lowest first. A layer that fails adds nothing. */
function collectCandidates(
  layers: readonly EnvLayer[],
  problems: Problem[],
): Map<string, Candidate[]> {
  const all = new Map<string, Candidate[]>()
  for (const layer of layers) {
    try {
      for (const [name, one] of candidatesOf(layer)) all.set(name, [...(all.get(name) ?? []), one])
    } catch (cause) {
      const message = `the "${layer.name}" layer failed: ${describeCause(cause)}`
      problems.push(
        problem('env-layer-failed', { message, position: originPosition(layer), cause }),
      )
    }
  }
  return all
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
