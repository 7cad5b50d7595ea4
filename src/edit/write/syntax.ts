// Finds where the parts of a YAML text begin and end, and replaces ranges of it.

import {
  type CST,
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

/** A range of the text, and what takes its place. */
export interface Splice {
  start: number
  end: number
  text: string
}

export class Syntax {
  readonly top: Member
  /** The aliases that have no anchor before them. */
  readonly orphans: ParsedNode[] = []
  readonly #comments: CST.SourceToken[] = []
  readonly #text: string
  readonly #lineBreak: string

  constructor(text: string) {
    this.#text = text
    this.#lineBreak = text.includes('\r\n') ? '\r\n' : '\n'
    const document = parseDocument(text, { keepSourceTokens: true, uniqueKeys: false })
    const node = isCollection(document.contents) ? document.contents : null
    const start = node?.range[0] ?? text.length
    this.top = { node, start, valueStart: start, end: this.#endOf(node, start), isFlow: false }
    for (const token of new Parser().parse(text)) this.#collectComments(token)
    const anchors = new Set<string | undefined>()
    visit(document, {
      Value: (_, { anchor }) => void anchors.add(anchor),
      Alias: (_, alias) =>
        void (anchors.has(alias.source) || this.orphans.push(alias as ParsedNode)),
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
      const end = this.#endOf(inner, valueStart)
      return { key: name, node: inner, start, valueStart, end, isFlow }
    })
  }

  /** The part of a line that comes before `offset`. */
  lineUpTo(offset: number): string {
    const before = this.#text.slice(0, offset)
    return before.slice(before.lastIndexOf('\n') + 1)
  }

  /** The offset before the line break. */
  lineEnd(offset: number): number {
    return offset + /^[^\r\n]*/.exec(this.#text.slice(offset))![0].length
  }

  nextLine(offset: number): number {
    return this.#text.indexOf('\n', offset) + 1 || this.#text.length
  }

  /** The comments in a range move above its first line. Of two that overlap, the first is made. */
  spliced(splices: readonly Splice[]): string {
    const comments = this.#comments.toSorted((a, b) => b.offset - a.offset)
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
        if (at >= start) done += margin + source.trimEnd() + this.#lineBreak
      }
      line += text.replaceAll('\n', this.#lineBreak)
      offset = end
    }
    return done + line + this.#text.slice(offset)
  }

  /** The parser counts the line ends and comments after a block as part of it. */
  #endOf(node: ParsedNode | null, start: number): number {
    if (isCollection(node) && !node.flow) return this.membersOf(node).at(-1)!.end
    if (!node || node.range[0] === node.range[1]) return start
    return node.range[0] + this.#text.slice(node.range[0], node.range[1]).trimEnd().length
  }

  #collectComments(token: unknown): void {
    if (typeof token !== 'object' || token === null) return
    if ((token as CST.Token).type === 'comment') this.#comments.push(token as CST.SourceToken)
    else for (const inner of Object.values(token)) this.#collectComments(inner)
  }
}

function isLeading({ type }: CST.SourceToken): boolean {
  return type === 'seq-item-ind' || type === 'anchor' || type === 'tag'
}
