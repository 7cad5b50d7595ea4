// What is judged once the whole environment is known, and how a long list of faults is cut short.

import { isFatal, problem, type Problem } from '../report/problem.ts'
import type { DotenvProblem } from './dotenv/parse.ts'
import { type EnvLayer, type EnvOrigin, originPosition, type ResolvedEnv } from './layers/layers.ts'

const MAX_LISTED = 20
/** There is at most one of these for each declaration. */
const ALWAYS_LISTED: readonly string[] = ['env-missing', 'env-invalid']

type ValueInUse = readonly [name: string, { value: string; origin: Omit<EnvOrigin, 'layer'> }]

/**
 * The wrong file given as a `.env` has a fault on every line. This keeps the first few of each
 * kind, and counts the rest.
 */
export function capProblems(problems: readonly Problem[]): Problem[] {
  const counts = new Map<string, number>()
  const listed: Problem[] = []
  const unlisted: Problem[] = []
  for (const one of problems) {
    const kind = `${one.severity} ${one.code}`
    counts.set(kind, (counts.get(kind) ?? 0) + 1)
    if (counts.get(kind)! <= MAX_LISTED || ALWAYS_LISTED.includes(one.code)) listed.push(one)
    else unlisted.push(one)
  }
  if (unlisted.length === 0) return listed
  const severity = unlisted.some(isFatal) ? 'error' : 'warning'
  const message = `and ${unlisted.length} more like these`
  return [...listed, problem('env-more-problems', { severity, message })]
}

/** dotenvx keeps such values in a file, and gives the decrypted ones to the command that it runs. */
export function stillEncrypted(variables: readonly ValueInUse[]): Problem[] {
  return variables
    .filter(([, { value }]) => value.startsWith('encrypted:'))
    .map(([name, { origin }]) =>
      problem('env-encrypted', {
        message: `${name} is still encrypted`,
        hint: 'start the app through the tool that decrypts it, such as "dotenvx run --"',
        position: originPosition(origin),
      }),
    )
}

/** A child inherits its parent's computed values, from the launch environment or a supervisor. */
export function setThoughComputed({ variables }: ResolvedEnv): Problem[] {
  const computed = Object.entries(variables).filter(([, { origin }]) => origin.layer === 'computed')
  return computed.flatMap(([name, { shadowed }]) =>
    shadowed
      .filter(({ layer }) => layer !== 'launch' && layer !== 'computed')
      .map((unused) =>
        problem('env-computed', {
          message: `${name} is computed, and cannot be set`,
          position: originPosition(unused),
        }),
      ),
  )
}

/**
 * Turns an error into a warning where it harms nothing: a higher layer or a later line replaces the
 * value, or the app does not use the variable. With no `isUsed`, the app may use any variable.
 */
export function withHarmlessAsWarnings(
  problems: readonly DotenvProblem[],
  layers: readonly EnvLayer[],
  isUsed?: (name: string) => boolean,
): DotenvProblem[] {
  const isHarmless = (one: DotenvProblem): boolean => {
    // Past this limit, every reference is empty.
    if (one.code === 'env-expansion-limit') return false
    if (one.affects?.length === 0) return isUsed !== undefined
    if (one.affects)
      return one.affects.every((name) => isReplaced(name, one, layers) || isUsed?.(name) === false)
    return one.variable !== undefined && isUsed?.(one.variable) === false
  }
  return problems.map((one) =>
    isFatal(one) && isHarmless(one) ? { ...one, severity: 'warning' } : one,
  )
}

/** A variable whose line or secret file is at fault needs no second line for being unset. */
export function withoutConsequences(problems: readonly DotenvProblem[]): Problem[] {
  const lost = new Set(problems.filter(isFatal).flatMap(({ affects = [] }) => affects))
  return problems
    .filter(({ code, variable }) => !(ALWAYS_LISTED.includes(code) && lost.has(variable!)))
    .map(({ affects: _, ...one }) => one)
}

/** Whether a variable is one of `names`, or one that they refer to. A name may end in `*`. */
export function usedTest(
  names: readonly string[],
  { variables }: ResolvedEnv,
): (name: string) => boolean {
  const prefixes = names.filter((name) => name.endsWith('*')).map((name) => name.slice(0, -1))
  const isNamed = (name: string): boolean =>
    names.includes(name) || prefixes.some((prefix) => name.startsWith(prefix))
  const referred = new Set(
    Object.entries(variables).flatMap(([name, { uses }]) => (isNamed(name) ? uses : [])),
  )
  return (name) => isNamed(name) || referred.has(name)
}

/** `NAME=${NAME},more` extends a value, and so does not replace it. */
function isReplaced(name: string, { position }: Problem, layers: readonly EnvLayer[]): boolean {
  const own = layers.findIndex(({ file }) => file !== undefined && file === position?.file)
  if (own < 0) return false
  return layers.slice(own).some(({ values }, above) => {
    const entry = Object.hasOwn(values, name) ? Reflect.get(values, name) : undefined
    if (entry === undefined || (above === 0 && entry.line <= position!.line!)) return false
    return !entry.template?.match(/\$\{\w+/g)?.includes(`\${${name}`)
  })
}
