// Parses YAML, and finds the position and the source text of a value in it. js-yaml has no syntax
// tree, so one is built from the events of a second parse.

import { JSON_SCHEMA, loadAll, type LoadOptions, Type } from 'js-yaml'
import type { Position } from '../../report/problem.ts'
import { isMap, MAP_AS_KEY } from '../entry.ts'
import type { KeyPath, Place, Spelling } from '../place.ts'
import { CONFIG_LIMITS } from './limits.ts'

const OPTIONS = {
  // JSON is YAML too, so this parser reads both.
  schema: JSON_SCHEMA.extend({
    implicit: [
      new Type('tag:yaml.org,2002:merge', { kind: 'scalar', resolve: (text) => text === '<<' }),
    ],
    explicit: [
      new Type('tag:yaml.org,2002:js', {
        kind: 'scalar',
        resolve: (text) => text !== null,
        construct: (source: string) => ({ __jsExpr: source }),
      }),
    ],
  }),
  maxDepth: CONFIG_LIMITS.nesting,
  maxTotalMergeKeys: 20 * CONFIG_LIMITS.entries,
}

/** Leaves out empty documents, such as the one that a stray `---` makes. */
export function parseYaml(text: string, listener?: LoadOptions['listener']): unknown[] {
  return loadAll(text, null, { ...OPTIONS, listener }).filter((document) => document !== null)
}

interface YamlNode {
  start: number
  end: number
  value: unknown
  /** Its text, without its anchor. An alias has the text and the members of what it points to. */
  source: string
  members?: Map<string, Member>
}

/** An item of a list has no key, and the `a` in `{ a, b: 1 }` has no value. */
interface Member {
  key?: YamlNode
  value?: YamlNode
}

// Each of these skips white space and comments.
const BLANKS = /(?:\s+|#.*)*/y
const BLANKS_AND_ANCHOR = /(?:\s+|#.*|&[^\s,[\]{}]*)*/y
const BLANKS_ANCHOR_AND_TAG = /(?:\s+|#.*|[&!]\S*)*/y

/** The text must be known to parse. It is parsed again only when a position is asked for. */
export function placeOfFile(file: string, given: string): Place {
  // The parser would add this line end, and give offsets that lie past the text.
  const text = `${given}\n`
  let root: YamlNode | undefined
  let lineEnds: number[] | undefined
  const fileHas = new Map<RegExp | undefined, boolean>()

  /** The members along a path, as far as the file has them. */
  function follow(path: KeyPath): Member[] {
    const members: Member[] = [{ value: (root ??= parseNodes(text)) }]
    for (const key of path) {
      const inner = members.at(-1)!.value?.members?.get(String(key))
      if (!inner) break
      members.push(inner)
    }
    return members
  }

  function locate(path: KeyPath): Position {
    const { key, value } = follow(path).at(-1)!
    const { start } = key && !value?.source ? key : value!
    lineEnds ??= Array.from(text.matchAll(/\r(?!\n)|\n/g), ({ index }) => index)
    const linesAbove = countBelow(lineEnds, start)
    return { file, line: linesAbove + 1, column: start - (lineEnds[linesAbove - 1] ?? -1) }
  }

  function spell(path: KeyPath, pattern?: RegExp): Spelling | undefined {
    if (!fileHas.has(pattern)) fileHas.set(pattern, pattern?.test(text) ?? true)
    const member = fileHas.get(pattern) && follow(path)[path.length]
    if (!member) return
    const { key, value } = member
    const gap = key && value ? text.slice(key.end, value.start) : ''
    return { key: key?.source, value: value?.source, isBelowKey: /[\r\n]/.test(gap) }
  }

  return { path: [], locate, spell }
}

function parseNodes(text: string): YamlNode {
  const open = [{ start: 0, children: [] as YamlNode[] }]
  const anchors = new Map<string, YamlNode>()
  parseYaml(text, (event, state) => {
    const { position, result: value, anchor } = state as typeof state & { anchor: string | null }
    if (event === 'open') return void open.push({ start: position, children: [] })
    const { start, children } = open.pop()!
    const source = text.slice(skip(BLANKS_AND_ANCHOR, text, start), position).trimEnd()
    const node: YamlNode = { start: skip(BLANKS, text, start), end: position, value, source }

    // The parser wraps a value in an extra node when it tries that value as a key.
    const [first] = children
    const wrapped = first && Object.is(first.value, value) ? first : undefined
    const content = wrapped ?? (source[0] === '*' ? anchors.get(source.slice(1)) : undefined)
    if (content) Object.assign(node, { source: content.source, members: content.members })
    else if (Array.isArray(value)) node.members = itemsOf(text, node, children)
    else if (first) node.members = pairsOf(text, children)

    open.at(-1)!.children.push(node)
    if (anchor !== null) anchors.set(anchor, node)
  })
  return open[0]!.children.find((document) => document.value !== null)!
}

function pairsOf(text: string, children: readonly YamlNode[]): Map<string, Member> {
  const members = new Map<string, Member>()
  // `<<` takes a map or a list of maps, and replaces no key.
  const merge = (node: YamlNode): void => {
    for (const [name, member] of node.members ?? []) {
      if (Array.isArray(node.value)) merge(member.value!)
      else if (!members.has(name)) members.set(name, member)
    }
  }
  for (let at = 0; at < children.length; at++) {
    const key = children[at]!
    const value = hasColon(text, key) ? children[++at] : undefined
    if (key.source === '<<' && value) merge(value)
    else members.set(keyText(key.value), { key, value })
  }
  return members
}

/** As js-yaml turns a key into text. */
function keyText(key: unknown): string {
  return [key]
    .flat()
    .map((part) => (isMap(part) ? MAP_AS_KEY : String(part)))
    .join()
}

function itemsOf(text: string, list: YamlNode, children: readonly YamlNode[]): Map<string, Member> {
  const members = new Map<string, Member>()
  let offset = skip(BLANKS_ANCHOR_AND_TAG, text, list.start)
  let at = 0
  for (const [index, value] of (list.value as unknown[]).entries()) {
    let item = children[at]
    if (text[offset] === '-' && item?.start !== skip(BLANKS, text, offset + 1)) {
      // The parser opens no node for a dash with nothing after it.
      item = { start: offset, end: offset + 1, value, source: '-' }
    } else if (!item) {
      break // An alias inside its own list.
    } else if (Object.is(item.value, value)) {
      at++
    } else {
      // The parser opens no node for the map in `[a: 1]`.
      const pair = children.slice(at, at + (hasColon(text, item) ? 2 : 1))
      at += pair.length
      const [start, end] = [item.start, pair.at(-1)!.end]
      item = { start, end, value, source: text.slice(start, end), members: pairsOf(text, pair) }
    }
    members.set(String(index), { value: item })
    offset = skip(BLANKS, text, item.end)
  }
  return members
}

function hasColon(text: string, key: YamlNode): boolean {
  return text[skip(BLANKS, text, key.end)] === ':'
}

function skip(pattern: RegExp, text: string, offset: number): number {
  pattern.lastIndex = offset
  return offset + pattern.exec(text)![0].length
}

/** A binary search, since a file may have thousands of problems. */
function countBelow(sorted: readonly number[], limit: number): number {
  let [low, high] = [0, sorted.length]
  while (low < high) {
    const middle = (low + high) >> 1
    if (sorted[middle]! < limit) low = middle + 1
    else high = middle
  }
  return low
}
