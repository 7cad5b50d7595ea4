// Which parts of a config its plugin's schema marks as secret. There are two kinds of schema:
// schemastery's, with `role('secret')`, and JSON Schema, with `writeOnly` or `format: password`.

import type { StandardJSONSchemaV1 } from '@standard-schema/spec'

/** A part of a schema of either kind. */
interface SchemaNode {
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

/** A plugin's `Config` in a form that `SchemaCursor` reads. A JSON Schema stays as it is. */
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

/** The parts of a schema that describe one value of a config. A union gives several. */
export class SchemaCursor {
  readonly #root: SchemaNode | undefined
  readonly #nodes: Set<SchemaNode>

  constructor(root: SchemaNode | undefined, nodes: unknown[] = [root]) {
    this.#root = root
    this.#nodes = new Set(nodes.filter(isNode))
    // A loop over a set also visits what it adds, so nested unions are reached.
    for (const node of this.#nodes)
      for (const other of this.#alternatives(node).filter(isNode)) this.#nodes.add(other)
  }

  get isSecret(): boolean {
    return [...this.#nodes].some(
      ({ meta, writeOnly, format }) =>
        meta?.role === 'secret' || writeOnly === true || format === 'password',
    )
  }

  /** Moves to a member of a map, or to an item of a list. */
  inside(key: string): SchemaCursor {
    if (this.#nodes.size === 0) return this
    const members = [...this.#nodes].flatMap((node) => {
      const tuple = node.type === 'tuple' ? node.list : (node.prefixItems ?? node.items)
      const named = (node.dict ?? node.properties)?.[key] ?? asList(tuple)[Number(key)]
      const patterned = Object.values(node.patternProperties ?? {})
      const inner = node.type === 'transform' ? undefined : node.inner
      return named ?? [inner, node.items, node.additionalProperties, ...patterned]
    })
    return new SchemaCursor(this.#root, members)
  }

  #alternatives(node: SchemaNode): unknown[] {
    const { type, list, inner, anyOf, oneOf, allOf, $ref } = node
    if (type === 'union' || type === 'intersect') return asList(list)
    if (type === 'transform') return [inner]
    return [...[anyOf, oneOf, allOf].flatMap(asList), this.#referredTo($ref)]
  }

  #referredTo(reference: unknown): unknown {
    if (typeof reference !== 'string') return undefined
    const keys = reference.split('/').slice(1)
    return keys.reduce<unknown>((node, key) => Reflect.get(Object(node), key), this.#root)
  }
}

/** schemastery's schemas are functions. */
function isNode(value: unknown): value is SchemaNode {
  return Object(value) === value
}

function asList(value: unknown): SchemaNode[] {
  return Array.isArray(value) ? (value as SchemaNode[]) : []
}
