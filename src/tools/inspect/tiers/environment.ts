// The variables and their declarations. What is shown of a value depends on what is known of those.

import type { App } from '../../../app/app.ts'
import { declaringFilesOf } from '../../../app/declarations.ts'
import { applyDeclarations } from '../../../env/declarations/apply.ts'
import type { EnvDeclarations } from '../../../env/declarations/define.ts'
import {
  type DescribedDeclarations,
  describeDeclarations,
} from '../../../env/declarations/describe.ts'
import type { Field } from '../../../env/declarations/field.ts'
import type { EnvOrigin, EnvVariable, ResolvedEnv } from '../../../env/layers/layers.ts'
import { type LoadedEnv, secretsOf } from '../../../env/loaded.ts'
import {
  checksumVariables,
  FLAG_TYPE,
  isComputedName,
  SETTING_NAMES,
} from '../../../env/settings.ts'
import { envState } from '../../../env/state.ts'
import type { Problem } from '../../../report/problem.ts'
import { isSecretName, MASK } from '../../../report/secrets/names.ts'
import { type Mask, Redactor } from '../../../report/secrets/redactor.ts'
import { nearest } from '../../../report/suggest.ts'
import { Cache } from '../cache.ts'
import { type Declarations, type Reading, resolved, type Tier, type Variable } from '../snapshot.ts'

const UNSET_CODES: Problem['code'][] = ['env-reference-unset', 'env-reference-required']

type EnvFacts = keyof ResolvedEnv | 'mode' | 'files' | 'declared' | 'stateDir' | 'secrets'

/** An environment, unmasked, with how much was known of its declarations. */
export interface KnownEnv {
  env: Pick<LoadedEnv, EnvFacts> & Partial<LoadedEnv>
  /** While they are unavailable, any variable may be a secret. */
  declarations: Tier<Declarations>
  /** There if the declarations' code was run. */
  described?: DescribedDeclarations
  /** The variables whose values depend on a default or a checksum, which only code could give. */
  unknownValues?: ReadonlySet<string>
  /** For someone who asks for a variable by name, at their own terminal. */
  showsUndeclared?: boolean
}

/** It has no defaults and no descriptions, since it goes into the cache. */
export function declarationsTier(app: App, described: DescribedDeclarations): Tier<Declarations> {
  const [first] = app.declarations ? [] : declaringFilesOf(app)
  const constant = app.declarations ? 'the bin' : 'no cordis.env file'
  const variables = described.variables.map(
    ({ name, type, required, secret, hasDefault, file }) => {
      const source = file && file !== first ? { file } : undefined
      return { name, type, required, secret, hasDefault, source }
    },
  )
  return resolved(first ? { file: first } : { constant }, { ...described, variables })
}

export function cachedDeclarations(app: App, stateDir: string): Tier<Declarations> {
  if (declaringFilesOf(app).length > 0) return new Cache(app, stateDir).read('declarations')
  return declarationsTier(app, describeDeclarations(app.declarations))
}

/**
 * Declarations made from the cache, whose fields accept any value. With them, the usual rules find
 * which variables are secret, missing or undeclared.
 */
export function placeholderDeclarations({ prefix, variables }: Declarations): EnvDeclarations {
  const read: Field['read'] = (value) => ({ value })
  const placeholder = { value: '?', text: '?' }
  const fields = variables.map(({ name, hasDefault, secret, ...field }) => {
    // A name that looks secret is cached as not secret only if it was declared `secret: false`.
    const isPublic = !secret && isSecretName(name)
    return [name, { ...field, secret, isPublic, read, ...(hasDefault && { default: placeholder }) }]
  })
  // Not from `defineEnv`, which would load the glob library at every prompt.
  const known = { prefix, variables: Object.fromEntries(fields), checksums: {} }
  return { ...known, apply: applyDeclarations } as EnvDeclarations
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
  const unknownValues = new Set([...unknown, ...checksums])
  return { env, declarations, described: undefined, unknownValues }
}

export function maskerOf({ env }: KnownEnv): Mask {
  return new Redactor(() => [envState.secrets(env), secretsOf(env)]).masker()
}

export function environmentTier(known: KnownEnv, mask: Mask): Reading<'environment'> {
  const { env, declarations, described, unknownValues = new Set<string>() } = known
  const declared = declarations.value?.variables.map(({ name }) => name) ?? []
  const names = new Set([...declared, ...unknownValues])
  for (const [name, { origin, shadowed }] of Object.entries(env.variables)) {
    const isOnlyInShell = [origin, ...shadowed].every(({ layer }) => layer === 'launch')
    if (!isOnlyInShell || SETTING_NAMES.includes(name)) names.add(name)
  }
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
  const { env, declarations, described, unknownValues, showsUndeclared } = known
  const secrets = new Set(env.secrets)
  const declared = new Map(declarations.value?.variables.map((one) => [one.name, one]))
  const declaredSecrets = [...declared.values()]
    .filter(({ secret }) => secret)
    .map(({ name }) => name)
  const descriptions = new Map(described?.variables.map((one) => [one.name, one]))

  /** No list of names knows every secret, so of an undeclared variable only plain values are safe. */
  function isSafe(name: string, value = ''): boolean {
    if (isComputedName(name)) return true
    if (!declarations.value) return false
    if (declared.has(name) || SETTING_NAMES.includes(name)) return true
    // It may be a secret under a misspelt name.
    if (nearest(name, declaredSecrets)) return false
    if (showsUndeclared) return true
    const isPlain = /^\d{0,5}$/.test(value) || FLAG_TYPE.parse(value) !== undefined
    return isPlain && !unknownValues?.has(name)
  }

  return (name) => {
    const { description, default: text } = descriptions.get(name) ?? {}
    // A default of false sets no variable, and is shown all the same.
    const ofDefault = { value: text!, origin: { layer: 'default' }, shadowed: [], uses: [] }
    const variable: EnvVariable | undefined =
      env.variables[name] ?? (text === undefined ? undefined : ofDefault)
    const isKnown = !unknownValues?.has(name)
    // Only a checksum has no variable yet and an unknown value.
    if (!variable && !isKnown)
      return { name, secret: false, origin: { layer: 'computed' }, shadowed: [] }
    // Whatever is made from a secret is one too, and so is what is made from a value that may be.
    const parts = [name, ...(variable?.uses ?? [])]
    const isSecret = parts.some((part) => secrets.has(part))
    const isDecided = isSecret || parts.every((part) => isSafe(part, env.variables[part]?.value))
    const show = (value: string): string | undefined => {
      if (isSecret) return value && MASK
      return isSafe(name, value) ? mask(value) : undefined
    }
    const placed = ({ layer, file, line }: EnvOrigin): EnvOrigin =>
      layer === 'default' && 'source' in declarations
        ? { layer, ...(declared.get(name)?.source ?? declarations.source) }
        : { layer, file, line }
    return {
      name,
      value: variable && isKnown && isDecided ? show(variable.value) : undefined,
      secret: isDecided ? isSecret : undefined,
      description,
      origin: variable && placed(variable.origin),
      shadowed: (variable?.shadowed ?? []).map((unused) => ({
        ...placed(unused),
        value: described || unused.layer !== 'default' ? show(unused.value) : undefined,
      })),
    }
  }
}
