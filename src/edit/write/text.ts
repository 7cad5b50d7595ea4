// Makes the text of a YAML or JSON file hold other data, and leaves every other character alone.
// The `yaml` package finds the places. Its own output would lay the whole file out anew.

import { isDeepStrictEqual } from 'node:util'
import {
  type CST,
  isAlias,
  isCollection,
  isMap,
  isScalar,
  type ParsedNode,
  parseDocument,
  visit,
} from 'yaml'
import { isPlainMap } from '../../config/entry.ts'
import { parseYaml } from '../../config/read/yaml.ts'
import { valueAt } from './data.ts'
import { hasMembers, inlineText, valueLines } from './yaml-text.ts'

/** A member of a map or a list: a value with its key or its dash. */
interface Member {
  key?: string
  node: ParsedNode | null
  start: number
  /** After the colon or the dash. The value's anchor and tag lie after this. */
  valueStart: number
  end: number
  /** It stands inside brackets. */
  isFlow: boolean
}

/** A range of the text, and what takes its place. */
interface Splice {
  start: number
  end: number
  text: string
}

/** Each level of nesting or of aliases takes up to four passes. */
const MAX_PASSES = 50

/** Throws if the text cannot be made to hold `wanted`. */
export function changeText(text: string, wanted: unknown, isJson: boolean): string {
  // An alias may spread a change to other values, and the next pass sets all of those back.
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const editor = new Editor(text, isJson)
    const splices = editor.splicesTo(wanted)
    if (splices.length === 0) return text
    text = editor.spliced(splices)
  }
  throw new Error('its layout is not understood')
}

class Editor {
  readonly #top: Member
  /** The aliases that have no anchor before them. */
  readonly #orphans: ParsedNode[] = []
  /** The last comes first. */
  readonly #comments: CST.SourceToken[]
  readonly #text: string
  readonly #isJson: boolean

  constructor(text: string, isJson: boolean) {
    this.#text = text
    this.#isJson = isJson
    const document = parseDocument(text, { keepSourceTokens: true, uniqueKeys: false })
    const node = isCollection(document.contents) ? document.contents : null
    const start = node?.range[0] ?? text.length
    this.#top = { node, start, valueStart: start, end: this.#endOf(node, start), isFlow: false }
    this.#comments = commentsIn(node?.srcToken).sort((a, b) => b.offset - a.offset)
    const anchors = new Set<string | undefined>()
    visit(document, {
      Value: (_, { anchor }) => void anchors.add(anchor),
      Alias: (_, alias) =>
        void (anchors.has(alias.source) || this.#orphans.push(alias as ParsedNode)),
    })
  }

  splicesTo(wanted: unknown): Splice[] {
    // An alias that has lost its anchor stands empty, until the next pass gives it its value.
    if (this.#orphans.length > 0) return this.#orphans.map((alias) => over(alias, '{}'))
    return this.#compare(this.#top, parseYaml(this.#text)[0] ?? [], wanted)
  }

  /** A list or a map gets one kind of change in a pass, so that no change moves another's place. */
  #compare(member: Member, data: unknown, wanted: unknown): Splice[] {
    if (isDeepStrictEqual(data, wanted)) return []
    const { node } = member
    const members = this.#membersOf(node)
    if (hasMembers(wanted) && isPlainMap(wanted) && isPlainMap(data)) {
      // Turn an alias into a merge, so that its other keys stay shared.
      if (isAlias(node)) return [over(node as ParsedNode, `{ <<: *${node.source} }`)]
      if (members.length > 0) return this.#compareMaps(member, data, wanted)
    }
    if (hasMembers(wanted) && Array.isArray(wanted) && Array.isArray(data) && members.length > 0)
      return this.#compareLists(members, data, wanted)
    return [this.#replace(member, wanted)]
  }

  /** Items are added or deleted where the lists begin to differ. */
  #compareLists(members: Member[], list: unknown[], wanted: unknown[]): Splice[] {
    const growth = wanted.length - list.length
    if (growth === 0) return members.flatMap((one, at) => this.#compare(one, list[at], wanted[at]))
    let at = 0
    while (isDeepStrictEqual(list[at], wanted[at])) at++
    return growth > 0
      ? wanted.slice(at, at + growth).map((value) => this.#insert(members, at, value))
      : members.slice(at, at - growth).map((one) => this.#remove(members, one))
  }

  #compareMaps(map: Member, data: object, wanted: object): Splice[] {
    const members = this.#membersOf(map.node)
    const differences = Object.keys({ ...data, ...wanted })
      .map((key) => ({ key, old: valueAt(data, [key]), value: valueAt(wanted, [key]) }))
      .filter(({ old, value }) => !isDeepStrictEqual(old, value))
      .map((one) => ({ ...one, member: members.find(({ key }) => key === one.key) }))
    const added = differences.filter(({ member }) => !member)
    const deleted = differences.filter(({ value }) => value === undefined)
    // A key that a merge brings in cannot be deleted by itself.
    if (deleted.some(({ member }) => !member)) return [this.#replace(map, wanted)]
    // A merge that has lost its anchor gets its keys back, so that they keep their order.
    const merge = members.find(({ key, node }) => key === '<<' && isMap(node) && !node.items[0])
    if (merge && added.length > 0)
      return [this.#replace(merge, Object.fromEntries(added.map(({ key, value }) => [key, value])))]
    if (added.length > 0)
      return added.map(({ key, value }) => this.#insert(members, members.length, value, key))
    if (deleted.length > 0) return deleted.map(({ member }) => this.#remove(members, member!))
    return differences.flatMap(({ member, old, value }) => this.#compare(member!, old, value))
  }

  #replace(member: Member, value: unknown): Splice {
    const { valueStart: start, end, node } = member
    const isBlock = hasMembers(value) && !member.isFlow && !this.#isJson
    if (member === this.#top) {
      const text = isBlock ? valueLines(value).join('\n') : this.#inline(value)
      const lineBreak = this.#lineUpTo(start) === '' ? '' : '\n'
      return { start, end, text: node ? text : `${lineBreak}${text}\n` }
    }
    const wasFlow = this.#membersOf(node).some(({ isFlow }) => isFlow)
    const margin = `\n${this.#marginOf(member)}  `
    let text =
      isBlock && member.key !== undefined && !wasFlow
        ? margin + valueLines(value).join(margin)
        : ` ${this.#inline(value)}`
    // The anchor stays, unless a map becomes something else, which `<<` could not merge.
    if (node?.anchor && (!isMap(node) || isPlainMap(value))) text = ` &${node.anchor}${text}`
    // With no colon or dash before the value, it needs no space either.
    return { start, end, text: member.start === start ? text.slice(1) : text }
  }

  /** A list's item has no `key`. */
  #insert(members: readonly Member[], index: number, value: unknown, key?: string): Splice {
    const at = (offset: number, text: string): Splice => ({ start: offset, end: offset, text })
    const [previous, next] = [members[index - 1], members[index]]
    const sibling = (next ?? previous)!
    const margin = `\n${this.#marginOf(sibling)}`
    if (sibling.isFlow) {
      const text = (key === undefined ? '' : `${this.#inline(key)}: `) + this.#inline(value)
      const comma = this.#lineUpTo(sibling.start).trim() === '' ? `,${margin}` : ', '
      return next ? at(next.start, text + comma) : at(previous!.end, comma + text)
    }
    const text = valueLines(key === undefined ? [value] : { [key]: value }).join(margin)
    if (!previous) return at(sibling.start, text + margin)
    // After the item before it, so that a comment stays with the item below it.
    return at(previous.end + this.#text.slice(previous.end).search(/\r|\n|$/), margin + text)
  }

  #remove(members: readonly Member[], member: Member): Splice {
    const index = members.indexOf(member)
    const [previous, next] = [members[index - 1], members[index + 1]]
    if (next) return { start: member.start, end: next.start, text: '' }
    if (member.isFlow) return { start: previous!.end, end: member.end, text: '' }
    const start = member.start - this.#lineUpTo(member.start).length
    return { start, end: this.#text.indexOf('\n', member.end) + 1 || this.#text.length, text: '' }
  }

  #inline(value: unknown): string {
    return this.#isJson ? JSON.stringify(value) : inlineText(value)
  }

  #marginOf({ start }: Member): string {
    return this.#lineUpTo(start).replace(/[^\t]/g, ' ')
  }

  /** The members of a list or a map. Anything else has none. */
  #membersOf(node: ParsedNode | null): Member[] {
    if (!isCollection(node)) return []
    const isFlow = node.flow === true
    const tokens = (node.srcToken as { items: CST.CollectionItem[] }).items.filter(
      ({ start, key, value }) => key ?? value ?? start.some(isLeading),
    )
    return node.items.map((item, index) => {
      const { start: leading, sep, key, value } = tokens[index]!
      const start = (leading.find(isLeading) ?? key ?? value)!.offset
      const mark = isMap(node)
        ? sep?.find(({ type }) => type === 'map-value-ind')
        : leading.find(({ type }) => type === 'seq-item-ind')
      const valueStart = mark ? mark.offset + 1 : start
      const inner = 'key' in item ? item.value : item
      const name = 'key' in item && isScalar(item.key) ? String(item.key.value) : undefined
      const end = this.#endOf(inner, valueStart)
      return { key: name, node: inner, start, valueStart, end, isFlow }
    })
  }

  /** The part of a line that comes before `offset`. */
  #lineUpTo(offset: number): string {
    const before = this.#text.slice(0, offset)
    return before.slice(before.lastIndexOf('\n') + 1)
  }

  /** The comments in a range move above its first line. Of two that overlap, the first is made. */
  spliced(splices: readonly Splice[]): string {
    const comments = this.#comments
    const lineBreak = this.#text.includes('\r\n') ? '\r\n' : '\n'
    let [done, line, offset] = ['', '', 0]
    for (const { start, end, text } of splices.toSorted(
      (a, b) => a.start - b.start || b.end - a.end,
    )) {
      if (start < offset) continue
      line += this.#text.slice(offset, start)
      done += line.slice(0, line.lastIndexOf('\n') + 1)
      line = line.slice(line.lastIndexOf('\n') + 1)
      while (comments.length > 0 && comments.at(-1)!.offset < end) {
        const { offset: at, source } = comments.pop()!
        const [margin] = /^ */.exec(line || this.#text.slice(start))!
        if (at >= start) done += margin + source.trimEnd() + lineBreak
      }
      line += text.replaceAll('\n', lineBreak)
      offset = end
    }
    return done + line + this.#text.slice(offset)
  }

  /** The parser counts the line ends and comments after a block as part of it. */
  #endOf(node: ParsedNode | null, start: number): number {
    if (isCollection(node) && !node.flow) return this.#membersOf(node).at(-1)!.end
    if (!node || node.range[0] === node.range[1]) return start
    return node.range[0] + this.#text.slice(node.range[0], node.range[1]).trimEnd().length
  }
}

function commentsIn(token: unknown): CST.SourceToken[] {
  if (typeof token !== 'object' || token === null) return []
  const isComment = (token as CST.Token).type === 'comment'
  return isComment ? [token as CST.SourceToken] : Object.values(token).flatMap(commentsIn)
}

function over({ range: [start, end] }: ParsedNode, text: string): Splice {
  return { start, end, text }
}

function isLeading({ type }: CST.SourceToken): boolean {
  return type === 'seq-item-ind' || type === 'anchor' || type === 'tag'
}
