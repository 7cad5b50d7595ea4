import type { StandardSchemaV1 } from '@standard-schema/spec'
import { didYouMean } from '../../report/suggest.ts'
import type { Environment } from '../../system/folders.ts'
import { checksumVariables, isComputedName, SETTING_FIELDS } from '../settings.ts'
import type { Field } from './field.ts'
import { findFiles } from './glob.cjs'
import { schemaField } from './standard-schema.ts'
import {
  type Fields,
  type ParsedEnv,
  resolveDeclared,
  typedValues,
  withUndeclared,
} from './validate.ts'

type Variables = Record<string, Field | StandardSchemaV1>
type ValueOf<V> = V extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<V>
  : V extends Field<infer T>
    ? T
    : never

export interface EnvDefinition<V extends Variables = Variables> {
  /** A variable that starts with this but is not declared gets a warning. */
  prefix?: string
  variables?: V
  /** For each name, globs from the config's folder. */
  checksums?: Readonly<Record<string, readonly string[]>>
}

export interface EnvDeclarations<Values = Record<string, unknown>> {
  /** The version of this object's shape, by which another copy of this package knows it. */
  readonly cordisEnv: 1
  readonly prefix?: string
  readonly variables: Fields
  readonly checksums: Readonly<Record<string, readonly string[]>>
  /** @internal The glob library comes with the declarations, so that other apps never load it. */
  readonly findFiles?: (globs: readonly string[], cwd: string) => string[]
  /** Never throws. */
  parse(env: Environment): ParsedEnv<Values>
}

const KEYS = ['prefix', 'variables', 'checksums']

/** Throws if the definition itself is at fault. */
export function defineEnv<V extends Variables = Record<never, never>>(
  definition: EnvDefinition<V>,
): EnvDeclarations<{ [K in keyof V]: ValueOf<V[K]> }> {
  const { prefix, variables = {}, checksums = {} } = definition
  const stray = Object.keys(definition).find((key) => !KEYS.includes(key))
  if (stray)
    throw new TypeError(
      `defineEnv has no option "${stray}"; ${didYouMean(stray, KEYS) ?? `it takes ${KEYS.join(', ')}`}`,
    )
  checkChecksums(checksums)
  const entries = Object.entries<Variables[string]>(variables).map(
    ([name, given]) => [name, fieldOf(name, given)] as const,
  )
  const fields = Object.freeze(Object.fromEntries(entries))
  const parse = (env: Environment): ParsedEnv<never> => {
    const resolved = resolveDeclared(fields, [{ name: 'environment', values: env }])
    const problems = withUndeclared([prefix], fields, resolved, env)
    return { ...typedValues(fields, resolved), problems } as ParsedEnv as ParsedEnv<never>
  }
  return Object.freeze({ cordisEnv: 1, prefix, variables: fields, checksums, findFiles, parse })
}

function fieldOf(name: string, given: Variables[string]): Field {
  if (!/^[A-Za-z_]\w*$/.test(name))
    throw new TypeError(`"${name}" cannot name a variable; use letters, digits and "_"`)
  if (isComputedName(name) || Object.hasOwn(SETTING_FIELDS, name))
    throw new TypeError(`${name} belongs to cordis-boot, and cannot be declared`)
  if ('~standard' in Object(given)) return schemaField(given as StandardSchemaV1)
  if ('read' in Object(given)) return given as Field
  throw new TypeError(`${name} must be a field, such as field.text(), or a Standard Schema`)
}

function checkChecksums(checksums: EnvDeclarations['checksums']): void {
  const owners = new Map<string, string>()
  for (const [name, globs] of Object.entries(checksums)) {
    if (!/^[\w-]+$/.test(name))
      throw new TypeError(`"${name}" cannot name a checksum; use letters, digits, "-" and "_"`)
    if (
      !Array.isArray(globs) ||
      globs.length === 0 ||
      !globs.every((glob) => typeof glob === 'string' && glob)
    ) {
      throw new TypeError(`checksum "${name}" must be a list of globs, such as ['db/*.sql']`)
    }
    for (const variable of checksumVariables(name)) {
      if (owners.has(variable))
        throw new TypeError(
          `checksums "${owners.get(variable)}" and "${name}" would both set ${variable}`,
        )
      owners.set(variable, name)
    }
  }
}
