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
export interface Candidate extends EnvEntry {
  name: string
  origin: EnvOrigin
  /** The variables that it refers to, known once it has been evaluated. */
  uses: Set<string>
}

/** A value and the candidate that gave it. Either may be missing. */
export interface Evaluated {
  value?: string
  source?: Candidate
}

/** Picks a variable's value from its candidates, which are highest first. */
export type Choose = (
  candidates: readonly Candidate[],
  evaluate: (candidate?: Candidate) => Evaluated,
) => Evaluated

/** Merges `layers`, lowest first. It is pure and never throws, and the result is frozen. */
export function resolveEnv(layers: readonly EnvLayer[]): ResolvedEnv {
  return resolveLayers(layers, [])
}

/** Evaluates each variable when it is first needed, so references may come in any order. */
export function resolveLayers(
  layers: readonly EnvLayer[],
  declared: readonly string[],
  choose: Choose = ([highest], evaluate) => evaluate(highest),
): ResolvedEnv {
  const problems: Problem[] = []
  const candidates = collectCandidates(layers, problems)
  const chosen = new Map<string, Evaluated>()
  /** The references that are being followed, outermost first. */
  const chain: Candidate[] = []
  /** Below 0 once a limit is passed. Every further reference is then empty. */
  let charsLeft = MAX_EXPANDED_CHARS

  function valueOf(name: string): Evaluated {
    if (!candidates.has(name)) return {}
    if (!chosen.has(name)) chosen.set(name, choose(candidates.get(name)!, evaluate))
    return chosen.get(name)!
  }

  function evaluate(source?: Candidate): Evaluated {
    if (source?.template === undefined && !source?.derive) return { value: source?.value, source }
    const all = candidates.get(source.name)!
    let shadowed: Evaluated | undefined
    // In `PATH=${PATH}:bin`, a variable's own name means the value that it shadows.
    const lookUp = (name: string): string | undefined =>
      follow(source, name, () =>
        name === source.name
          ? (shadowed ??= evaluate(all[all.indexOf(source) + 1]))
          : valueOf(name),
      )
    chain.push(source)
    const value = compute(source, lookUp)
    chain.pop()
    return { value, source }
  }

  function compute(
    source: Candidate,
    lookUp: (name: string) => string | undefined,
  ): string | undefined {
    const { name: own, template = '', derive, origin } = source
    const isVariable = (name: string): boolean => candidates.has(name) || declared.includes(name)
    const bare = shellSubstitution(template, isVariable)
    if (bare) report(source, 'env-not-expanded', bare)
    if (!derive)
      return expand(template, {
        own,
        declared,
        lookUp,
        report: (...fault) => report(source, ...fault),
      })
    try {
      return derive(new Proxy<Environment>({}, { get: (_, name) => lookUp(String(name)) }))
    } catch (cause) {
      const message = `failed in the "${origin.layer}" layer: ${describeThrow(cause)}`
      report(source, 'env-layer-failed', { message, cause })
    }
  }

  /** The value of a reference to `name`. It is empty if that closes a cycle or passes a limit. */
  function follow(from: Candidate, name: string, evaluateIt: () => Evaluated): string | undefined {
    if (charsLeft < 0) return ''
    const isOwnName = name === from.name
    const cycleStart = chain.findIndex((earlier) => earlier.name === name)
    if (!isOwnName && cycleStart >= 0) {
      const cycle = [from, ...chain.slice(cycleStart)].map((step) => step.name).join(' -> ')
      report(from, 'env-reference-cycle', { message: `depends on itself: ${cycle}` })
      return ''
    }
    if (chain.length > MAX_DEPTH) return giveUp(from, `${MAX_DEPTH} references in a chain`)

    const { value, source } = evaluateIt()
    if (charsLeft < 0) return ''
    // Its own name counts as used only if the value is another layer's, such as the user's key
    // inside a value of the project's.
    if (!isOwnName || source?.origin.layer !== from.origin.layer) from.uses.add(name)
    for (const used of source?.uses ?? []) from.uses.add(used)
    // The names in `uses` take memory too, even where the values are empty.
    charsLeft -= (value?.length ?? 0) + (source?.uses.size ?? 0) * 8
    return charsLeft < 0 ? giveUp(from, `${MAX_EXPANDED_CHARS >> 20} MiB in all`) : value
  }

  function giveUp(source: Candidate, limit: string): string {
    charsLeft = -1
    report(source, 'env-expansion-limit', { message: `expands past the limit of ${limit}` })
    return ''
  }

  function report({ name, origin }: Candidate, code: ProblemCode, details: ProblemDetails): void {
    const message = `${name} ${details.message}`
    problems.push(
      problem(code, { ...details, message, position: originPosition(origin), variable: name }),
    )
  }

  const { freeze } = Object
  const values = recordOf<string>([])
  const variables = recordOf<EnvVariable>([])
  for (const [name, all] of candidates) {
    const { value, source } = valueOf(name)
    if (value === undefined) continue
    const others = all.filter((other) => other !== source)
    const shadowed = freeze(others.map((other) => freeze({ value: other.value, ...other.origin })))
    values[name] = value
    variables[name] = freeze({
      value,
      origin: source!.origin,
      shadowed,
      uses: freeze([...source!.uses]),
    })
  }
  return freeze({
    values: freeze(values),
    variables: freeze(variables),
    problems: freeze(problems),
  })
}

/** Each variable's candidates, highest first. A layer that fails adds nothing. */
function collectCandidates(
  layers: readonly EnvLayer[],
  problems: Problem[],
): Map<string, Candidate[]> {
  const all = new Map<string, Candidate[]>()
  for (const layer of layers) {
    try {
      for (const one of candidatesOf(layer)) all.set(one.name, [one, ...(all.get(one.name) ?? [])])
    } catch (cause) {
      const message = `the "${layer.name}" layer failed: ${describeCause(cause)}`
      problems.push(
        problem('env-layer-failed', { message, position: originPosition(layer), cause }),
      )
    }
  }
  return all
}

function candidatesOf({ name: layer, file, values }: EnvLayer): Candidate[] {
  const entries = Object.entries(typeof values === 'function' ? values() : values)
  return entries.flatMap(([name, given]) => {
    if (given === undefined) return []
    const entry: EnvEntry = typeof given === 'string' ? { value: given } : { ...given }
    if (typeof entry.value !== 'string' || entry.value.includes('\0'))
      throw new TypeError(`${name} must be text with no zero byte`)
    const origin = Object.freeze(file === undefined ? { layer } : { layer, file, line: entry.line })
    return { ...entry, name, origin, uses: new Set<string>() }
  })
}
