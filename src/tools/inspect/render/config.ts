// The composed tree as YAML that loads again. A comment gives the place of each entry and patch.

import type { ComposedEntry } from '../../../config/composed.ts'
import { isExpression } from '../../../config/entry.ts'
import { displayPath, escapeControls, formatPosition } from '../../../report/line.ts'

/** Text that YAML reads back as the same text without quotes. */
const PLAIN =
  /^(?!(?:true|false|null|yes|no|on|off|\.inf|\.nan)$)(?:[a-z_/]|\.\.?\/)(?:[\w./@-]|[: ](?=[\w./@-]))*$/i
const PLAIN_CODE = /^[\w$(](?:[ -~](?<!: | #))*(?<![: ])$/

export function renderConfig(entries: readonly ComposedEntry[]): string {
  const lines = entries.length === 0 ? ['[]'] : entries.flatMap(entryLines)
  return `${lines.join('\n')}\n`
}

function entryLines({ source, options, patched, included, entries }: ComposedEntry): string[] {
  const places = new Map(patched.map(({ path, source }) => [JSON.stringify(path), source]))
  const commentOn = (path: readonly string[]): string => {
    const place = places.get(JSON.stringify(path))
    places.delete(JSON.stringify(path))
    return place ? ` ${comment(formatPosition(place))}` : ''
  }
  const body = valueLines(options, [], commentOn)
  if (entries) {
    const head = `config:${entries.length === 0 ? ' []' : ''}${commentOn(['config'])}`
    body.push(head, ...indent(entries.flatMap(entryLines)))
  }
  // What is left is in no line: a patch has deleted it, or it is of an include's own config.
  const others = Array.from(places, ([path, place]) =>
    comment(`${(JSON.parse(path) as string[]).join('.')}: changed by ${formatPosition(place)}`),
  )
  const origin = formatPosition(source) + (included ? `, includes ${displayPath(included)}` : '')
  return [comment(origin), ...others, ...asItem(body)]
}

/** The lines of a list or a map that is not empty. */
function valueLines(
  value: object,
  path: readonly string[],
  commentOn: (path: readonly string[]) => string,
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

function scalar(value: unknown): string {
  if (isExpression(value)) {
    const code = value.__jsExpr
    return `!!js ${PLAIN_CODE.test(code) ? code : quoted(code)}`
  }
  if (typeof value === 'string') return PLAIN.test(value) ? value : quoted(value)
  if (typeof value === 'number') return numberText(value)
  if (typeof value === 'function') return quoted('(a value from code)')
  return Array.isArray(value) ? '[]' : value instanceof Object ? '{}' : String(value as boolean)
}

function numberText(value: number): string {
  if (Number.isNaN(value)) return '.nan'
  return Object.is(value, -0) ? '-0.0' : String(value).replace('Infinity', '.inf')
}

function quoted(text: string): string {
  return escapeControls(JSON.stringify(text)).replace(/[\ufeff\ufffd-\uffff]/g, escapeCharacter)
}

function escapeCharacter(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16)}`
}

function comment(text: string): string {
  return `# ${escapeControls(text)}`
}

function asItem([first, ...rest]: readonly string[]): string[] {
  return [`- ${first}`, ...indent(rest)]
}

function indent(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`)
}
