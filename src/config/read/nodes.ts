// Finds the position and the source text of a value in a YAML file. js-yaml has no syntax tree, so
// one is built from the events of a second parse.

import type { Position } from '../../report/problem.ts'
import type { KeyPath, Place, Spelling } from '../place.ts'
import { parseYaml } from './yaml.ts'

interface YamlNode {
  /** The parser opens a node before it passes the blanks and comments in front of it. */
  start: number
  end: number
  value: unknown
  children: YamlNode[]
  /** For an alias, the node with its anchor. */
  target?: YamlNode
  /** Filled in when a path first leads through it. */
  members?: Map<string, Member>
}

/** An item of a list has no key, and the `a` in `{ a, b: 1 }` has no value. */
interface Member {
  key?: YamlNode
  value?: YamlNode
}

// Each of these skips white space and comments.
const BLANKS = /(?:\s+|#.*)*/y
const BLANKS_ANCHOR_AND_TAG = /(?:\s+|#.*|[&!]\S*)*/y
const BLANKS_AND_ANCHOR = /(?:\s+|#.*|&[^\s,[\]{}]*)*/y

/** The text must be known to parse. It is parsed again only when a position is asked for. */
export function placeOfFile(file: string, text: string): Place {
  let nodes: YamlNodes | undefined
  const parsed = (): YamlNodes => (nodes ??= new YamlNodes(text))
  return {
    path: [],
    locate: (path) => ({ file, ...parsed().locate(path) }),
    spell: (path) => parsed().spell(path),
  }
}

class YamlNodes {
  readonly #text: string
  readonly #root: YamlNode
  #lineStarts?: number[]

  constructor(given: string) {
    // The parser would add this line end, and give offsets that lie past the text.
    const text = (this.#text = `${given}\n`)
    const open = [nodeAt(0)]
    const anchors = new Map<string, YamlNode>()
    parseYaml(text, (event, { position, result, anchor }) => {
      if (event === 'open') return void open.push(nodeAt(position))
      const node = open.pop()!
      node.end = position
      node.value = result
      open.at(-1)!.children.push(node)
      if (anchor !== null) anchors.set(anchor, node)
      else if (node.children.length === 0 && text[this.#skip(BLANKS, node.start)] === '*')
        node.target = anchors.get(this.#source(node).slice(1))
    })
    this.#root = open[0]!.children.find((document) => document.value !== null)!
  }

  /** For a path that goes further than the file, as into an expression's result, its last node. */
  locate(path: KeyPath): Omit<Position, 'file'> {
    const { key, value } = this.#follow(path).member
    const isEmpty = !value || this.#source(value) === ''
    const node = isEmpty && key ? key : value!
    const offset = this.#skip(BLANKS, node.start)
    this.#lineStarts ??= [
      0,
      ...Array.from(this.#text.matchAll(/\r\n?|\n/g), (end) => end.index + end[0].length),
    ]
    const line = countBelow(this.#lineStarts, offset + 1)
    return { line, column: offset - this.#lineStarts[line - 1]! + 1 }
  }

  spell(path: KeyPath): Spelling | undefined {
    const { member, isFound } = this.#follow(path)
    if (!isFound) return
    const { key, value } = member
    const gap = key && value ? this.#text.slice(key.end, this.#skip(BLANKS, value.start)) : ''
    return {
      key: key && this.#source(key),
      value: value && this.#source(this.#content(value)),
      isBelowKey: /[\r\n]/.test(gap),
    }
  }

  #follow(path: KeyPath): { member: Member; isFound: boolean } {
    let member: Member = { value: this.#root }
    for (const key of path) {
      const inner = member.value && this.#membersOf(member.value).get(String(key))
      if (!inner) return { member, isFound: false }
      member = inner
    }
    return { member, isFound: true }
  }

  #membersOf(written: YamlNode): Map<string, Member> {
    const node = this.#content(written)
    return (node.members ??= Array.isArray(node.value) ? this.#items(node) : this.#pairs(node))
  }

  /** Follows an alias, and unwraps the extra node that the parser opens to try a value as a key. */
  #content(node: YamlNode): YamlNode {
    const [first] = node.children
    const isWrapper = first && Object.is(first.value, node.value)
    const inner = node.target ?? (isWrapper ? first : undefined)
    return inner ? this.#content(inner) : node
  }

  #pairs({ children }: YamlNode): Map<string, Member> {
    const members = new Map<string, Member>()
    for (let at = 0; at < children.length; at++) {
      const key = children[at]!
      const value = this.#hasColon(key) ? children[++at] : undefined
      if (this.#source(key) === '<<') this.#addMerged(members, value!)
      else members.set(String(key.value), { key, value })
    }
    return members
  }

  /** `<<` takes a map or a list of maps, and replaces no key. */
  #addMerged(members: Map<string, Member>, merged: YamlNode): void {
    for (const [name, member] of this.#membersOf(merged)) {
      if (Array.isArray(merged.value)) this.#addMerged(members, member.value!)
      else if (!members.has(name)) members.set(name, member)
    }
  }

  #items({ start, value: values, children }: YamlNode): Map<string, Member> {
    const members = new Map<string, Member>()
    let offset = this.#skip(BLANKS_ANCHOR_AND_TAG, start)
    let at = 0
    for (const [index, value] of (values as unknown[]).entries()) {
      let item = children[at]
      const isDash = this.#text[offset] === '-'
      if (isDash && item?.start !== this.#skip(BLANKS, offset + 1)) {
        // The parser opens no node for a dash with nothing after it.
        item = { ...nodeAt(offset), end: offset + 1 }
      } else if (!item) {
        break // An alias inside its own list.
      } else if (Object.is(item.value, value)) {
        at++
      } else {
        // The parser opens no node for the map in `[a: 1]`.
        const pair = children.slice(at, at + (this.#hasColon(item) ? 2 : 1))
        at += pair.length
        item = { start: item.start, end: pair.at(-1)!.end, value, children: pair }
      }
      members.set(String(index), { value: item })
      offset = this.#skip(BLANKS, item.end)
    }
    return members
  }

  #hasColon(key: YamlNode): boolean {
    return this.#text[this.#skip(BLANKS, key.end)] === ':'
  }

  #source({ start, end }: YamlNode): string {
    return this.#text.slice(this.#skip(BLANKS_AND_ANCHOR, start), end).trimEnd()
  }

  #skip(pattern: RegExp, offset: number): number {
    pattern.lastIndex = offset
    return offset + pattern.exec(this.#text)![0].length
  }
}

function nodeAt(start: number): YamlNode {
  return { start, end: start, value: undefined, children: [] }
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
