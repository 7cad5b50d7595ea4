// Prints the declared variables, or a JSON Schema (draft 7) of the config and patch files, for editors.

import { declarationsOf, type Invocation } from '../../app/invocation.ts'
import { guardStdout } from '../../app/stdout-guard.ts'
import { STATUS } from '../../boot/exit.ts'
import { type ComposedEntry, flattenComposed } from '../../config/composed.ts'
import { GROUP_NAMES, INCLUDE_NAMES, isMap } from '../../config/entry.ts'
import { type DeclarationFormat, renderDeclarations } from '../../env/declarations/describe.ts'
import { problem } from '../../report/problem.ts'
import { printJson } from './output.ts'
import { describeApp, findForTool } from './resolve.ts'

type Schema = Record<string, unknown>

const ref = (name: string): Schema => ({ $ref: `#/definitions/${name}` })
const orNull = (type: string): string[] => [type, 'null']
const SWITCH = { enum: [true, false, 0, 1, null] }
const EXPRESSION = {
  description: 'A !!js expression',
  anyOf: [
    { type: 'object', required: ['__jsExpr'] },
    // An editor sees a tagged value as its text.
    { type: 'string', pattern: '\\b(?:process|ctx|env|launcher)\\.' },
  ],
}
const KEYS: Record<string, Schema> = {
  id: { type: ['string', 'number'], description: 'Names an entry, or the target of a patch' },
  name: { type: 'string', description: 'The plugin: a path, a package or cordis:<builtin>' },
  config: { description: 'Given to the plugin. In a patch, it replaces the config' },
  disabled: { anyOf: [SWITCH, ref('expression')] },
  optional: { ...SWITCH, description: 'Its failure only warns' },
  mayWait: { ...SWITCH, description: 'It may wait for its services for good' },
  group: SWITCH,
  inject: { type: ['array', 'object', 'null'], items: { type: 'string' } },
  isolate: { type: orNull('object') },
  intercept: { type: orNull('object') },
  label: { type: 'string' },
  bundle: { type: 'string', description: 'A package whose patches and variables apply here' },
  patches: { $ref: '#', description: 'After a bundle, changes to its entries' },
  insert: { $ref: '#', description: 'In a patch, the entries to add' },
  merge: { type: 'object', description: 'In a patch, merged into the config. null deletes a key' },
  use: { type: 'string', description: "In a patch, another plugin in this entry's place" },
}
const INCLUDE = {
  type: 'object',
  properties: { path: {}, patches: { $ref: '#' }, initial: { $ref: '#' }, enableLogs: {} },
  required: ['path'],
  additionalProperties: false,
}

const INSPECT = {
  properties: { port: {}, routes: { anyOf: [{ enum: ['all', 'health'] }, ref('expression')] } },
  additionalProperties: false,
}

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const { format = 'json-schema' } = args.flags
  if (format === 'config') {
    // The schema helps to fix a config, so it is printed whatever problems there are.
    const found = await findForTool(invocation, { withTree: true })
    const { problems } = await describeApp(app, found)
    exit.reporter.problems(problems.map((one) => ({ ...one, severity: 'warning' })))
    printJson(proc.stdout, configSchema(found.tree ?? []))
    return STATUS.done
  }
  // What the declarations print must not end up in the output.
  const stdout = guardStdout(exit, proc)
  const declarations = await declarationsOf(app, exit)
  if (!declarations) {
    const missing = problem('env-declarations-missing', {
      message: 'does not exist',
      hint: 'create it, with "export default defineEnv({ … })"',
      position: { file: app.declarationFiles[0]! },
    })
    throw exit.reporter.error([missing])
  }
  stdout.write(renderDeclarations(declarations, format as DeclarationFormat))
  return STATUS.done
}

function configSchema(tree: readonly ComposedEntry[]): Schema {
  const entries = flattenComposed(tree)
  const definitions: Record<string, unknown> = { expression: EXPRESSION }
  const rules: Schema[] = [
    when('name', GROUP_NAMES, { config: { $ref: '#' } }),
    when('name', ['cordis:inspect'], { config: INSPECT }),
    when('name', INCLUDE_NAMES, { config: INCLUDE }),
  ]
  const described = entries.filter(({ schema }) => schema)
  const pluginNames = [...new Set(described.map(({ options }) => options.name))]
  for (const [index, name] of pluginNames.entries()) {
    const users = described.filter(({ options }) => options.name === name)
    const [whole, part] = [`config${index}`, `merge${index}`]
    definitions[whole] = adapt(users[0]!.schema, whole, false)
    definitions[part] = adapt(users[0]!.schema, part, true)
    const properties = { config: ref(whole), merge: ref(part) }
    const names = users.flatMap(({ specifier }) => specifier)
    const ids = users.flatMap(({ id }) => (id ? [id, id.split(':').at(-1)!] : []))
    // A patch names no plugin, so its id says which schema applies, unless two plugins share that.
    const isUnambiguous = (id: string): boolean =>
      entries.every((other) => users.includes(other) || other.id?.split(':').at(-1) !== id)
    rules.push(when('name', [name, ...names], properties), when('use', [name], properties))
    if (ids.some(isUnambiguous))
      rules.push(when('id', ids.filter(isUnambiguous), properties, ['use', 'name']))
  }

  // The boot ignores the keys that tools add, so those that the project has are allowed.
  const ownKeys = entries.flatMap(({ options }) => Object.keys(options).map((key) => [key, {}]))
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'A cordis config or patch file',
    // A patch file may be empty.
    type: orNull('array'),
    items: {
      type: 'object',
      properties: { ...Object.fromEntries(ownKeys), ...KEYS },
      patternProperties: { '^[$_]': {} },
      additionalProperties: false,
      anyOf: ['name', 'id', 'insert'].map((key) => ({ required: [key] })),
      allOf: rules,
    },
    definitions,
  }
}

/** A rule that applies `properties` if `key` has one of `values` and no key of `unless` is there. */
function when(
  key: string,
  values: readonly string[],
  properties: Schema,
  unless: readonly string[] = [],
): Schema {
  const absent = Object.fromEntries(unless.map((name) => [name, false]))
  const condition = { properties: { ...absent, [key]: { enum: [...new Set(values)] } } }
  return { if: { ...condition, required: [key] }, then: { properties } }
}

/**
 * A plugin's schema as one of our definitions, where any value may be an expression. In a `merge`,
 * no key is required and any may be null.
 */
function adapt(schema: unknown, definition: string, isMerge: boolean): unknown {
  if (Array.isArray(schema)) return schema.map((one) => adapt(one, definition, isMerge))
  const inner = (value: unknown): unknown => adapt(value, definition, isMerge)
  const asValue = (value: unknown): Schema => ({
    description: (Object(value) as Schema).description,
    anyOf: [inner(value), ref('expression'), ...(isMerge ? [{ type: 'null' }] : [])],
  })
  const each = (map: unknown, change: (value: unknown) => unknown): Schema =>
    Object.fromEntries(Object.entries(map as Schema).map(([key, one]) => [key, change(one)]))

  const adapted = Object.entries(schema as Schema).flatMap(([key, value]): [string, unknown][] => {
    if (key === '$schema' || key === '$id' || (key === 'required' && isMerge)) return []
    if (key === '$ref') return [[key, String(value).replace(/^#/, `#/definitions/${definition}`)]]
    if (key === 'properties') return [[key, each(value, asValue)]]
    if (key === 'definitions' || key === '$defs') return [[key, each(value, inner)]]
    if (/^(?:items|additionalProperties)$/.test(key) && isMap(value)) return [[key, asValue(value)]]
    // An expression fits every branch, so no branch can be the only one.
    if (/^(?:any|one|all)Of$/.test(key)) return [[key.replace('one', 'any'), inner(value)]]
    return [[key, value]]
  })
  return Object.fromEntries(adapted)
}
