import type { StandardSchemaV1 } from '@standard-schema/spec'
import { checkOptions, KINDS } from '../../report/options.ts'
import { isFatal, type Problem } from '../../report/problem.ts'
import type { Environment } from '../../system/folders.ts'
import { undeclaredProblems } from '../layers/undeclared.ts'
import { secretFileNames } from '../loaded.ts'
import { checksumVariables, isComputedName, SETTING_NAMES } from '../settings.ts'
import { applyDeclarations } from './apply.ts'
import type { DeclaredValues, Field, Fields } from './field.ts'
import { findFiles } from './glob.cjs'
import { isSchema, schemaField } from './standard-schema.ts'
import { resolveDeclared } from './validate.ts'

type Variables = Record<string, Field | StandardSchemaV1>
type ValueOf<V> = V extends StandardSchemaV1
  ? StandardSchemaV1.InferOutput<V>
  : V extends Field<infer T>
    ? T
    : never

export interface EnvDefinition<V extends Variables = Variables> {
  /** A variable that starts with this but is not declared is reported. */
  prefix?: string
  variables?: V
  /** For each name, globs from the config's folder. */
  checksums?: Readonly<Record<string, readonly string[]>>
}

/** A variable with a fatal problem is left out, so all values are there only if it is `ok`. */
export type ParsedEnv<Values = Record<string, unknown>> = { problems: readonly Problem[] } & (
  | ({ ok: true } & DeclaredValues<Values>)
  | ({ ok: false } & DeclaredValues<Partial<Values>>)
)

export interface EnvDeclarations<Values = Record<string, unknown>> {
  /** The version of this object's shape, by which another copy of this package knows it. */
  readonly cordisEnv: 1
  readonly prefix?: string
  /** @internal When several declarations are merged, the prefixes after the first. */
  readonly otherPrefixes?: readonly string[]
  readonly variables: Fields
  readonly checksums: Readonly<Record<string, readonly string[]>>
  /** @internal This code comes with the declarations, so that other apps never load it. */
  readonly apply: typeof applyDeclarations
  /** @internal */
  readonly findFiles: typeof findFiles
  /** Never throws. */
  readonly parse: (env: Environment) => ParsedEnv<Values>
}

const OPTIONS = { variables: KINDS.object, prefix: KINDS.text, checksums: KINDS.object }

/** Throws if the definition itself is at fault. */
export function defineEnv<V extends Variables = Record<never, never>>(
  definition: EnvDefinition<V>,
): EnvDeclarations<{ [K in keyof V]: ValueOf<V[K]> }> {
  checkOptions('defineEnv()', definition, OPTIONS)
  const { prefix, variables = {}, checksums = {} } = definition
  if (isSchema(variables))
    throw new TypeError('"variables" must hold one schema for each variable, and not be a schema')
  checkChecksums(checksums)
  const entries = Object.entries<Variables[string]>(variables).map(
    ([name, given]) => [name, fieldOf(name, given)] as const,
  )
  const fields = Object.freeze(Object.fromEntries(entries))
  const parse = (env: Environment): ParsedEnv<never> => {
    const rules = { fields, given: env, cwd: '.' }
    const resolved = resolveDeclared([{ name: 'environment', values: env }], rules)
    const known = [...Object.keys(fields), ...secretFileNames(fields, resolved)]
    const problems = [...resolved.problems, ...undeclaredProblems(resolved, env, [prefix], known)]
    const ok = !problems.some(isFatal)
    return { ok, ...resolved.declared, problems } as ParsedEnv as ParsedEnv<never>
  }
  const code = { parse, apply: applyDeclarations, findFiles }
  return Object.freeze({ cordisEnv: 1, prefix, variables: fields, checksums, ...code })
}

function fieldOf(name: string, given: Variables[string]): Field {
  if (!/^[A-Za-z_]\w*$/.test(name))
    throw new TypeError(`"${name}" cannot name a variable; use letters, digits and "_"`)
  if (isComputedName(name) || SETTING_NAMES.includes(name))
    throw new TypeError(`${name} belongs to cordis-boot, and cannot be declared`)
  if (isSchema(given)) return schemaField(given)
  if ('read' in Object(given)) return given
  throw new TypeError(`${name} must be a field, such as field.text(), or a Standard Schema`)
}

function checkChecksums(checksums: EnvDeclarations['checksums']): void {
  const owners = new Map<string, string>()
  for (const [name, globs] of Object.entries(checksums)) {
    if (!/^[\w-]+$/.test(name))
      throw new TypeError(`"${name}" cannot name a checksum; use letters, digits, "-" and "_"`)
    const isGlobList =
      Array.isArray(globs) && globs.every((glob) => typeof glob === 'string' && glob)
    if (!isGlobList || globs.length === 0)
      throw new TypeError(`checksum "${name}" must be a list of globs, such as ['db/*.sql']`)
    for (const variable of checksumVariables(name)) {
      if (owners.has(variable))
        throw new TypeError(
          `checksums "${owners.get(variable)}" and "${name}" would both set ${variable}`,
        )
      owners.set(variable, name)
    }
  }
}
