// Decides which of an environment's problems stop the start, once all of its values are known.

import { condense, isFatal, problem, type Problem, withStrictness } from '../report/problem.ts'
import { isCiphertext } from '../report/secrets/names.ts'
import { maskProblems, Redactor } from '../report/secrets/redactor.ts'
import { stillEncrypted } from './dotenv/parse.ts'
import { type EnvLayer, type EnvVariable, originPosition } from './layers/layers.ts'
import { type LoadedEnv, secretsOf } from './loaded.ts'

/** A declared variable has at most one of these, and each gets its own line. */
const DECLARED_CODES: readonly string[] = ['env-missing', 'env-invalid']

/**
 * The problems to report, masked. `usedNames` gives the variables that the app uses, besides the
 * declared ones and our own. Without it, the app may use any variable.
 */
export function finalProblems(
  found: Problem[],
  env: LoadedEnv,
  layers: readonly EnvLayer[],
  usedNames?: () => string[],
): Problem[] {
  for (const [name, variable] of Object.entries(env.variables)) {
    for (const fault of stillEncrypted(name, variable.value, originPosition(variable.origin))) {
      // A plugin may decrypt any variable that no declared one needs.
      const isNeeded = isCiphertext(variable.value) && withUses(env.declaredNames, env).has(name)
      found.push({ ...fault, severity: isNeeded ? 'error' : 'warning', variable: name })
    }
    found.push(...setThoughComputed(name, variable))
  }
  if (found.length === 0) return []

  const isUsed = usedNames && found.some(isFatal) ? usedVariableTest(usedNames(), env) : undefined
  const judged = found.map((fault): Problem =>
    isFatal(fault) && isHarmless(fault, layers, isUsed) ? { ...fault, severity: 'warning' } : fault,
  )
  const listed = condense(withoutConsequences(judged), DECLARED_CODES)
  const redactor = new Redactor(() => [secretsOf(env)])
  return maskProblems(withStrictness(listed, env.settings.strict), redactor)
}

/** A launch value is no fault, since a child process inherits its parent's computed values. */
function setThoughComputed(name: string, { origin, shadowed }: EnvVariable): Problem[] {
  if (origin.layer !== 'computed') return []
  const message = `${name} is computed, and cannot be set`
  return shadowed
    .filter(({ layer }) => layer !== 'launch')
    .map((unused) => problem('env-computed', { message, position: originPosition(unused) }))
}

/** The app uses the variables that it names, and those that their values refer to. */
function usedVariableTest(usedNames: readonly string[], env: LoadedEnv): (name: string) => boolean {
  const names = ['CORDIS_*', ...env.declaredNames, ...usedNames]
  const isNamed = (name: string): boolean =>
    names.some((used) => (used.endsWith('*') ? name.startsWith(used.slice(0, -1)) : name === used))
  const referred = withUses(Object.keys(env.variables).filter(isNamed), env)
  return (name) => isNamed(name) || referred.has(name)
}

function withUses(names: readonly string[], { variables }: LoadedEnv): Set<string> {
  return new Set(names.flatMap((name) => [name, ...(variables[name]?.uses ?? [])]))
}

/** A fault harms nothing if its value is replaced, or if the app does not use the variable. */
function isHarmless(
  fault: Problem,
  layers: readonly EnvLayer[],
  isUsed?: (name: string) => boolean,
): boolean {
  const { code, affects, variable } = fault
  const isUnused = (name: string): boolean => isUsed !== undefined && !isUsed(name)
  // Past this limit, every reference is empty.
  if (code === 'env-expansion-limit') return false
  if (!affects) return variable !== undefined && isUnused(variable)
  // The variables are unknown, as for an unreadable file. Among other people's files that only warns.
  if (affects.length === 0) return isUsed !== undefined
  return affects.every((name) => isUnused(name) || isReplaced(name, fault, layers))
}

/** Whether a later line or a higher layer sets `name`, without referring to the faulty value. */
function isReplaced(name: string, { position }: Problem, layers: readonly EnvLayer[]): boolean {
  const own = layers.findIndex(({ file }) => file !== undefined && file === position?.file)
  return layers.slice(own).some((layer) => {
    if (!Object.hasOwn(layer.values, name)) return false
    const entry = Reflect.get(layer.values, name)
    if (entry === undefined) return false
    const isLater = layer !== layers[own] || entry.line > position!.line!
    const extendsItself = entry.template?.match(/\$\{\w+/g)?.includes(`\${${name}`)
    return isLater && !extendsItself
  })
}

/** A variable whose line or secret file is at fault needs no second line for being unset or invalid. */
function withoutConsequences(problems: readonly Problem[]): Problem[] {
  const causes = problems.filter((one) => isFatal(one) && !DECLARED_CODES.includes(one.code))
  const lost = new Set(causes.flatMap(({ affects, variable }) => affects ?? variable))
  return problems.filter((one) => !(DECLARED_CODES.includes(one.code) && lost.has(one.variable)))
}
