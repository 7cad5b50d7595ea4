// Which of a schema's complaints about a config stand, whatever its `!!js` expressions give.

import { holdsExpression, isExpression, mapExpressions } from '../config/entry.ts'
import { attempt } from '../report/cause.ts'
import { pathOf, type SchemaIssue } from './failures.ts'

/** Tried in each expression's place. A complaint that one of them ends depends on it. */
const STAND_INS = [undefined, '', 'text', 'http://localhost', 0, 1, 2 ** 31, true, false, [], {}]
/** The others may stop at their first complaint, and so hide one that still stands. */
const VENDORS_THAT_LIST_ALL = ['zod', 'valibot', 'arktype']

export interface Schema {
  vendor: string
  issuesOf(config: unknown): readonly SchemaIssue[]
}

/** `written` is the config with its expressions, and `evaluated` what it gives before the start. */
export function literalIssues(schema: Schema, written: unknown, evaluated: unknown): SchemaIssue[] {
  const configs = [evaluated, ...STAND_INS.map((value) => mapExpressions(written, () => value))]
  // A hand-written schema may throw at a value of the wrong type, which shows nothing.
  const results = configs.flatMap((config) => attempt(() => [schema.issuesOf(config)]) ?? [])
  const isLiteral = (issue: SchemaIssue): boolean => !reachesExpression(written, pathOf(issue))
  const keyOf = (issue: SchemaIssue): string => JSON.stringify([pathOf(issue), issue.message])
  const mayHide = (issues: readonly SchemaIssue[]): boolean =>
    !VENDORS_THAT_LIST_ALL.includes(schema.vendor) && !issues.every(isLiteral)

  const candidates = results.flat().filter(isLiteral)
  return [...new Map(candidates.map((issue) => [keyOf(issue), issue]))]
    .filter(([key]) =>
      results.every((issues) => mayHide(issues) || issues.map(keyOf).includes(key)),
    )
    .map(([, issue]) => issue)
}

function reachesExpression(value: unknown, [key, ...rest]: readonly string[]): boolean {
  if (key === undefined) return holdsExpression(value)
  return isExpression(value) || reachesExpression(Object(value)[key], rest)
}
