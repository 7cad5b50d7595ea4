// The result of the layered form of `loadEnv`, and what others work out from it.

import { secretsInConfig } from '../report/secrets/data.ts'
import { isSecretName } from '../report/secrets/names.ts'
import type { Secrets } from '../report/secrets/redactor.ts'
import { didYouMean } from '../report/suggest.ts'
import { defaultStateRoot, type Environment } from '../system/folders.ts'
import type { DeclaredValues, Field, Fields } from './declarations/field.ts'
import { absolutePathIn, type ResolvedEnv } from './layers/layers.ts'
import type { Settings } from './settings.ts'

/**
 * An origin's layer is `default`, `user`, `project`, `launch`, `override` or `computed`. Values are
 * not masked.
 */
export interface LoadedEnv<Values = Record<string, unknown>> extends ResolvedEnv {
  /** The declared variables, typed. */
  declared: DeclaredValues<Values>
  /** @internal It includes those that are unset. */
  declaredNames: readonly string[]
  /** @internal */
  mode: string | undefined
  /** @internal Every `.env` file that was read, or would be if it existed. */
  files: readonly string[]
  /** @internal Every file that a `NAME_FILE` names, whether or not it could be read. */
  secretFiles: readonly string[]
  /** @internal One of the `.env` files was a named pipe. */
  hasPipe?: boolean
  /** @internal The variables that are declared secret, or named like a secret. */
  secrets: readonly string[]
  /** @internal */
  settings: Readonly<Settings>
  /** @internal This config's own folder, which may not exist yet. */
  stateDir: string
  /** @internal The hash of each checksum's files. */
  checksums: Readonly<Record<string, string>>
}

export function isSecret(name: string, field: Field | undefined): boolean {
  if (field?.secret) return true
  if (field?.isPublic) return false
  // A flag or an enum holds a plain word, so `PROXY_AUTH=basic` is no secret.
  const holdsWord = field?.type === 'flag' || field?.type === 'enum'
  return isSecretName(name, holdsWord ? 'word' : '')
}

export function secretNames(fields: Fields, { values }: ResolvedEnv): string[] {
  return Object.keys({ ...fields, ...values }).filter((name) => isSecret(name, fields[name]))
}

/** Each `NAME_FILE` that is set for a declared secret, unless the app has declared that name too. */
export function secretFileNames(fields: Fields, { values }: ResolvedEnv): string[] {
  return Object.keys(fields)
    .filter((name) => `${name}_FILE` in values && isSecret(name, fields[name]))
    .map((name) => `${name}_FILE`)
    .filter((name) => !Object.hasOwn(fields, name))
}

/** @internal What a redactor needs to mask an environment, its shadowed values included. */
export function secretsOf(
  env: Pick<LoadedEnv, 'secrets' | 'variables'> &
    Partial<Pick<LoadedEnv, 'declaredNames' | 'declared'>>,
): Secrets {
  const variables = Object.entries(env.variables).flatMap(([name, variable]) =>
    [variable, ...variable.shadowed].map(({ value }) => [name, value] as const),
  )
  // A typed secret may be in parts, as a list is, or spelt another way, as a number is.
  const values = env.secrets.flatMap((name) =>
    secretsInConfig({ secret: env.declared?.values[name] }),
  )
  const publicNames = env.declaredNames?.filter((name) => !env.secrets.includes(name))
  return { names: env.secrets, publicNames, variables, values }
}

/** The folder that holds each config's state folder. `launch` gives the home folder. */
export function stateRoot({ variables }: ResolvedEnv, cwd: string, launch: Environment): string {
  const chosen = variables.CORDIS_STATE_DIR
  return chosen?.value.trim() ? absolutePathIn(chosen, cwd, launch) : defaultStateRoot(launch)
}

export class UndeclaredVariable extends Error {}

/** `await` and `JSON.stringify` look for these on any object. */
const PROBED_KEYS = ['then', 'toJSON']

/** @internal `env` in a `!!js` expression. A name that is not declared throws, as it may be a typo. */
export function typedEnv(env: Pick<LoadedEnv, 'declared' | 'declaredNames'> | undefined): object {
  const names = env?.declaredNames ?? []
  const get = (values: object, name: string | symbol): unknown => {
    if (typeof name === 'symbol' || name in values || [...names, ...PROBED_KEYS].includes(name))
      return Reflect.get(values, name)
    const remedy = env ? 'declare it' : 'give loadEnv the declarations'
    const hint = didYouMean(name, names) ?? `${remedy}, or write process.env.${name}`
    throw new UndeclaredVariable(`env.${name} is not a declared variable; ${hint}`)
  }
  return new Proxy({ ...env?.declared.values }, { get })
}
