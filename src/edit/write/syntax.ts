// Where the parts of a YAML text begin and end.

import {
  type CST,
  isAlias,
  isCollection,
  isMap,
  isScalar,
  type ParsedNode,
  Parser,
  parseDocument,
  visit,
} from 'yaml'

/** A member of a map or a list: a value with its key or its dash. */
export interface Member {
  key?: string
  node: ParsedNode | null
  start: number
  /** After the colon or the dash. The value's anchor and tag lie after this. */
  valueStart: number
  end: number
  /** It stands inside brackets. */
  isFlow: boolean
}

export class Syntax {
  readonly top: Member
  readonly comments: { offset: number; source: string }[] = []
  /** `target` is the node that has the anchor. */
  readonly aliases: { start: number; end: number; target: ParsedNode }[] = []
  readonly #text: string

  constructor(text: string) {
    this.#text = text
    const document = parseDocument(text, { keepSourceTokens: true, uniqueKeys: false })
    const node = isCollection(document.contents) ? document.contents : null
    const start = node?.range[0] ?? text.length
    this.top = { node, start, valueStart: start, end: this.#endOf(node, start), isFlow: false }
    for (const token of new Parser().parse(text)) this.#collectComments(token)
    const anchors = new Map<string, ParsedNode>()
    visit(document, {
      Node: (_, found) => {
        const [from, end] = found.range!
        if (isAlias(found))
          this.aliases.push({ start: from, end, target: anchors.get(found.source)! })
        else if (found.anchor) anchors.set(found.anchor, found as ParsedNode)
      },
    })
  }

  /** The members of a list or a map. Anything else has none. */
  membersOf(node: ParsedNode | null): Member[] {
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
      return {
        key: name,
        node: inner,
        start,
        valueStart,
        end: this.#endOf(inner, valueStart),
        isFlow,
      }
    })
  }

  lineStart(offset: number): number {
    return offset === 0 ? 0 : this.#text.lastIndexOf('\n', offset - 1) + 1
  }

  /** The offset before the line break. */
  lineEnd(offset: number): number {
    return offset + /[^\r\n]*/y.exec(this.#text.slice(offset))![0].length
  }

  /** The parser counts the line ends and comments after a block as part of it. */
  #endOf(node: ParsedNode | null, start: number): number {
    if (isCollection(node) && !node.flow) return this.membersOf(node).at(-1)!.end
    if (!node || node.range[0] === node.range[1]) return start
    return node.range[0] + this.#text.slice(node.range[0], node.range[1]).trimEnd().length
  }

  #collectComments(token: unknown): void {
    if (typeof token !== 'object' || token === null) return
    if ((token as CST.Token).type === 'comment') this.comments.push(token as CST.SourceToken)
    else for (const inner of Object.values(token)) this.#collectComments(inner)
  }
}

function isLeading({ type }: CST.SourceToken): boolean {
  return type === 'seq-item-ind' || type === 'anchor' || type === 'tag'
}
