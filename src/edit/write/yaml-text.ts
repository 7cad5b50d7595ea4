// Writes values as YAML that reads back the same.

import { isExpression, isPlainMap } from '../../config/entry.ts'
import { escapeControls } from '../../report/line.ts'

/** Text that YAML reads back as the same text without quotes. */
const PLAIN =
  /^(?!(?:true|false|null|yes|no|on|off|\.inf|\.nan)$)(?:[a-z_/]|\.\.?\/)(?:[\w./@-]|[: ](?=[\w./@-]))*$/i
/** The same for the code of a `!!js`. */
const PLAIN_CODE = /^[\w$(](?:[ -~](?<!: | #))*(?<![: ])$/

/** The lines of a list or a map that is not empty. */
export function valueLines(
  value: object,
  path: readonly string[] = [],
  commentOn: (path: readonly string[]) => string = () => '',
): string[] {
  const items = Object.entries(value).filter(([, inner]) => inner !== undefined)
  return items.flatMap(([key, inner]: [string, unknown]) => {
    const at = [...path, key]
    const note = commentOn(at)
    const isBlock = typeof inner === 'object' && !isExpression(inner)
    const lines = isBlock && inner ? valueLines(inner, at, commentOn) : []
    if (Array.isArray(value)) return asItem(lines.length > 0 ? lines : [scalar(inner)])
    if (lines.length === 0) return [`${scalar(key)}: ${scalar(inner)}${note}`]
    return [`${scalar(key)}:${note}`, ...indent(lines)]
  })
}

/** On one line, in a form that may also stand inside brackets. */
export function inlineText(value: unknown): string {
  if (isExpression(value) && /[,[\]{}]/.test(value.__jsExpr))
    return `!!js ${quoted(value.__jsExpr)}`
  if (!hasMembers(value)) return scalar(value)
  if (Array.isArray(value)) return `[${value.map(inlineText).join(', ')}]`
  const pairs = Object.entries(value).map(([key, inner]) => `${scalar(key)}: ${inlineText(inner)}`)
  return `{ ${pairs.join(', ')} }`
}

export function hasMembers(value: unknown): value is object {
  return (Array.isArray(value) || isPlainMap(value)) && Object.keys(value).length > 0
}

function scalar(value: unknown): string {
  if (isExpression(value)) {
    const code = value.__jsExpr
    return `!!js ${PLAIN_CODE.test(code) ? code : quoted(code)}`
  }
  if (typeof value === 'string') return PLAIN.test(value) ? value : quoted(value)
  if (Object.is(value, -0)) return '-0.0'
  if (typeof value === 'number')
    return String(value).replace('Infinity', '.inf').replace('NaN', '.nan')
  if (typeof value === 'function') return quoted('(a value from code)')
  return Array.isArray(value) ? '[]' : value instanceof Object ? '{}' : String(value as boolean)
}

function quoted(text: string): string {
  const escape = (character: string): string => `\\u${character.charCodeAt(0).toString(16)}`
  return escapeControls(JSON.stringify(text)).replace(/[\ufeff\ufffd-\uffff]/g, escape)
}

export function asItem([first, ...rest]: readonly string[]): string[] {
  return [`- ${first}`, ...indent(rest)]
}

export function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`)
}
