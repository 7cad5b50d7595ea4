import type { Problem } from '../report/problem.ts'
import { Evaluator, type Veto } from './evaluate.ts'
import { type Candidate, type EnvLayer, type EnvOrigin, recordOf, stackLayers } from './layers.ts'
import { ProblemList } from './problem-list.ts'

/** A value that was not used, as it was written. */
export interface UnusedValue extends EnvOrigin {
  value: string
}

export interface EnvVariable {
  value: string
  origin: EnvOrigin
  /** What the other layers said, highest first. */
  shadowed: readonly UnusedValue[]
  /**
   * The variables that this value drew on, directly or through others. Some may be unset. Its own
   * name means a lower layer's.
   */
  uses: readonly string[]
}

export interface ResolvedEnv {
  values: Readonly<Record<string, string>>
  variables: Readonly<Record<string, EnvVariable>>
  problems: readonly Problem[]
}

/** Merges `layers`, lowest first. It is pure and never throws, and the result is frozen. */
export function resolveEnv(layers: readonly EnvLayer[]): ResolvedEnv {
  return resolveLayers(layers)
}

export function resolveLayers(layers: readonly EnvLayer[], veto?: Veto): ResolvedEnv {
  const problems = new ProblemList()
  const report = (problem: Problem): void => problems.add(problem)
  const stacks = stackLayers(layers, report)
  const evaluator = new Evaluator(stacks, report, veto)
  const values = recordOf<string>([])
  const variables = recordOf<EnvVariable>([])
  for (const [name, stack] of stacks) {
    const { value, index, uses } = evaluator.variable(name)
    if (value === undefined) continue
    const shadowed = Object.freeze(
      stack
        .filter((_, other) => other !== index)
        .map(unused)
        .reverse(),
    )
    values[name] = value
    variables[name] = Object.freeze({
      value,
      origin: stack[index]!.origin,
      shadowed,
      uses: Object.freeze([...uses]),
    })
  }
  return Object.freeze({
    values: Object.freeze(values),
    variables: Object.freeze(variables),
    problems: Object.freeze(problems.all()),
  })
}

function unused({ origin, value }: Candidate): UnusedValue {
  return Object.freeze({ value, ...origin })
}
