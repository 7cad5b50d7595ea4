// Changes one value in the text of a YAML or JSON file, and leaves every other character alone.
// The `yaml` package finds the places. Its own output would lay the whole file out anew.

import { isAlias, isMap, isSeq } from 'yaml'
import { isPlainMap } from '../../config/entry.ts'
import type { KeyPath } from '../../config/place.ts'
import { parseYaml } from '../../config/read/yaml.ts'
import { type Change, changed, changesBetween, valueAt } from './data.ts'
import { type Member, Syntax } from './syntax.ts'
import { asItem, hasMembers, inlineText, valueLines } from './yaml-text.ts'

export interface TextStyle {
  isJson: boolean
  /** A patch file with no items is left empty, since nothing can be added below `[]`. */
  mayBeEmpty: boolean
}

/** Throws if the text cannot be made to hold that change, and nothing else. */
export function changeText(text: string, change: Change, style: TextStyle): string {
  const wanted = changed(dataOf(text), change)
  let result = new Editor(text, wanted, style).apply(change)
  // An alias may have spread the change to other values. Set each of those back.
  for (const tried = new Set<string>(); ;) {
    const [difference] = changesBetween(dataOf(result), wanted, true)
    if (!difference) return result
    if (tried.has(String(difference.path))) throw new Error('its layout is not understood')
    tried.add(String(difference.path))
    result = new Editor(result, wanted, style).apply(difference)
  }
}

function dataOf(text: string): unknown {
  return parseYaml(text)[0] ?? []
}

class Editor {
  readonly #text: string
  /** What the whole file is to hold. */
  readonly #wanted: unknown
  readonly #style: TextStyle
  readonly #syntax: Syntax

  constructor(text: string, wanted: unknown, style: TextStyle) {
    this.#text = text
    this.#wanted = wanted
    this.#style = style
    this.#syntax = new Syntax(text)
  }

  apply(change: Change): string {
    const { path, value, isInsert } = change
    let member = this.#syntax.top
    for (const [depth, key] of path.entries()) {
      const [above, here] = [path.slice(0, depth), path.slice(0, depth + 1)]
      const isLast = depth === path.length - 1
      const { node } = member
      const isShared = isAlias(node) && isMap(this.#aliasAt(node.range[0]).target)
      if (isShared && (value !== undefined || !isLast)) {
        // Turn the alias into a merge, so that its other keys stay shared.
        const merged = this.#splice(node.range[0], node.range[1], `{ <<: *${node.source} }`)
        return new Editor(merged, this.#wanted, this.#style).apply(change)
      }
      const members = this.#syntax.membersOf(node)
      if (members.length === 0) return this.#replace(member, above)
      const index = isSeq(node) ? Number(key) : members.findIndex((one) => one.key === String(key))
      if (isLast && isInsert) return this.#insert(members, index, here)
      const isDeleted = isLast && value === undefined
      // A key that a merge brings in cannot be deleted by itself.
      if (isDeleted && (index < 0 || members.length === 1)) return this.#replace(member, above)
      if (isDeleted) return this.#remove(members, index)
      if (!members[index]) return this.#insert(members, members.length, here)
      member = members[index]
    }
    return this.#replace(member, path)
  }

  #replace(member: Member, path: KeyPath): string {
    const value = valueAt(this.#wanted, path)
    const { valueStart: start, end, node } = member
    const isBlock = hasMembers(value) && !member.isFlow && !this.#style.isJson
    if (path.length === 0) return this.#replaceAll(value, isBlock)
    // The anchor stays, unless a map becomes something else, which `<<` could not merge.
    const kept = node && !isAlias(node) && (!isMap(node) || isPlainMap(value)) ? node : undefined
    const anchor = kept?.anchor ? ` &${kept.anchor}` : ''
    const wasFlow = this.#syntax.membersOf(node).some(({ isFlow }) => isFlow)
    const margin = `\n${this.#marginOf(member)}  `
    const text =
      isBlock && member.key !== undefined && !wasFlow
        ? margin + valueLines(value).join(margin)
        : ` ${this.#inline(value)}`
    // With no colon or dash before the value, it needs no space either.
    const replacement = member.start === start ? (anchor + text).slice(1) : anchor + text
    return this.#splice(start, end, replacement, kept)
  }

  #replaceAll(value: unknown, isBlock: boolean): string {
    const { start, end, node } = this.#syntax.top
    let text = this.#style.mayBeEmpty ? '' : this.#inline(value)
    if (isBlock) text = valueLines(value as object).join('\n')
    if (node) return this.#splice(start, end, text)
    const lineBreak = /[^\n]$/.test(this.#text) ? '\n' : ''
    return this.#splice(start, end, `${lineBreak}${text}\n`)
  }

  #insert(members: readonly Member[], index: number, path: KeyPath): string {
    const value = valueAt(this.#wanted, path)
    const [previous, next] = [members[index - 1], members[index]]
    const sibling = (next ?? previous)!
    const key = sibling.key === undefined ? undefined : String(path.at(-1))
    const margin = `\n${this.#marginOf(sibling)}`
    if (sibling.isFlow) {
      const text =
        key === undefined ? this.#inline(value) : `${this.#inline(key)}: ${this.#inline(value)}`
      const comma = this.#startsLine(sibling) ? `,${margin}` : ', '
      return next
        ? this.#splice(next.start, next.start, text + comma)
        : this.#splice(previous!.end, previous!.end, comma + text)
    }
    const asListItem = (): string[] =>
      asItem(hasMembers(value) ? valueLines(value) : [this.#inline(value)])
    const text = (key === undefined ? asListItem() : valueLines({ [key]: value })).join(margin)
    if (!previous) return this.#splice(sibling.start, sibling.start, text + margin)
    // After the item before it, so that a comment stays with the item below it.
    const end = this.#syntax.lineEnd(previous.end)
    return this.#splice(end, end, margin + text)
  }

  #remove(members: readonly Member[], index: number): string {
    const [previous, member, next] = [members[index - 1], members[index]!, members[index + 1]]
    if (next) return this.#splice(member.start, next.start, '')
    if (member.isFlow) return this.#splice(previous!.end, member.end, '')
    const lineEnd = this.#syntax.lineEnd(member.end)
    const end = lineEnd + /^\r?\n?/.exec(this.#text.slice(lineEnd))![0].length
    return this.#splice(this.#syntax.lineStart(member.start), end, '')
  }

  /**
   * Replaces a range. Its comments move above its first line. An alias of an anchor in the range
   * is replaced by its value, unless that is the anchor of `kept`.
   */
  #splice(start: number, end: number, replacement: string, kept?: unknown): string {
    const text = this.#text
    const isInside = (offset: number): boolean => offset >= start && offset < end
    const lineStart = this.#syntax.lineStart(start)
    const [margin] = /^ */.exec(text.slice(lineStart))!
    const comments = this.#syntax.comments
      .filter(({ offset }) => isInside(offset))
      .sort((a, b) => a.offset - b.offset)
      .map(({ source }) => `${margin}${source.trimEnd()}\n`)
    let rest = text.slice(end)
    for (const alias of this.#syntax.aliases.toReversed()) {
      if (alias.start < end || alias.target === kept || !isInside(alias.target.range[0])) continue
      const spelt = this.#inline(this.#valueOf(alias.target))
      rest = rest.slice(0, alias.start - end) + spelt + rest.slice(alias.end - end)
    }
    const withLineEnds = (added: string): string =>
      text.includes('\r\n') ? added.replaceAll('\n', '\r\n') : added
    const head =
      text.slice(0, lineStart) + withLineEnds(comments.join('')) + text.slice(lineStart, start)
    return head + withLineEnds(replacement) + rest
  }

  /** The value of an anchored node, read by js-yaml, which knows `!!js` and merge keys. */
  #valueOf(target: unknown): unknown {
    let value: unknown
    const { anchor, range } = target as { anchor: string; range: number[] }
    parseYaml(this.#text, (event, { anchor: found, result, position }) => {
      if (event === 'close' && found === anchor && position > range[0]!) value ??= result
    })
    return value
  }

  #aliasAt(offset: number): Syntax['aliases'][number] {
    return this.#syntax.aliases.find(({ start }) => start === offset)!
  }

  #inline(value: unknown): string {
    return this.#style.isJson ? JSON.stringify(value) : inlineText(value)
  }

  #marginOf({ start }: Member): string {
    return this.#text.slice(this.#syntax.lineStart(start), start).replace(/[^\t]/g, ' ')
  }

  #startsLine({ start }: Member): boolean {
    return this.#text.slice(this.#syntax.lineStart(start), start).trim() === ''
  }
}
