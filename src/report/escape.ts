// C0 and C1 controls, the Unicode line separators, and the marks that reorder text.
const CONTROLS = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu

/** Outside text must not move a terminal's cursor or forge a line. */
export function escapeControls(text: string): string {
  return text.replace(CONTROLS, (control) => `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`)
}

export function oneLine(text: string): string {
  const lines = text.split('\n').map((line) => line.trim())
  return escapeControls(lines.filter(Boolean).join(' ').replaceAll('\t', ' '))
}
