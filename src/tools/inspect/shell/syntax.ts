export type Shell = 'bash' | 'zsh' | 'fish' | 'direnv'

export interface Script {
  unset: readonly string[]
  exports: ReadonlyMap<string, string>
  /** direnv enters again when one of these changes. */
  watch: readonly string[]
}

/** The names must be exportable. The values may be any text. */
export function renderScript(shell: Shell, { unset, exports, watch }: Script): string {
  const isFish = shell === 'fish'
  return [
    ...unset.map((name) => (isFish ? `set -e -g ${name}` : `unset ${name}`)),
    ...[...exports].map(([name, value]) =>
      isFish ? `set -gx ${name} ${fishQuote(value)}` : `export ${name}=${posixQuote(value)}`,
    ),
    ...(shell === 'direnv' ? watch.map((file) => `watch_file ${posixQuote(file)}`) : []),
  ]
    .map((line) => `${line};\n`)
    .join('')
}

/** Never two quotes in a row, which zsh with RC_QUOTES would read as one. */
function posixQuote(text: string): string {
  return (
    text
      .split("'")
      .map((run) => run && `'${run}'`)
      .join("\\'") || "''"
  )
}

function fishQuote(text: string): string {
  return `'${text.replace(/['\\]/g, '\\$&')}'`
}
