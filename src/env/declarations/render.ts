import { escapeControls, oneLine } from '../../report/line.ts'
import { secretsInConfig } from '../../report/secrets/data.ts'
import { WINDOWS_PATH } from '../dotenv/value.ts'
import type { EnvDeclarations } from './define.ts'
import { describeDeclarations, type VariableDescription } from './describe.ts'
import type { Field, Fields } from './field.ts'

export type DeclarationFormat = 'json-schema' | 'example' | 'markdown'

/** The text ends with a line end, and holds no secret's default. */
export function renderDeclarations(
  declarations: EnvDeclarations,
  format: DeclarationFormat,
): string {
  const { variables } = describeDeclarations(declarations)
  if (format === 'json-schema')
    return `${JSON.stringify(jsonSchema(declarations.variables, variables), undefined, 2)}\n`
  return format === 'example' ? variables.map(exampleEntry).join('\n') : markdownTable(variables)
}

/** Text as a `.env` value that reads back the same, with or without expansion. */
export function quoteValue(value: string): string {
  if (/^[\w.,:/@+-]*$/.test(value)) return value
  if (!value.includes("'") && escapeControls(value) === value) return `'${value}'`
  const escaped = escapeControls(
    value
      .replace(/["\\$]/g, '\\$&')
      .replaceAll('\n', '\\n')
      .replaceAll('\r', '\\r'),
  )
  if (!WINDOWS_PATH.test(escaped)) return `"${escaped}"`
  // Text that starts like a Windows path is read without escapes, so escape its first character.
  const firstCode = value.charCodeAt(0).toString(16)
  return `"\\u00${firstCode}${escaped.replace(/^\\?./, '')}"`
}

function jsonSchema(fields: Fields, variables: readonly VariableDescription[]): object {
  const properties = variables.map((variable) => [
    variable.name,
    propertySchema(fields[variable.name]!, variable),
  ])
  return {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    type: 'object',
    properties: Object.fromEntries(properties),
    required: variables.filter(({ required }) => required).map(({ name }) => name),
  }
}

function propertySchema(field: Field, variable: VariableDescription): object {
  const { secret, description, default: text } = variable
  // The schema's own default and examples may hold a secret.
  const { default: _, examples, ...json } = field.jsonSchema()
  const value = field.default?.value
  const hasJsonType =
    ['boolean', 'integer', 'number'].includes(json.type as string) && typeof value !== 'bigint'
  const schema = { ...json, description, default: text !== undefined && hasJsonType ? value : text }
  if (secret) return { ...schema, writeOnly: true }
  return secretsInConfig(examples).length === 0 ? { ...schema, examples } : schema
}

/** Optional variables are commented out, so that a copy of the file does not pin the defaults. */
function exampleEntry(variable: VariableDescription): string {
  const { name, description, required, secret, expects } = variable
  const facts = [required ? 'Required' : 'Optional', secret && 'secret', expects]
    .filter(Boolean)
    .join(', ')
  const comments = [...(description?.split(/\r\n?|\n/) ?? []), facts].map(
    (line) => `# ${escapeControls(line)}\n`,
  )
  return `${comments.join('')}${required ? '' : '# '}${name}=${quoteValue(variable.default ?? '')}\n`
}

function markdownTable(variables: readonly VariableDescription[]): string {
  const rows = variables.map((variable) => [
    `\`${variable.name}\``,
    cell((variable.expects ?? variable.type) + (variable.secret ? ', secret' : '')),
    variable.required ? 'yes' : 'no',
    cell(variable.default ?? (variable.hasDefault ? '(not shown)' : '')),
    cell(variable.description ?? ''),
  ])
  const header = ['Variable', 'Type', 'Required', 'Default', 'Description']
  return [header, header.map(() => '---'), ...rows]
    .map((row) => `| ${row.join(' | ')} |\n`)
    .join('')
}

function cell(text: string): string {
  return oneLine(text).replace(/[\\|`*_<[&~$]/g, '\\$&')
}
