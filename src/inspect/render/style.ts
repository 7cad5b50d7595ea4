import type { Environment } from '../../env/layers.ts'
import { escapeControls } from '../../report/escape.ts'

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 }
/** East Asian letters and emoji take two columns, and combining marks none. */
const WIDE = /[\u1100-\u115f\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60\u{1f300}-\u{1faff}]/gu
const COMBINING = /[\u0300-\u036f]/g

export type Tone = keyof typeof CODES
export type Cell = string | { text: string; tone?: Tone }
/** Lays rows out in columns. All text is escaped here, so none can move the cursor. */
export type Table = (rows: readonly (readonly Cell[])[]) => string

export function toned(tone: Tone | undefined, text: string): Cell {
  return { text, tone }
}

export function count(number: number, one: string, many = `${one}s`): string {
  return `${number} ${number === 1 ? one : many}`
}

export function tableFor({ isTTY }: { isTTY?: boolean }, env: Environment): Table {
  const isColoured = isTTY && !env.NO_COLOR && env.TERM !== 'dumb'
  return (rows) => {
    const cells = rows.map((row) => row.map((cell) => {
      const { text, tone } = typeof cell === 'string' ? { text: cell, tone: undefined } : cell
      const safe = escapeControls(text.replaceAll('\n', '\\n'))
      return { shown: tone && isColoured && safe ? `\x1b[${CODES[tone]}m${safe}\x1b[0m` : safe, width: widthOf(safe) }
    })).map((row) => row.slice(0, row.findLastIndex(({ width }) => width > 0) + 1))
    // The last cell of a row is never padded, so a long one widens no column.
    const widths: number[] = []
    for (const row of cells) row.slice(0, -1).forEach(({ width }, at) => (widths[at] = Math.max(widths[at] ?? 0, width)))
    const gap = (at: number, width: number): string => widths[at] ? ' '.repeat(widths[at] - width + 2) : ''
    return cells.map((row) => `${row.map(({ shown, width }, at) => at < row.length - 1 ? shown + gap(at, width) : shown).join('')}\n`).join('')
  }
}

function widthOf(text: string): number {
  return /^[ -~\u2500-\u257f]*$/.test(text) ? text.length : text.replace(WIDE, 'ww').replace(COMBINING, '').length
}
