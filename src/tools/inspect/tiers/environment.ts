import type { DescribedDeclarations } from '../../../env/declarations/describe.ts'
import { type LoadedEnv, secretsOf } from '../../../env/gather.ts'
import type { EnvOrigin } from '../../../env/layers.ts'
import { passedOver } from '../../../env/passed-over.ts'
import { checksumVariables, SETTING_FIELDS } from '../../../env/settings.ts'
import { envState } from '../../../env/state.ts'
import type { Problem } from '../../../report/problem.ts'
import { type Mask, Redactor } from '../../../report/redactor.ts'
import { isSecretName, MASK } from '../../../report/secrets.ts'
import {
  type Declarations,
  type EnvironmentFacts,
  resolved,
  type Tier,
  type Variable,
} from '../snapshot.ts'

const UNSET_CODES: Problem['code'][] = ['env-reference-unset', 'env-reference-required']

/** An environment, unmasked, with how much was known of its declarations. */
export interface KnownEnv {
  env: Pick<LoadedEnv, 'variables' | 'problems' | 'mode' | 'files' | 'declared' | 'stateDir'> &
    Partial<Pick<LoadedEnv, 'searchEnd'>>
  declarations: Tier<Declarations>
  /** There if the declarations' code was run. */
  described?: DescribedDeclarations
  /** More variables that are known to be secret. */
  secretNames?: readonly string[]
  /** It is what a running app has, so no value is in doubt. */
  isApplied?: boolean
  /** The declared secrets are being masked, though the declarations are unavailable. */
  knowsSecrets?: boolean
}

/** False where a value depends on a default or a checksum, which only code could give. */
export function isKnown(
  { env: { variables }, declarations, described, isApplied }: KnownEnv,
  name: string,
): boolean {
  if (described || isApplied) return true
  const isInDoubt = (used: string): boolean => {
    const variable = variables[used]
    if (!variable) return !declarations.value || checksumNames(declarations.value).includes(used)
    if (!variable.uses.includes(used)) return variable.origin.layer === 'default'
    // As in `A=${A}x`, it extends what it shadows, down to its default.
    return !declarations.value || variable.shadowed.some(({ layer }) => layer === 'default')
  }
  return ![name, ...variables[name]!.uses].some(isInDoubt)
}

export function maskerOf(known: KnownEnv): Mask {
  const secrets = secretsOf({ variables: known.env.variables, secrets: declaredSecrets(known) })
  return new Redactor(() => [envState.secrets(), secrets]).masker()
}

export function environmentTier(
  known: KnownEnv,
  mask: Mask,
): { environment: Tier<EnvironmentFacts>; problems: Problem[] } {
  const { env, declarations, described } = known
  const declared = declarations.value?.variables.map(({ name }) => name) ?? []
  const checksums = declarations.value && !known.isApplied ? checksumNames(declarations.value) : []
  const isProjects = (name: string): boolean => {
    const { origin, shadowed } = env.variables[name]!
    return (
      Object.hasOwn(SETTING_FIELDS, name) ||
      [origin, ...shadowed].some(({ layer }) => layer !== 'launch')
    )
  }
  const names = [
    ...new Set([...declared, ...checksums, ...Object.keys(env.variables).filter(isProjects)]),
  ].sort()
  const secrets = new Set(declaredSecrets(known))
  const isSecret = (name: string): boolean =>
    secrets.has(name) || (!declared.includes(name) && isSecretName(name))
  const variables = names.map((name): Variable => {
    const isUncomputed = checksums.includes(name) && !described
    return isUncomputed
      ? { name, secret: false, origin: { layer: 'computed' }, shadowed: [] }
      : describe(known, name, isSecret, mask)
  })
  const summary = declarations.value && env.declared.summary
  const validated = Boolean(described) || declarations.value?.variables.length === 0
  // What looks unset may have a default.
  const inDoubt = Object.keys(env.variables).filter((name) => !isKnown(known, name))
  const problems = env.problems.filter(
    ({ code, variable }) => !UNSET_CODES.includes(code) || !inDoubt.includes(variable!),
  )
  if (env.searchEnd && !known.isApplied) problems.push(...passedOver(env.searchEnd))
  const value = { mode: env.mode, files: [...env.files], validated, variables, summary }
  return { environment: resolved({ constant: 'the order of the layers' }, value), problems }
}

function describe(
  known: KnownEnv,
  name: string,
  isSecret: (name: string) => boolean,
  mask: Mask,
): Variable {
  const { env, declarations, described } = known
  const variable = env.variables[name]
  // Whatever is made from a secret is one too. Without the declarations, any variable may be.
  const isSurelySecret = [name, ...(variable?.uses ?? [])].some(isSecret)
  const secret =
    isSurelySecret ||
    (declarations.value || known.knowsSecrets || variable!.origin.layer === 'computed'
      ? false
      : undefined)
  const show = (value: string, isSure: boolean): string | undefined =>
    !isSure || secret === undefined ? undefined : secret && value ? MASK : mask(value)
  const placed = ({ layer, file, line }: EnvOrigin): EnvOrigin =>
    layer === 'default' && 'source' in declarations
      ? { layer, ...declarations.source }
      : { layer, file, line }
  return {
    name,
    value: variable && show(variable.value, isKnown(known, name)),
    secret,
    description: described?.variables.find((declared) => declared.name === name)?.description,
    origin: variable && placed(variable.origin),
    shadowed: (variable?.shadowed ?? []).map((unused) => ({
      ...placed(unused),
      value: show(unused.value, Boolean(described) || unused.layer !== 'default'),
    })),
  }
}

function declaredSecrets({ declarations, secretNames = [] }: KnownEnv): string[] {
  const declared = declarations.value?.variables.filter(({ secret }) => secret) ?? []
  return [...declared.map(({ name }) => name), ...secretNames]
}

function checksumNames({ checksums }: Declarations): string[] {
  return checksums.flatMap(checksumVariables)
}
