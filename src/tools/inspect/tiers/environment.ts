import type {
  DescribedDeclarations,
  VariableDescription,
} from '../../../env/declarations/describe.ts'
import type { EnvOrigin, EnvVariable } from '../../../env/layers/layers.ts'
import { type LoadedEnv, secretsOf } from '../../../env/loaded.ts'
import { checksumVariables, SETTING_TYPES } from '../../../env/settings.ts'
import { envState } from '../../../env/state.ts'
import type { Problem } from '../../../report/problem.ts'
import { MASK } from '../../../report/secrets/names.ts'
import { type Mask, Redactor } from '../../../report/secrets/redactor.ts'
import {
  type Declarations,
  type EnvironmentFacts,
  resolved,
  type Tier,
  type Variable,
} from '../snapshot.ts'

const UNSET_CODES: Problem['code'][] = ['env-reference-unset', 'env-reference-required']

type EnvFacts = 'variables' | 'problems' | 'mode' | 'files' | 'declared' | 'stateDir' | 'secrets'

/** An environment, unmasked, with how much was known of its declarations. */
export interface KnownEnv {
  env: Pick<LoadedEnv, EnvFacts> & Partial<LoadedEnv>
  declarations: Tier<Declarations>
  /** There if the declarations' code was run. */
  described?: DescribedDeclarations
  /** Whether `env.secrets` is complete. If not, any variable may be a secret. */
  knowsSecrets: boolean
  /** The variables whose values depend on a default or a checksum, which only code could give. */
  unknownValues: ReadonlySet<string>
}

/** An environment that was worked out with the real declarations. */
export function withDeclarations(
  env: KnownEnv['env'],
  declarations: Tier<Declarations>,
  described: DescribedDeclarations,
): KnownEnv {
  return { env, declarations, described, knowsSecrets: true, unknownValues: new Set() }
}

/** An environment that was worked out with at most the cached names of the declarations. */
export function withoutDeclarations(
  env: KnownEnv['env'],
  declarations: Tier<Declarations>,
): KnownEnv {
  const { variables } = env
  const checksums = declarations.value?.checksums.flatMap(checksumVariables) ?? []
  const needsCode = (name: string): boolean => {
    const variable = variables[name]
    if (!variable) return !declarations.value || checksums.includes(name)
    if (!variable.uses.includes(name)) return variable.origin.layer === 'default'
    // As in `A=${A}x`, it extends what it shadows, down to its default.
    return !declarations.value || variable.shadowed.some(({ layer }) => layer === 'default')
  }
  const unknown = Object.keys(variables).filter((name) =>
    [name, ...variables[name]!.uses].some(needsCode),
  )
  const knowsSecrets = declarations.value !== undefined
  return { env, declarations, knowsSecrets, unknownValues: new Set([...unknown, ...checksums]) }
}

export function maskerOf({ env }: KnownEnv): Mask {
  return new Redactor(() => [envState.secrets(), secretsOf(env)]).masker()
}

export function environmentTier(
  known: KnownEnv,
  mask: Mask,
): { environment: Tier<EnvironmentFacts>; problems: Problem[] } {
  const { env, declarations, described, unknownValues } = known
  const declared = declarations.value?.variables.map(({ name }) => name) ?? []
  const isOfProject = (name: string): boolean => {
    const { origin, shadowed } = env.variables[name]!
    return (
      Object.hasOwn(SETTING_TYPES, name) ||
      [origin, ...shadowed].some(({ layer }) => layer !== 'launch')
    )
  }
  const names = new Set([
    ...declared,
    ...unknownValues,
    ...Object.keys(env.variables).filter(isOfProject),
  ])
  const value = {
    mode: env.mode,
    files: [...env.files],
    validated: Boolean(described) || declarations.value?.variables.length === 0,
    variables: [...names].sort().map(variableDescriber(known, mask)),
    summary: declarations.value && env.declared.summary,
  }
  // What looks unset may have a default.
  const problems = env.problems.filter(
    ({ code, variable }) => !UNSET_CODES.includes(code) || !unknownValues.has(variable!),
  )
  return { environment: resolved({ constant: 'the order of the layers' }, value), problems }
}

function variableDescriber(known: KnownEnv, mask: Mask): (name: string) => Variable {
  const { env, declarations, described, knowsSecrets, unknownValues } = known
  const secrets = new Set(env.secrets)
  const declared = new Map(described?.variables.map((one) => [one.name, one]))
  const placed = ({ layer, file, line }: EnvOrigin): EnvOrigin =>
    layer === 'default' && 'source' in declarations
      ? { layer, ...declarations.source }
      : { layer, file, line }

  return (name) => {
    const variable = env.variables[name] ?? defaultOfFalse(declared.get(name))
    // Only a checksum has no variable yet and an unknown value.
    if (!variable && unknownValues.has(name))
      return { name, secret: false, origin: { layer: 'computed' }, shadowed: [] }
    // Whatever is made from a secret is one too.
    const isSecret = [name, ...(variable?.uses ?? [])].some((used) => secrets.has(used))
    const isDecided = isSecret || knowsSecrets || variable!.origin.layer === 'computed'
    const show = (value: string, isKnown: boolean): string | undefined => {
      if (!isKnown || !isDecided) return undefined
      return isSecret && value ? MASK : mask(value)
    }
    return {
      name,
      value: variable && show(variable.value, !unknownValues.has(name)),
      secret: isDecided ? isSecret : undefined,
      description: declared.get(name)?.description,
      origin: variable && placed(variable.origin),
      shadowed: (variable?.shadowed ?? []).map((unused) => ({
        ...placed(unused),
        value: show(unused.value, Boolean(described) || unused.layer !== 'default'),
      })),
    }
  }
}

/** It sets no variable, and is shown all the same. */
function defaultOfFalse(declared: VariableDescription | undefined): EnvVariable | undefined {
  if (declared?.default === undefined) return
  return { value: declared.default, origin: { layer: 'default' }, shadowed: [], uses: [] }
}
