// Declarations as data and as text, for the tools. Neither holds a secret's default.

import { escapeControls, oneLine } from '../../report/line.ts'
import { secretsInConfig } from '../../report/secrets/data.ts'
import { secretsInValue } from '../../report/secrets/forms.ts'
import { WINDOWS_PATH } from '../dotenv/value.ts'
import { isSecret } from '../loaded.ts'
import type { EnvDeclarations } from './define.ts'
import type { Field, Fields } from './field.ts'

type Copied = 'type' | 'expects' | 'required' | 'secret' | 'description'

export interface VariableDescription extends Pick<Field, Copied> {
  name: string
  /** Also true where `default` is left out: it is secret or derived, or has no text. */
  hasDefault: boolean
  default?: string
  /** The file that declares it, unless the bin does. */
  file?: string
}

export interface DescribedDeclarations {
  prefix?: string
  variables: VariableDescription[]
  /** Their names. */
  checksums: string[]
}

export function describeDeclarations(
  declarations: EnvDeclarations | undefined,
): DescribedDeclarations {
  const { prefix, variables = {}, checksums = {} } = declarations ?? {}
  return {
    prefix,
    variables: Object.entries(variables).map(([name, field]) => describeField(name, field)),
    checksums: Object.keys(checksums),
  }
}

function describeField(name: string, field: Field): VariableDescription {
  const { type, expects, required, description } = field
  const text = field.default?.text
  const secret = isSecret(name, field)
  const isSafeToShow = !secret && secretsInValue(text ?? '').length === 0
  const hasDefault = Boolean(field.default ?? field.derive)
  const shown = isSafeToShow ? text : undefined
  const file = field.declaredIn?.file
  return { name, type, expects, required, secret, description, hasDefault, default: shown, file }
}

export type DeclarationFormat = 'json-schema' | 'example' | 'markdown'

/** The text ends with a line end. */
export function renderDeclarations(
  declarations: EnvDeclarations,
  format: DeclarationFormat,
): string {
  const { variables } = describeDeclarations(declarations)
  if (format === 'example') return variables.map(exampleEntry).join('\n')
  if (format === 'markdown') return markdownTable(variables)
  const properties = variables.map((one) => [one.name, propertySchema(declarations.variables, one)])
  const schema = {
    $schema: 'https://json-schema.org/draft/2020-12/schema',
    type: 'object',
    properties: Object.fromEntries(properties),
    required: variables.filter(({ required }) => required).map(({ name }) => name),
  }
  return `${JSON.stringify(schema, undefined, 2)}\n`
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

function propertySchema(fields: Fields, variable: VariableDescription): object {
  const { name, secret, description, default: text } = variable
  const field = fields[name]!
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
