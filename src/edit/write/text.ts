// Changes one value in the text of a YAML or JSON file, and leaves every other character alone.
// The `yaml` package finds the places. Its own output would lay the whole file out anew.

import { isDeepStrictEqual } from 'node:util'
import { isAlias, isMap, isSeq, type ParsedNode } from 'yaml'
import { isPlainMap } from '../../config/entry.ts'
import type { KeyPath } from '../../config/place.ts'
import { parseYaml } from '../../config/read/yaml.ts'
import { type Change, changed, valueAt } from './data.ts'
import { type Member, type Splice, Syntax } from './syntax.ts'
import { hasMembers, inlineText, valueLines } from './yaml-text.ts'

export interface TextStyle {
  isJson: boolean
  /** A patch file with no items is left empty, since nothing can be added below `[]`. */
  mayBeEmpty: boolean
}

/** Each level of nesting or of aliases takes up to four passes. */
const MAX_PASSES = 50

/** Throws if the text cannot be made to hold that change, and nothing else. */
export function changeText(text: string, change: Change, style: TextStyle): string {
  const wanted = changed(dataOf(text), change)
  // Of two equal items, only the change itself says which is meant.
  if (change.isInsert || change.value === undefined)
    text = new Editor(text, wanted, style).apply([change])
  // An alias may spread a change to other values, and the next pass sets all of those back.
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const changes = nextChanges(dataOf(text), wanted, [])
    if (changes.length === 0) return text
    text = new Editor(text, wanted, style).apply(changes)
  }
  throw new Error('its layout is not understood')
}

function dataOf(text: string): unknown {
  return parseYaml(text)[0] ?? []
}

/** A list or a map gets one kind of change in a pass, so that no change moves another's place. */
function nextChanges(data: unknown, wanted: unknown, path: KeyPath): Change[] {
  if (isDeepStrictEqual(data, wanted)) return []
  const areLists = Array.isArray(data) && Array.isArray(wanted)
  const areAlike = areLists || (isPlainMap(data) && isPlainMap(wanted))
  if (!areAlike || !hasMembers(data) || !hasMembers(wanted)) return [{ path, value: wanted }]
  const resizing = areLists ? itemChanges(data, wanted) : keyChanges(data, wanted)
  if (resizing.length > 0) return resizing.map((one) => ({ ...one, path: [...path, ...one.path] }))
  return Object.entries(wanted).flatMap(([key, inner]) =>
    nextChanges(valueAt(data, [key]), inner, [...path, key]),
  )
}

/** Adds or deletes items where the lists begin to differ. Each index is one of the old list. */
function itemChanges(list: unknown[], wanted: unknown[]): Change[] {
  let at = 0
  while (at < Math.min(list.length, wanted.length) && isDeepStrictEqual(list[at], wanted[at])) at++
  const growth = wanted.length - list.length
  if (growth < 0) return Array.from({ length: -growth }, (_, index) => ({ path: [at + index] }))
  return wanted.slice(at, at + growth).map((value) => ({ path: [at], value, isInsert: true }))
}

/** The new keys or, once there are none, those to delete. */
function keyChanges(map: object, wanted: object): Change[] {
  const added = Object.entries(wanted).filter(([key]) => !Object.hasOwn(map, key))
  if (added.length > 0) return added.map(([key, value]) => ({ path: [key], value }))
  return Object.keys(map).flatMap((key) => (Object.hasOwn(wanted, key) ? [] : { path: [key] }))
}

class Editor {
  /** What the whole file is to hold. */
  readonly #wanted: unknown
  readonly #style: TextStyle
  readonly #syntax: Syntax
  /** Several changes may lie under one key that a merge brings in, and it is added once. */
  readonly #added = new Set<string>()

  constructor(text: string, wanted: unknown, style: TextStyle) {
    this.#wanted = wanted
    this.#style = style
    this.#syntax = new Syntax(text)
  }

  apply(changes: readonly Change[]): string {
    return this.#syntax.spliced(changes.flatMap((change) => this.#spliceFor(change)))
  }

  #spliceFor({ path, value, isInsert }: Change): Splice | [] {
    let member = this.#syntax.top
    for (const [depth, key] of path.entries()) {
      const isLast = depth === path.length - 1
      const isDeleted = isLast && value === undefined
      const { node } = member
      // Turn an alias into a merge, so that its other keys stay shared.
      if (isAlias(node) && isMap(this.#syntax.aliases.get(node)) && !isDeleted)
        return { start: node.range[0], end: node.range[1], text: `{ <<: *${node.source} }` }
      const members = this.#syntax.membersOf(node)
      const index = isSeq(node) ? Number(key) : members.findIndex((one) => one.key === String(key))
      // A key that a merge brings in cannot be deleted by itself.
      if (members.length === 0 || (isDeleted && (index < 0 || members.length === 1)))
        return this.#replace(member, path.slice(0, depth))
      if (isDeleted) return this.#remove(members, index)
      if (isLast && isInsert) return this.#insert(members, index, value)
      if (!members[index]) {
        const here = path.slice(0, depth + 1)
        if (this.#added.has(JSON.stringify(here))) return []
        this.#added.add(JSON.stringify(here))
        return this.#insert(members, members.length, valueAt(this.#wanted, here), String(key))
      }
      member = members[index]
    }
    return this.#replace(member, path)
  }

  #replace(member: Member, path: KeyPath): Splice {
    const value = valueAt(this.#wanted, path)
    const { valueStart: start, end, node } = member
    const isBlock = hasMembers(value) && !member.isFlow && !this.#style.isJson
    if (path.length === 0) return this.#replaceAll(value, isBlock)
    // The anchor stays, unless a map becomes something else, which `<<` could not merge.
    const keepsAnchor = node?.anchor && (!isMap(node) || isPlainMap(value))
    const wasFlow = this.#syntax.membersOf(node).some(({ isFlow }) => isFlow)
    const margin = `\n${this.#marginOf(member)}  `
    let text =
      isBlock && member.key !== undefined && !wasFlow
        ? margin + valueLines(value).join(margin)
        : ` ${this.#inline(value)}`
    if (keepsAnchor) text = ` &${node.anchor}${text}`
    // With no colon or dash before the value, it needs no space either.
    if (member.start === start) text = text.slice(1)
    return { start, end, text, keptAnchor: keepsAnchor ? (node as ParsedNode) : undefined }
  }

  #replaceAll(value: unknown, isBlock: boolean): Splice {
    const { start, end, node } = this.#syntax.top
    let text = this.#style.mayBeEmpty ? '' : this.#inline(value)
    if (isBlock) text = valueLines(value as object).join('\n')
    const lineBreak = this.#syntax.lineUpTo(start) === '' ? '' : '\n'
    return { start, end, text: node ? text : `${lineBreak}${text}\n` }
  }

  /** A list's item has no `key`. */
  #insert(members: readonly Member[], index: number, value: unknown, key?: string): Splice {
    const at = (offset: number, text: string): Splice => ({ start: offset, end: offset, text })
    const [previous, next] = [members[index - 1], members[index]]
    const sibling = (next ?? previous)!
    const margin = `\n${this.#marginOf(sibling)}`
    if (sibling.isFlow) {
      const text = (key === undefined ? '' : `${this.#inline(key)}: `) + this.#inline(value)
      const comma = this.#syntax.lineUpTo(sibling.start).trim() === '' ? `,${margin}` : ', '
      return next ? at(next.start, text + comma) : at(previous!.end, comma + text)
    }
    const text = valueLines(key === undefined ? [value] : { [key]: value }).join(margin)
    if (!previous) return at(sibling.start, text + margin)
    // After the item before it, so that a comment stays with the item below it.
    return at(this.#syntax.lineEnd(previous.end), margin + text)
  }

  #remove(members: readonly Member[], index: number): Splice {
    const [previous, member, next] = [members[index - 1], members[index]!, members[index + 1]]
    if (next) return { start: member.start, end: next.start, text: '' }
    if (member.isFlow) return { start: previous!.end, end: member.end, text: '' }
    const start = member.start - this.#syntax.lineUpTo(member.start).length
    return { start, end: this.#syntax.nextLine(member.end), text: '' }
  }

  #inline(value: unknown): string {
    return this.#style.isJson ? JSON.stringify(value) : inlineText(value)
  }

  #marginOf({ start }: Member): string {
    return this.#syntax.lineUpTo(start).replace(/[^\t]/g, ' ')
  }
}
