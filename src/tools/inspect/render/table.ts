import { styleText } from 'node:util'
import widthOf from 'fast-string-width'
import { escapeControls } from '../../../report/line.ts'
import type { Environment } from '../../../system/folders.ts'

/** These are one column wide. They skip the width library, whose first call takes milliseconds. */
const NARROW = /^[ -~\u2500-\u259f]*$/

export type Tone = 'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan'
export type Cell = string | { text: string; tone?: Tone }
/** Lays rows out in columns. All text is escaped here, so none can move the cursor. */
export interface Table {
  (rows: readonly (readonly Cell[])[]): string
  isTerminal: boolean
}

export function toned(tone: Tone | undefined, text: string): Cell {
  return { text, tone }
}

export function tableFor({ isTTY }: { isTTY?: boolean }, env: Environment): Table {
  const isColoured = isTTY && !env.NO_COLOR && env.TERM !== 'dumb'

  function measure(cell: Cell): { shown: string; width: number } {
    const { text, tone } = typeof cell === 'string' ? { text: cell, tone: undefined } : cell
    const safe = escapeControls(text.replaceAll('\n', '\\n'))
    // By itself `styleText` would ask stdout, and a table may go to stderr.
    const shown =
      tone && isColoured && safe ? styleText(tone, safe, { validateStream: false }) : safe
    return { shown, width: NARROW.test(safe) ? safe.length : widthOf(safe) }
  }

  function layOut(rows: readonly (readonly Cell[])[]): string {
    const measured = rows
      .map((row) => row.map(measure))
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
    return lines.map((cells) => `${cells.join('')}\n`).join('')
  }

  return Object.assign(layOut, { isTerminal: isTTY === true })
}
