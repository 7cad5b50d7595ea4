// How the tools print: as a table or as JSON. All text is escaped, so none can move the cursor.

import { styleText } from 'node:util'
import widthOf from 'fast-string-width'
import { escapeControls } from '../../report/line.ts'

/** These are one column wide. They skip the width library, whose first call takes milliseconds. */
const NARROW = /^[ -~\u2500-\u259f]*$/

export type Tone = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan'
export type Cell = string | { text: string; tone?: Tone }

export function toned(tone: Tone | undefined, text: string): Cell {
  return { text, tone }
}

export function printTable(stream: NodeJS.WriteStream, rows: readonly Cell[][]): void {
  const isColoured = stream.isTTY && !process.env.NO_COLOR && process.env.TERM !== 'dumb'
  const measured = rows
    .map((row) => row.map((cell) => measure(cell, isColoured)))
    .map((row) => row.slice(0, row.findLastIndex(({ width }) => width > 0) + 1))
  // The last cell of a row is never padded, so a long one widens no column.
  const widths: number[] = []
  for (const row of measured) {
    for (const [column, { width }] of row.slice(0, -1).entries())
      widths[column] = Math.max(widths[column] ?? 0, width)
  }
  const lines = measured.map((row) =>
    row.map(({ shown, width }, column) => {
      const isPadded = column < row.length - 1 && widths[column]! > 0
      return isPadded ? shown + ' '.repeat(widths[column]! - width + 2) : shown
    }),
  )
  stream.write(lines.map((cells) => `${cells.join('')}\n`).join(''))
}

function measure(cell: Cell, isColoured: boolean): { shown: string; width: number } {
  const { text, tone } = typeof cell === 'string' ? { text: cell, tone: undefined } : cell
  const safe = escapeControls(text.replaceAll('\n', '\\n'))
  // By itself `styleText` would ask stdout, and a table may go to stderr.
  const shown = tone && isColoured && safe ? styleText(tone, safe, { validateStream: false }) : safe
  return { shown, width: NARROW.test(safe) ? safe.length : widthOf(safe) }
}

export function printJson(stream: NodeJS.WriteStream, value: unknown): void {
  // JSON leaves these as they are, and a terminal obeys them.
  const controls = /[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g
  stream.write(`${JSON.stringify(value, undefined, 2).replace(controls, escapeControls)}\n`)
}
