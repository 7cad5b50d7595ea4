import { groupBy } from './collections.ts'
import type { Problem } from './problem.ts'

/** How many problems with one code and severity get a line. */
export const MAX_PER_KIND = 5

/**
 * Keeps the first few problems of each kind, and all with a code in `keptCodes`. The last of the few
 * says how many more there are.
 */
export function condense(
  problems: readonly Problem[],
  keptCodes: readonly string[] = [],
): Problem[] {
  const kindOf = ({ code, severity }: Problem): string => `${code} ${severity}`
  const kinds = groupBy(problems, kindOf)
  return problems.flatMap((problem) => {
    if (keptCodes.includes(problem.code)) return problem
    const alike = kinds.get(kindOf(problem))!
    if (!alike.slice(0, MAX_PER_KIND).includes(problem)) return []
    const omitted = alike.length - MAX_PER_KIND
    if (omitted <= 0 || problem !== alike[MAX_PER_KIND - 1]) return problem
    return { ...problem, message: `${problem.message} (and ${omitted} more of this kind)` }
  })
}
