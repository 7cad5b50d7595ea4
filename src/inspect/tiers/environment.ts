import type { LoadedEnv } from '../../env/gather.ts'
import type { EnvOrigin } from '../../env/layers.ts'
import { checksumVariable, SETTINGS } from '../../env/settings.ts'
import type { Fields } from '../../env/validate.ts'
import type { Problem } from '../../report/problem.ts'
import { isSecretName, MASK, secretMasker } from '../../report/secrets.ts'
import { type Declarations, type Environment, resolved, type Tier, type Variable } from '../snapshot.ts'
import { maskAssignments } from './assignments.ts'

/** An environment, unmasked, with how much was known of its declarations. */
export interface KnownEnv {
  env: Pick<LoadedEnv, 'variables' | 'problems' | 'mode' | 'files' | 'declared' | 'stateDir'>
  declarations: Tier<Declarations>
  /** The declared fields, if their code was run. */
  fields?: Fields
  /** It is what a running app has, so no value is in doubt. */
  isApplied?: boolean
  /** The declared secrets are being masked, though the declarations are unavailable. */
  knowsSecrets?: boolean
}

/** False where a value hangs on a default or a checksum that only the declarations' code could give. */
export function isKnown({ env: { variables }, declarations, fields, isApplied }: KnownEnv, name: string): boolean {
  if (fields || isApplied) return true
  const isInDoubt = (used: string): boolean => {
    const variable = variables[used]
    if (!variable) return !declarations.value || checksumNames(declarations.value).includes(used)
    if (!variable.uses.includes(used)) return variable.origin.layer === 'default'
    // As in `A=${A}x`, it extends what it shadows, down to its default.
    return !declarations.value || variable.shadowed.some(({ layer }) => layer === 'default')
  }
  return ![name, ...variables[name]!.uses].some(isInDoubt)
}

export function maskerOf(known: KnownEnv): (text: string) => string {
  const isSecret = secretTest(known)
  const secrets = Object.entries(known.env.variables).filter(([name]) => isSecret(name))
  return secretMasker(secrets.flatMap(([, variable]) => [variable, ...variable.shadowed].map(({ value }) => value)))
}

export function environmentTier(known: KnownEnv, mask: (text: string) => string): { environment: Tier<Environment>; problems: Problem[] } {
  const { env, declarations, fields } = known
  const declared = declarations.value?.variables.map(({ name }) => name) ?? []
  const checksums = declarations.value && !known.isApplied ? checksumNames(declarations.value) : []
  const isProjects = (name: string): boolean => {
    const { origin, shadowed } = env.variables[name]!
    return Object.hasOwn(SETTINGS, name) || [origin, ...shadowed].some(({ layer }) => layer !== 'launch')
  }
  const names = [...new Set([...declared, ...checksums, ...Object.keys(env.variables).filter(isProjects)])].sort()
  const isSecret = secretTest(known)
  const variables = names.map((name): Variable => {
    const isUncomputed = checksums.includes(name) && !fields
    return isUncomputed ? { name, secret: false, origin: { layer: 'computed' }, shadowed: [] } : describe(known, name, isSecret, mask)
  })
  const summary = declarations.value && env.declared.summary
  const validated = Boolean(fields) || declarations.value?.variables.length === 0
  // What looks unset may have a default.
  const inDoubt = Object.keys(env.variables).filter((name) => !isKnown(known, name))
  const problems = env.problems.filter(({ code, message }) => code !== 'env-reference-unset' || !inDoubt.includes(message.split(' ', 1)[0]!))
  const value = { mode: env.mode, files: [...env.files], validated, variables, summary }
  return { environment: resolved({ constant: 'the order of the layers' }, value), problems }
}

function describe(known: KnownEnv, name: string, isSecret: (name: string) => boolean, mask: (text: string) => string): Variable {
  const { env, declarations, fields } = known
  const variable = env.variables[name]
  // Whatever is made from a secret is one too. Without the declarations, any name but a computed one may be.
  const isSurelySecret = [name, ...variable?.uses ?? []].some(isSecret)
  const secret = isSurelySecret || (declarations.value || known.knowsSecrets || variable!.origin.layer === 'computed' ? false : undefined)
  const show = (value: string, isSure: boolean): string | undefined =>
    !isSure || secret === undefined ? undefined : secret && value ? MASK : maskAssignments(mask(value))
  const placed = ({ layer, file, line }: EnvOrigin): EnvOrigin =>
    layer === 'default' && 'source' in declarations ? { layer, ...declarations.source } : { layer, file, line }
  return {
    name,
    value: variable && show(variable.value, isKnown(known, name)),
    secret,
    description: fields?.[name]?.description,
    origin: variable && placed(variable.origin),
    shadowed: (variable?.shadowed ?? []).map((unused) =>
      ({ ...placed(unused), value: show(unused.value, Boolean(fields) || unused.layer !== 'default') })),
  }
}

function secretTest({ declarations }: KnownEnv): (name: string) => boolean {
  const declared = new Set(declarations.value?.variables.filter(({ secret }) => secret).map(({ name }) => name))
  return (name) => declared.has(name) || isSecretName(name)
}

function checksumNames({ checksums }: Declarations): string[] {
  return checksums.flatMap((name) => [checksumVariable(name), `${checksumVariable(name)}_CHANGED`])
}
