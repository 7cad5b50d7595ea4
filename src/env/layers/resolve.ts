import type { Problem } from '../../report/problem.ts'
import { capProblems } from '../problems.ts'
import { Evaluator, type Declared } from './evaluate.ts'
import {
  type Candidate,
  type EnvLayer,
  type EnvVariable,
  recordOf,
  type ResolvedEnv,
  stackLayers,
  type UnusedValue,
} from './layers.ts'

export type { EnvVariable, ResolvedEnv }

/** Merges `layers`, lowest first. It is pure and never throws, and the result is frozen. */
export function resolveEnv(layers: readonly EnvLayer[]): ResolvedEnv {
  const resolved = resolveLayers(layers)
  return Object.freeze({ ...resolved, problems: Object.freeze(capProblems(resolved.problems)) })
}

/** The list of problems may be as long as the layers. */
export function resolveLayers(layers: readonly EnvLayer[], declared?: Declared): ResolvedEnv {
  const problems: Problem[] = []
  const report = (problem: Problem): void => void problems.push(problem)
  const stacks = stackLayers(layers, report)
  const evaluator = new Evaluator(stacks, report, declared)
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
    problems: Object.freeze(problems),
  })
}

function unused({ origin, value }: Candidate): UnusedValue {
  return Object.freeze({ value, ...origin })
}
