// The composed tree as YAML that loads again. A comment gives the place of each entry and patch.

import type { ComposedEntry } from '../../../config/composed.ts'
import { asItem, indent, valueLines } from '../../../edit/write/yaml-text.ts'
import { displayPath, escapeControls, formatPosition } from '../../../report/line.ts'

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
  // The remaining places belong to no line: a patch deleted the value, or changed an include's config.
  const others = Array.from(places, ([path, place]) =>
    comment(`${(JSON.parse(path) as string[]).join('.')}: changed by ${formatPosition(place)}`),
  )
  const origin = formatPosition(source) + (included ? `, includes ${displayPath(included)}` : '')
  return [comment(origin), ...others, ...asItem(body)]
}

function comment(text: string): string {
  return `# ${escapeControls(text)}`
}
