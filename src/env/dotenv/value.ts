import type { Problem } from '../../report/problem.ts'

/** Stands for a `$` that must not be expanded. No variable can hold this character. */
export const LITERAL_DOLLAR = '\0'

/** Its message follows the variable's name. */
export interface ValueFault extends Pick<Problem, 'code' | 'message' | 'hint'> {
  /** In place of the code's own. */
  severity?: 'warning'
  /** Other variables whose assignments the value has taken in. */
  swallowed?: string[]
}

export interface ScannedValue {
  template: string
  /** The index of the value's last line. */
  last: number
  fault?: ValueFault
}

export const ASSIGNMENT = /^\s*(?:export\s+)?(\w[\w.-]*)\s*=(.*)$/s
const LIKELY_ASSIGNMENT = /^(?:export )?([A-Z][A-Z\d_]*)=(?!=|["'`]?$)/
const NEXT_ASSIGNMENT = /["'`];?\s+([A-Z][A-Z\d_]*)=/g
export const WINDOWS_PATH = /^(?:[A-Za-z]:|\.\.?|%\w+%|\\\\[\w.$?-]+)\\(?!\\)/
const ESCAPE = /\\(?:u(?!0000)([\dA-Fa-f]{4})|(.))/gs
const ESCAPES: Record<string, string> = {
  n: '\n',
  r: '\r',
  '"': '"',
  '\\': '\\',
  $: LITERAL_DOLLAR,
}
const SINGLE_QUOTE_IT = 'put the value in single quotes'

/** `rest` is what follows the `=` on line `at`. */
export function scanValue(rest: string, lines: readonly string[], at: number): ScannedValue {
  return /^\s*["'`]/.test(rest)
    ? scanQuoted(rest.trimStart(), lines, at)
    : scanBare(rest, lines, at)
}

/** The last line of the unquoted key block that opens on line `at`, or `at` if none does. */
export function endOfKeyBlock(lines: readonly string[], at: number): number {
  if (!/-----BEGIN [A-Z\d ]+-----$/.test(lines[at]!.trimEnd())) return at
  let last = at + 1
  while (
    last < lines.length &&
    /^(?:[A-Za-z\d+/]*=*|[A-Za-z-]+: [\w,-]+)$/.test(lines[last]!.trim())
  )
    last++
  return lines[last]?.trim().startsWith('-----END ') ? last : at
}

function scanBare(rest: string, lines: readonly string[], at: number): ScannedValue {
  const last = endOfKeyBlock(lines, at)
  if (last > at) {
    const fault: ValueFault = {
      code: 'env-quote',
      // We read it whole.
      severity: 'warning',
      message: 'spans lines without quotes, which other tools cut short',
      hint: SINGLE_QUOTE_IT,
    }
    return {
      template: [rest, ...lines.slice(at + 1, last + 1)].map((line) => line.trim()).join('\n'),
      last,
      fault,
    }
  }
  const template = unescapeBare(rest.split('#', 1)[0]!.trim())
  return { template, last, fault: faultOfBare(rest) }
}

/**
 * `\$` is the only escape outside quotes. Among other backslashes it is text, except before `{`.
 */
function unescapeBare(text: string): string {
  if (WINDOWS_PATH.test(text)) return text
  const hasTextBackslash = /\\(?!\$)|[\s=;,][A-Za-z]:\\/.test(text)
  return text.replace(hasTextBackslash ? /\\\$(?=\{)/g : /\\\$/g, LITERAL_DOLLAR)
}

function faultOfBare(rest: string): ValueFault | undefined {
  if (/^(?:[^#]*[^\s#])?#|^\s+#(?:[\da-f]{3}){1,2}$/i.test(rest)) {
    return {
      code: 'env-hash',
      message: 'is cut short at a "#"',
      hint: `${SINGLE_QUOTE_IT}, or a space before the comment`,
    }
  }
  if (/\s\\$/.test(rest))
    return {
      code: 'env-backslash',
      message: 'ends in " \\", which joins no lines here',
      hint: 'put the value in quotes, which may span lines',
    }
  if (/^\s*[“”„‘’]/.test(rest))
    return { code: 'env-quote', message: 'has curly quotes', hint: 'use straight quotes' }
}

function scanQuoted(text: string, lines: readonly string[], at: number): ScannedValue {
  const quote = text[0]!
  const first = text.slice(1)
  const quotes = quotesIn(first, quote, quote === '"' && !WINDOWS_PATH.test(first))
  // The quote that ends the line closes the value, so unescaped JSON arrives whole.
  const close =
    quotes.find((index) => follows(first, index, /\s*$|\s+#/y)) ??
    quotes.find((index) => first[index + 1] === '#')
  if (close !== undefined)
    return { ...unquote(first.slice(0, close), quote, close !== quotes[0]), last: at }

  const spanning =
    (quotes.length === 0 ? scanLines(first, quote, lines, at) : undefined) ??
    scanJsonLines(first, quote, lines, at)
  if (spanning) return spanning
  const message = quotes.length > 0 ? 'has text after its closing quote' : 'has no closing quote'
  const fault: ValueFault = {
    code: 'env-quote',
    message,
    hint: 'put one pair of quotes around the value',
  }
  return { template: text.trimEnd(), last: endOfKeyBlock(lines, at), fault }
}

/**
 * The next quote must end its line. Otherwise it opens another value, and ours was never closed.
 */
function scanLines(
  first: string,
  quote: string,
  lines: readonly string[],
  at: number,
): ScannedValue | undefined {
  for (let last = at + 1; last < lines.length; last++) {
    const line = lines[last]!
    const [close] = quotesIn(line, quote, quote === '"')
    if (close === undefined) continue
    if (
      !follows(line, close, /\s*$|\s+#/y) ||
      /^(?:export )?[A-Z]+_\w*=$/.test(line.slice(0, close))
    )
      return
    const later = [...lines.slice(at + 1, last), line.slice(0, close)]
    const value = { ...unquote([first, ...later].join('\n'), quote, false), last }
    const swallowed = later.flatMap((inner) => LIKELY_ASSIGNMENT.exec(inner)?.[1] ?? [])
    if (swallowed.length === 0) return value
    const message = `runs to line ${last + 1}, over what looks like another variable`
    return {
      ...value,
      fault: {
        code: 'env-quote',
        message,
        hint: 'close its quote, or write its line ends as \\n',
        swallowed,
      },
    }
  }
}

function scanJsonLines(
  first: string,
  quote: string,
  lines: readonly string[],
  at: number,
): ScannedValue | undefined {
  if (!/^[{[]/.test(first)) return
  for (let last = at + 1; last < lines.length && !ASSIGNMENT.test(lines[last]!); last++) {
    const line = lines[last]!.trimEnd()
    if (!line.endsWith(`}${quote}`) && !line.endsWith(`]${quote}`)) continue
    return {
      ...unquote([first, ...lines.slice(at + 1, last), line.slice(0, -1)].join('\n'), quote, true),
      last,
    }
  }
}

function unquote(
  body: string,
  quote: string,
  holdsBareQuotes: boolean,
): Omit<ScannedValue, 'last'> {
  const template =
    quote === '"' ? body : body.replaceAll("'\\''", "'").replaceAll('$', LITERAL_DOLLAR)
  const swallowed = holdsBareQuotes
    ? Array.from(body.matchAll(NEXT_ASSIGNMENT), ([, name]) => name!)
    : []
  if (swallowed.length > 0) {
    return {
      template,
      fault: {
        code: 'env-quote',
        message: 'includes the next assignment on its line',
        hint: 'give each variable its own line',
        swallowed,
      },
    }
  }
  // Whoever leaves quotes bare, or writes a Windows path, is not using escapes.
  if (quote !== '"' || holdsBareQuotes || WINDOWS_PATH.test(body)) return { template }
  const escaped = Array.from(body.matchAll(ESCAPE), (match) => match[2]).join('')
  if (/[nr]/.test(escaped) && /[^\Wnrt]/.test(escaped)) {
    const message = 'mixes \\n or \\r with other backslashes, which may or may not be escapes'
    return {
      template,
      fault: {
        code: 'env-backslash',
        message,
        hint: `${SINGLE_QUOTE_IT}, or double the backslashes that are text`,
      },
    }
  }
  return { template: body.replace(ESCAPE, unescape) }
}

function unescape(whole: string, hex: string | undefined, char: string): string {
  return hex
    ? String.fromCharCode(parseInt(hex, 16)).replace('$', LITERAL_DOLLAR)
    : (ESCAPES[char] ?? whole)
}

function quotesIn(line: string, quote: string, hasEscapes: boolean): number[] {
  const found: number[] = []
  for (let index = 0; index < line.length; index++) {
    if (line[index] === quote) found.push(index)
    else if (hasEscapes && line[index] === '\\') index++
  }
  return found
}

function follows(line: string, index: number, sticky: RegExp): boolean {
  sticky.lastIndex = index + 1
  return sticky.test(line)
}
