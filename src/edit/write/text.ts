// Makes the text of a YAML or JSON file hold other data, and leaves every other character alone.
// The `yaml` package finds the places. Its own output would lay the whole file out anew.

import { isDeepStrictEqual } from 'node:util'
import { isAlias, isMap } from 'yaml'
import { isPlainMap } from '../../config/entry.ts'
import { parseYaml } from '../../config/read/yaml.ts'
import { valueAt } from './data.ts'
import { type Member, type Splice, Syntax } from './syntax.ts'
import { hasMembers, inlineText, valueLines } from './yaml-text.ts'

/** Each level of nesting or of aliases takes up to four passes. */
const MAX_PASSES = 50

/** Throws if the text cannot be made to hold `wanted`. */
export function changeText(text: string, wanted: unknown, isJson: boolean): string {
  // An alias may spread a change to other values, and the next pass sets all of those back.
  for (let pass = 0; pass < MAX_PASSES; pass++) {
    const editor = new Editor(text, isJson)
    // An alias that has lost its anchor stands empty until then.
    let splices = editor.orphans.map(({ range: [start, end] }) => ({ start, end, text: '{}' }))
    if (splices.length === 0) splices = editor.compare(editor.top, parseYaml(text)[0] ?? [], wanted)
    if (splices.length === 0) return text
    text = editor.spliced(splices)
  }
  throw new Error('its layout is not understood')
}

class Editor extends Syntax {
  readonly #isJson: boolean

  constructor(text: string, isJson: boolean) {
    super(text)
    this.#isJson = isJson
  }

  /** A list or a map gets one kind of change in a pass, so that no change moves another's place. */
  compare(member: Member, data: unknown, wanted: unknown): Splice[] {
    if (isDeepStrictEqual(data, wanted)) return []
    const { node } = member
    const members = this.membersOf(node)
    if (hasMembers(wanted) && isPlainMap(wanted) && isPlainMap(data)) {
      // Turn an alias into a merge, so that its other keys stay shared.
      if (isAlias(node))
        return [{ start: node.range[0], end: node.range[1], text: `{ <<: *${node.source} }` }]
      if (members.length > 0) return this.#compareMaps(member, data, wanted)
    }
    if (hasMembers(wanted) && Array.isArray(wanted) && Array.isArray(data) && members.length > 0)
      return this.#compareLists(members, data, wanted)
    return [this.#replace(member, wanted)]
  }

  /** Items are added or deleted where the lists begin to differ. */
  #compareLists(members: Member[], list: unknown[], wanted: unknown[]): Splice[] {
    const growth = wanted.length - list.length
    if (growth === 0) return members.flatMap((one, at) => this.compare(one, list[at], wanted[at]))
    let at = 0
    while (isDeepStrictEqual(list[at], wanted[at])) at++
    return growth > 0
      ? wanted.slice(at, at + growth).map((value) => this.#insert(members, at, value))
      : members.slice(at, at - growth).map((one) => this.#remove(members, one))
  }

  #compareMaps(map: Member, data: object, wanted: object): Splice[] {
    const members = this.membersOf(map.node)
    const differences = Object.keys({ ...data, ...wanted })
      .map((key) => ({ key, old: valueAt(data, [key]), value: valueAt(wanted, [key]) }))
      .filter(({ old, value }) => !isDeepStrictEqual(old, value))
      .map((one) => ({ ...one, member: members.find(({ key }) => key === one.key) }))
    const added = differences.filter(({ member }) => !member)
    const deleted = differences.filter(({ value }) => value === undefined)
    // A key that a merge brings in cannot be deleted by itself.
    if (deleted.some(({ member }) => !member)) return [this.#replace(map, wanted)]
    if (added.length > 0)
      return added.map(({ key, value }) => this.#insert(members, members.length, value, key))
    if (deleted.length > 0) return deleted.map(({ member }) => this.#remove(members, member!))
    return differences.flatMap(({ member, old, value }) => this.compare(member!, old, value))
  }

  #replace(member: Member, value: unknown): Splice {
    const { valueStart: start, end, node } = member
    const isBlock = hasMembers(value) && !member.isFlow && !this.#isJson
    if (member === this.top) {
      const text = isBlock ? valueLines(value).join('\n') : this.#inline(value)
      const lineBreak = this.lineUpTo(start) === '' ? '' : '\n'
      return { start, end, text: node ? text : `${lineBreak}${text}\n` }
    }
    const wasFlow = this.membersOf(node).some(({ isFlow }) => isFlow)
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
      const comma = this.lineUpTo(sibling.start).trim() === '' ? `,${margin}` : ', '
      return next ? at(next.start, text + comma) : at(previous!.end, comma + text)
    }
    const text = valueLines(key === undefined ? [value] : { [key]: value }).join(margin)
    if (!previous) return at(sibling.start, text + margin)
    // After the item before it, so that a comment stays with the item below it.
    return at(this.lineEnd(previous.end), margin + text)
  }

  #remove(members: readonly Member[], member: Member): Splice {
    const index = members.indexOf(member)
    const [previous, next] = [members[index - 1], members[index + 1]]
    if (next) return { start: member.start, end: next.start, text: '' }
    if (member.isFlow) return { start: previous!.end, end: member.end, text: '' }
    const start = member.start - this.lineUpTo(member.start).length
    return { start, end: this.nextLine(member.end), text: '' }
  }

  #inline(value: unknown): string {
    return this.#isJson ? JSON.stringify(value) : inlineText(value)
  }

  #marginOf({ start }: Member): string {
    return this.lineUpTo(start).replace(/[^\t]/g, ' ')
  }
}
