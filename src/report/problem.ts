import { type ProblemCode, SEVERITIES } from './codes.ts'
import { groupBy } from './collections.ts'

/** A place in a file. Lines and columns count from 1. */
export interface Position {
  /** An absolute path. */
  file: string
  line?: number
  column?: number
}

export interface Problem<Code extends string = ProblemCode> {
  /** Stable across releases; docs/problems.md lists them. */
  code: Code
  /** An error stops the start, and a warning does not. */
  severity: 'error' | 'warning'
  /** What is wrong, starting with the entry or variable at fault. */
  message: string
  /** The remedy, where one is known. */
  hint?: string
  position?: Position
  /** The entry's specifier, as the config spells it. */
  entry?: string
  /** What was thrown, untouched and so unmasked. */
  cause?: unknown
  /** @internal The variable at fault. */
  variable?: string
  /** @internal The variables that a fault in a `.env` file puts in doubt. Empty if unknown. */
  affects?: readonly string[]
  /** @internal The import may work in a process that has a TypeScript loader. */
  needsHostLoader?: boolean
  /** @internal Another bin may have what the check lacks. */
  needsHost?: boolean
  /** @internal The entry works, but probably not as its author meant. */
  isAdvice?: boolean
  /** @internal A preview cannot tell whether the start would meet it. */
  isUncertain?: boolean
  /** @internal The origin of the patch that caused it. Masking removes the field. */
  patchOrigin?: { kind: string; bundle?: string }
  /** @internal The id of the entry or the patch at fault. Masking removes the field. */
  id?: string
  /** @internal The record of the entry at fault. Masking removes the field. */
  subject?: object
  /** @internal Values to mask in this problem only. Masking removes the field. */
  secrets?: readonly string[]
}

/** A user's own `BootError` may carry codes that are not ours. */
export type AnyProblem = Problem<string>

/** The one way to make a problem. Its code decides its severity, unless `details` has one. */
export function problem(
  code: ProblemCode,
  { severity = SEVERITIES[code], ...details }: ProblemDetails,
): Problem {
  return { code, severity, ...details }
}

export type ProblemDetails = Omit<Problem, 'code' | 'severity'> & Partial<Pick<Problem, 'severity'>>

type Judged = Pick<Problem, 'severity'>

export function isFatal({ severity }: Judged): boolean {
  return severity === 'error'
}

export function isWarning({ severity }: Judged): boolean {
  return severity === 'warning'
}

/** In strict mode, a warning stops the start too. */
export function withStrictness(problems: readonly Problem[], isStrict: boolean): Problem[] {
  return problems.map((problem) =>
    isStrict && !problem.isUncertain ? { ...problem, severity: 'error' } : problem,
  )
}

export function errorsFirst<P extends Judged>(problems: readonly P[]): P[] {
  return [...problems.filter(isFatal), ...problems.filter(isWarning)]
}

/** The same for two problems that would print the same line. */
export function problemKey({ position, severity, message, hint }: AnyProblem): string {
  return [position?.file, position?.line, position?.column, severity, message, hint].join('\n')
}

/** A file that is included twice has each of its faults twice. */
export function distinct(problems: readonly Problem[]): Problem[] {
  return [...new Map(problems.map((problem) => [problemKey(problem), problem])).values()]
}

/** Adds to its hint. */
export function withHint(found: Problem, ...more: (string | undefined)[]): Problem {
  const hint = [found.hint, ...more].filter(Boolean).join('; ').replaceAll('"?; ', '"? ')
  return { ...found, hint: hint || undefined }
}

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
