import type { Place } from './place.ts'
import { parseYaml } from './yaml.ts'

interface YamlNode {
  offset: number
  value: unknown
  children: YamlNode[]
}

/** The top of a file that is known to parse. */
export function topOf(file: string, text: string): Place {
  return { locate: locator(file, text), path: [], text }
}

/** Parses the text again, which a boot that goes well never needs. */
function locator(file: string, text: string): Place['locate'] {
  let index: ReturnType<typeof indexNodes> | undefined
  return (path) => {
    index ??= indexNodes(text)
    let node = index.root
    for (const key of path) {
      const { value, children } = { ...node, ...index.definitions.get(node.value) }
      const inner = (Object(value) as Record<string, unknown>)[key]
      const byPlace =
        Array.isArray(value) && children.length === value.length
          ? children[key as number]
          : undefined
      // A map's children are its keys and values in turn. Equal values may stand under two keys.
      const keyAt = Array.isArray(value)
        ? -1
        : children.findIndex(
            (child, at) => child.value === key && children[at + 1]?.value === inner,
          )
      const found =
        byPlace ??
        (keyAt < 0 ? undefined : children[keyAt + 1]) ??
        children.find((child) => child.value === inner) ??
        index.definitions.get(inner)
      node =
        found ??
        (inner === null && Array.isArray(value) ? strayDash(text, node, key as number) : node)
    }
    const offset = skipLayout(text, node.offset)
    const line = countBelow(index.lineStarts, offset + 1)
    return { file, line, column: offset - index.lineStarts[line - 1]! + 1 }
  }
}

function indexNodes(text: string): {
  root: YamlNode
  definitions: Map<unknown, YamlNode>
  lineStarts: number[]
} {
  const open: YamlNode[] = [{ offset: 0, value: undefined, children: [] }]
  // A collection closes first where it is written out, and again wherever an alias names it.
  const definitions = new Map<unknown, YamlNode>()
  parseYaml(text, (event, state) => {
    if (event === 'open')
      return void open.push({ offset: state.position, value: undefined, children: [] })
    const node = Object.assign(open.pop()!, { value: state.result })
    open.at(-1)!.children.push(node)
    if (typeof node.value === 'object' && node.value !== null && !definitions.has(node.value))
      definitions.set(node.value, node)
  })
  const lineStarts = [
    0,
    ...Array.from(text.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length),
  ]
  return {
    root: open[0]!.children.find((document) => document.value !== null)!,
    definitions,
    lineStarts,
  }
}

/**
 * An empty item has no node, so its dash is found among the dashes that line up with the list's
 * first.
 */
function strayDash(text: string, list: YamlNode, index: number): YamlNode {
  const start = skipLayout(text, list.offset)
  const lineStart = text.lastIndexOf('\n', start) + 1
  const dashes = [
    ...text.slice(lineStart).matchAll(new RegExp(`^ {${start - lineStart}}-(?!\\S)`, 'gm')),
  ]
  const dash = dashes[index]
  return dash ? { offset: lineStart + dash.index, value: null, children: [] } : list
}

/** The parser opens a node before it passes the blanks and comments in front of it. */
function skipLayout(text: string, offset: number): number {
  const layout = /(?:\s+|#.*)*/y
  layout.lastIndex = offset
  return offset + layout.exec(text)![0].length
}

function countBelow(sorted: readonly number[], limit: number): number {
  let [low, high] = [0, sorted.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (sorted[middle]! < limit) low = middle + 1
    else high = middle
  }
  return low
}
