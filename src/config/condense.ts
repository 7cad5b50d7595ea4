import type { Problem } from '../report/problem.ts'

/** How many problems of one kind get a line. */
export const MOST_OF_A_KIND = 5

/** Keeps the first few problems of each kind. The last of those says how many more there are. */
export function condense(problems: readonly Problem[]): Problem[] {
  const kinds = new Map<string, Problem[]>()
  for (const problem of problems) {
    const kind = `${problem.code} ${problem.severity}`
    if (!kinds.get(kind)?.push(problem)) kinds.set(kind, [problem])
  }
  const shown = new Map<Problem, Problem>()
  for (const all of kinds.values()) {
    for (const problem of all.slice(0, MOST_OF_A_KIND)) shown.set(problem, problem)
    if (all.length <= MOST_OF_A_KIND) continue
    const last = all[MOST_OF_A_KIND - 1]!
    const message = `${last.message} (and ${all.length - MOST_OF_A_KIND} more of this kind)`
    shown.set(last, { ...last, message })
  }
  return problems.flatMap((problem) => shown.get(problem) ?? [])
}
