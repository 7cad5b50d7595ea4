// Which parts of a config its plugin's schema marks as secret. There are two kinds of schema:
// schemastery's, with `role('secret')`, and JSON Schema, with `writeOnly` or `format: password`.

import type { StandardJSONSchemaV1 } from '@standard-schema/spec'

/** A part of a schema of either kind. */
export interface SchemaNode {
  meta?: { role?: unknown }
  dict?: Record<string, SchemaNode>
  inner?: SchemaNode
  list?: SchemaNode[]
  type?: unknown
  writeOnly?: unknown
  format?: unknown
  $ref?: unknown
  properties?: Record<string, SchemaNode>
  additionalProperties?: SchemaNode
  patternProperties?: Record<string, SchemaNode>
  items?: SchemaNode | SchemaNode[]
  prefixItems?: SchemaNode[]
  anyOf?: SchemaNode[]
  oneOf?: SchemaNode[]
  allOf?: SchemaNode[]
}

/** A plugin's `Config` in a form that the functions below read. A JSON Schema stays as it is. */
export function readableSchema(schema: unknown): SchemaNode | undefined {
  try {
    const standard = (schema as Partial<StandardJSONSchemaV1> | undefined)?.['~standard']
    if (!standard?.jsonSchema || standard.vendor === 'schemastery') return schema as SchemaNode
    // Without this option, zod refuses a whole schema for one date or function in it.
    const libraryOptions = { unrepresentable: 'any' }
    return standard.jsonSchema.input({ target: 'draft-07', libraryOptions })
  } catch {
    return undefined
  }
}

export function marksSecret({ meta, writeOnly, format }: SchemaNode): boolean {
  return meta?.role === 'secret' || writeOnly === true || format === 'password'
}

/** What describes a member of a map, or an item of a list. */
export function membersOf(node: SchemaNode, key: string): unknown {
  const tuple = node.type === 'tuple' ? node.list : (node.prefixItems ?? node.items)
  const named = (node.dict ?? node.properties)?.[key] ?? Object(tuple)[Number(key)]
  const patterned = Object.values(node.patternProperties ?? {})
  const inner = node.type === 'transform' ? undefined : node.inner
  return named ?? [inner, node.items, node.additionalProperties, ...patterned]
}

/** The `nodes`, with all that they stand for: the cases of a union, or a `$ref` into `root`. */
export function withAlternatives(nodes: unknown[], root: unknown): SchemaNode[] {
  // schemastery's schemas are functions.
  const isNode = (value: unknown): value is SchemaNode => Object(value) === value
  const all = new Set(nodes.filter(isNode))
  // A loop over a set also visits what it adds, so nested unions are reached.
  for (const { type, list, inner, anyOf, oneOf, allOf, $ref } of all) {
    const others: unknown[] = [anyOf, oneOf, allOf]
    if (type === 'union' || type === 'intersect') others.push(list)
    if (type === 'transform') others.push(inner)
    if (typeof $ref === 'string') {
      const [, ...keys] = $ref.split('/')
      others.push(keys.reduce((node, key) => Object(node)[key], root))
    }
    for (const other of others.flat().filter(isNode)) all.add(other)
  }
  return [...all]
}
