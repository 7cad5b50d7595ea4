import type { Invocation } from '../../app/invocation.ts'
import { STATUS } from '../../boot/exit.ts'
import { displayPath, escapeControls } from '../../report/line.ts'
import { isFatal } from '../../report/problem.ts'
import { printTable, toned } from './output.ts'
import { describeApp, findForTool } from './resolve.ts'
import type { Entry } from './snapshot.ts'
import { appTier } from './tiers/app.ts'
import { bestEntries, slowestOf, timeOf, treeRows } from './tree.ts'

const STROKES: Record<string, string> = { failed: '#d73a49', disabled: '#959da5' }
const SLOWEST_STROKE = '#e36209'

/** How one language spells a diagram. Ids are ours, so outside text appears only inside labels. */
interface Notation {
  whole(body: string): string
  node(id: string, label: string[], look?: { isRound?: boolean; stroke?: string }): string
  edge(from: string, to: string, label?: string): string
}

const MERMAID: Notation = {
  whole: (body) => `flowchart LR\n  ${body}\n`,
  node(id, label, { isRound, stroke } = {}) {
    // A label is read as Markdown and then as HTML, so every mark but the plainest is written as its
    // code. Mermaid also drops any line that holds "direction TB".
    const marks = /[^a-z\d ,./\u00c0-\uffff]|d(?=irection)/gi
    const escape = (line: string): string =>
      escapeControls(line).replace(marks, (mark) => `#${mark.charCodeAt(0)};`) || '#32;'
    const box = `["${label.map(escape).join('<br>')}"]`
    const style = stroke ? `\n  style ${id} stroke:${stroke},stroke-width:3px` : ''
    return id + (isRound ? `(${box})` : box) + style
  },
  edge: (from, to, label) => (label ? `${from} -->|${label}| ${to}` : `${from} -.- ${to}`),
}

const DOT: Notation = {
  whole: (body) => `digraph cordis {\n  rankdir=LR\n  ${body}\n}\n`,
  node(id, label, { isRound, stroke } = {}) {
    // Graphviz reads both backslash escapes and HTML entities in a label.
    const escape = (line: string): string =>
      escapeControls(line).replace(/["\\]/g, '\\$&').replaceAll('&', '&amp;')
    const shape = isRound ? 'ellipse' : 'box'
    const style = stroke ? `, color="${stroke}", penwidth=3` : ''
    return `${id} [label="${label.map(escape).join('\\n')}", shape=${shape}${style}]`
  },
  edge: (from, to, label) =>
    `${from} -> ${to} [${label ? `label="${label}"` : 'style=dotted, arrowhead=none'}]`,
}

export async function run(invocation: Invocation): Promise<number> {
  const { args, app, proc, exit } = invocation
  const found = await findForTool(invocation)
  const snapshot = { ...(await describeApp(app, found)), app: await appTier(found.env.stateDir) }
  const { entries, from } = bestEntries(snapshot)
  exit.reporter.problems(snapshot.problems)
  if (entries.length === 0 && snapshot.problems.some(isFatal)) return STATUS.failure

  const title = displayPath(app.config)
  const { format } = args.flags
  if (format === 'mermaid' || format === 'dot') {
    proc.stdout.write(diagram(format, title, entries))
  } else {
    const heading = toned('bold', `${title}: entries, ${from}`)
    printTable(proc.stdout, [[heading], ...treeRows(entries, proc.stdout.isTTY)])
  }
  return STATUS.done
}

export function diagram(format: 'mermaid' | 'dot', title: string, entries: Entry[]): string {
  const notation = format === 'dot' ? DOT : MERMAID
  const slowest = slowestOf(entries)
  const services = [
    ...new Set(entries.flatMap(({ provides = [], injects = [] }) => [...provides, ...injects])),
  ]
  const idOf = (service: string): string => `s${services.indexOf(service)}`
  const entryLines = entries.flatMap((entry, index) => {
    const { specifier, state, parent, provides = [], injects = [] } = entry
    const id = `e${index}`
    const facts = [state, timeOf(entry), entry === slowest && 'slowest'].filter(Boolean)
    const stroke = entry === slowest ? SLOWEST_STROKE : STROKES[state]
    return [
      notation.node(id, [specifier, facts.join(', ')], { stroke }),
      notation.edge(parent === undefined ? 'config' : `e${parent}`, id),
      ...provides.map((service) => notation.edge(id, idOf(service), 'provides')),
      ...injects.map((service) => notation.edge(idOf(service), id, 'injected')),
    ]
  })
  const serviceLines = services.map((name) => notation.node(idOf(name), [name], { isRound: true }))
  const lines = [notation.node('config', [title]), ...serviceLines, ...entryLines]
  return notation.whole(lines.join('\n  '))
}
