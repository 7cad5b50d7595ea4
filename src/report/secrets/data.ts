// Finds and masks the secrets in data, such as a config, a tool's input or a thrown object.

import { setOwn } from '../collections.ts'
import { secretsAfterColon, secretsInValue } from './forms.ts'
import { isSecretName, MASK } from './names.ts'
import { marksSecret, membersOf, readableSchema, withAlternatives } from './schema.ts'

export interface WalkOptions {
  /** The `Config` of the plugin whose config this is, or its JSON Schema. */
  schema?: unknown
  /** All of the data is secret. */
  isSecret?: boolean
}

/** Returns the replacement for a key, or for a value that is neither a list nor a plain object. */
type Replace = (value: unknown, isSecret: boolean, key: string) => unknown

/**
 * A copy of the lists and plain objects in `data`, with `replace` applied to all else. A value is
 * secret under a key such as `token`, after a flag such as `--token`, or where the schema says so.
 * The data may be a running plugin's, so getters are left out and a proxy is not looked into.
 */
export function mapSecrets(data: unknown, replace: Replace, options: WalkOptions = {}): unknown {
  const root = readableSchema(options.schema)
  // One object may be reached both under a secret's key and under another, so it has two copies.
  const copies = { secret: new Map<object, object>(), plain: new Map<object, object>() }

  function walk(value: unknown, key: string, nodes: unknown[], isInSecret: boolean): unknown {
    const schemas = withAlternatives(nodes, root)
    const isSecret = isInSecret || schemas.some(marksSecret)
    if (!isContainer(value)) return replace(value, isSecret, key)
    const seen = isSecret ? copies.secret : copies.plain
    if (seen.has(value)) return seen.get(value)
    const isList = Array.isArray(value)
    const copy = isList ? [] : {}
    seen.set(value, copy)
    const members = dataMembers(value)
    for (const [index, [name, member]] of members.entries()) {
      const label = isList ? flagName(members[index - 1]?.[1], member) : name
      const newKey = isList ? name : replaceKey(name, isSecret && member === null)
      const ofMember = schemas.flatMap((schema) => membersOf(schema, name))
      const inner = walk(member, name, ofMember, isSecret || isSecretName(label, member))
      // Masking may have made two keys the same.
      setOwn(copy, Object.hasOwn(copy, newKey) ? `${newKey} (${index + 1})` : newKey, inner)
    }
    return copy
  }

  /** YAML reads `secrets: { db:abc }` as one key with no value. */
  function replaceKey(key: string, mayHoldValue: boolean): string {
    const valueAt = mayHoldValue ? key.indexOf(':') + 1 : 0
    return key.slice(0, valueAt) + String(replace(key.slice(valueAt), valueAt > 0, ''))
  }

  return walk(data, '', [root], options.isSecret ?? false)
}

/** The secrets in a plugin's config, at any depth. `schema` is the plugin's `Config`. */
export function secretsInConfig(config: unknown, schema?: unknown): string[] {
  const secrets: string[] = []
  const collect: Replace = (value, isSecret) => {
    if (isSecret && (typeof value === 'string' || typeof value === 'number'))
      secrets.push(String(value))
    if (typeof value === 'string')
      for (const part of [...secretsInValue(value), ...secretsAfterColon(value)]) secrets.push(part)
    return value
  }
  mapSecrets(config, collect, { schema })
  return secrets
}

/** A copy of `data` in which each secret is `***`, and `mask` has been applied to all other text. */
export function maskData(
  data: unknown,
  mask: (text: string) => string,
  options?: WalkOptions,
): unknown {
  return mapSecrets(data, (value, isSecret) => maskValue(value, isSecret, mask), options)
}

/** Empty text and booleans are never masked, since they give nothing away. */
export function maskValue(
  value: unknown,
  isSecret: boolean,
  mask: (text: string) => string,
): unknown {
  if (typeof value === 'string') return isSecret && value ? MASK : mask(value)
  return isSecret && typeof value === 'number' ? MASK : value
}

function isContainer(value: unknown): value is object {
  if (typeof value !== 'object' || value === null) return false
  if (process.getBuiltinModule('node:util').types.isProxy(value)) return false
  const prototype: unknown = Object.getPrototypeOf(value)
  return Array.isArray(value) || prototype === Object.prototype || prototype === null
}

/** Its members without the getters. */
function dataMembers(container: object): [string, unknown][] {
  return Object.entries(Object.getOwnPropertyDescriptors(container))
    .filter(([, member]) => member.enumerable && 'value' in member)
    .map(([key, member]) => [key, member.value])
}

/** In a list of arguments, an item is named by the flag before it. */
function flagName(previous: unknown, item: unknown): string {
  const isFlag = (text: unknown): text is string =>
    typeof text === 'string' && text.startsWith('--')
  return isFlag(previous) && !previous.includes('=') && !isFlag(item) ? previous.slice(2) : ''
}
