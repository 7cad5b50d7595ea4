import { escapeControls } from '../../../report/line.ts'
import type { Entry } from '../snapshot.ts'
import { slowestOf, timeOf } from './tree.ts'

const STROKES = { failed: '#d73a49', slowest: '#e36209', disabled: '#959da5' }

/** Ids are ours, so outside text appears only inside labels. */
interface Diagram {
  nodes: { id: string; lines: string[]; isService?: true; mark?: keyof typeof STROKES }[]
  edges: { from: string; to: string; label?: string }[]
}

function diagramOf(title: string, entries: readonly Entry[]): Diagram {
  const slowest = slowestOf(entries)
  const names = new Set(
    entries.flatMap(({ provides = [], injects = [] }) => [...provides, ...injects]),
  )
  const services = new Map([...names].map((name, index) => [name, `s${index}`]))
  const entryNodes = entries.map((entry, index): Diagram['nodes'][number] => {
    const { specifier, state } = entry
    const facts = [state, timeOf(entry), entry === slowest && 'slowest']
      .filter(Boolean)
      .join(', ')
    const mark = state === 'failed' || state === 'disabled' ? state : undefined
    return {
      id: `e${index}`,
      lines: [specifier, facts],
      mark: entry === slowest ? 'slowest' : mark,
    }
  })
  return {
    nodes: [
      { id: 'config', lines: [title] },
      ...entryNodes,
      ...[...services].map(([name, id]) => ({ id, lines: [name], isService: true as const })),
    ],
    edges: entries.flatMap(({ parent, provides = [], injects = [] }, index) => [
      { from: parent === undefined ? 'config' : `e${parent}`, to: `e${index}` },
      ...provides.map((name) => ({
        from: `e${index}`,
        to: services.get(name)!,
        label: 'provides',
      })),
      ...injects.map((name) => ({ from: services.get(name)!, to: `e${index}`, label: 'injected' })),
    ]),
  }
}

export function renderMermaid(title: string, entries: readonly Entry[]): string {
  const { nodes, edges } = diagramOf(title, entries)
  // A label is read as Markdown and then as HTML, so every mark but the plainest is written as its
  // code. Mermaid also drops any line that holds "direction TB".
  const marks = /[^a-z\d ,./\u00c0-\uffff]|d(?=irection)/gi
  const text = (line: string): string =>
    escapeControls(line).replace(marks, (mark) => `#${mark.charCodeAt(0)};`) || '#32;'
  return lines('flowchart LR', [
    ...nodes.map(
      ({ id, lines: label, isService }) =>
        `${id}${isService ? '([' : '['}"${label.map(text).join('<br>')}"${isService ? '])' : ']'}`,
    ),
    ...edges.map(({ from, to, label }) =>
      label ? `${from} -->|${label}| ${to}` : `${from} -.- ${to}`,
    ),
    ...nodes.flatMap(({ id, mark }) =>
      mark ? [`style ${id} stroke:${STROKES[mark]},stroke-width:3px`] : [],
    ),
  ])
}

export function renderDot(title: string, entries: readonly Entry[]): string {
  const { nodes, edges } = diagramOf(title, entries)
  // Graphviz reads both backslash escapes and HTML entities in a label.
  const text = (line: string): string =>
    escapeControls(line).replace(/["\\]/g, '\\$&').replaceAll('&', '&amp;')
  return `${lines('digraph cordis {', [
    'rankdir=LR',
    ...nodes.map(({ id, lines: label, isService, mark }) => {
      const stroke = mark ? `, color="${STROKES[mark]}", penwidth=3` : ''
      return `${id} [label="${label.map(text).join('\\n')}", shape=${isService ? 'ellipse' : 'box'}${stroke}]`
    }),
    ...edges.map(
      ({ from, to, label }) =>
        `${from} -> ${to} [${label ? `label="${label}"` : 'style=dotted, arrowhead=none'}]`,
    ),
  ])}}\n`
}

function lines(head: string, body: readonly string[]): string {
  return `${[head, ...body].join('\n  ')}\n`
}
