// Reads the value of one assignment, which may be quoted and may span lines.

import type { Problem } from '../../report/problem.ts'

/** Stands for a `$` that must not be expanded. No variable can hold this character. */
export const LITERAL_DOLLAR = '\0'

/** Its message follows the variable's name. */
export interface ValueFault extends Pick<Problem, 'code' | 'message' | 'hint'> {
  /** Overrides the code's usual severity. */
  severity?: 'warning'
  /** Other variables whose assignments seem to have become part of this value. */
  swallowed?: string[]
}

export interface ScannedValue {
  /** The value, with `LITERAL_DOLLAR` for each `$` that is only text. */
  template: string
  /** The index of the value's last line. */
  last: number
  fault?: ValueFault
}

type Lines = readonly string[]

export const ASSIGNMENT = /^\s*(?:export\s+)?(\w[\w.-]*)\s*=(.*)$/s
/** Inside a quoted value, a line that looks like a variable. Base64's padding does not. */
const LIKELY_ASSIGNMENT = /^(?:export )?[A-Z][A-Z\d_]*=(?!=|["'`]?$)/
/** The `B=` in `A="x" B="y"`. */
const NEXT_ASSIGNMENT = /["'`];?\s+([A-Z][A-Z\d_]*)=/g
/** Starts with `C:\`, `.\`, `%DIR%\` or `\\host\`. */
export const WINDOWS_PATH = /^(?:[A-Za-z]:|\.\.?|%\w+%|\\\\[\w.$?-]+)\\(?!\\)/
const ESCAPE = /\\(?:u(?!0000)([\dA-Fa-f]{4})|(.))/gs
/** A line of a PEM block: base64, or a header such as `Proc-Type: 4,ENCRYPTED`. */
const KEY_BLOCK_LINE = /^(?:[A-Za-z\d+/]*=*|[A-Za-z-]+: [\w,-]+)$/
/** `abc#123`, `#general`, or a colour such as ` #ff8800`. But `# a comment` is one. */
const HASH_IN_VALUE = /^[^#]*[^\s#]#|^#(?!#*\s)|^\s+#(?:[\da-f]{3}){1,2}$/i
const SINGLE_QUOTE_IT = 'put the value in single quotes'

/** `rest` is what follows the `=` in `lines[start]`. */
export function scanValue(rest: string, lines: Lines, start: number): ScannedValue {
  return /^\s*["'`]/.test(rest)
    ? scanQuoted(rest.trimStart(), lines, start)
    : scanUnquoted(rest, lines, start)
}

/** The last line of the PEM block that opens in `lines[start]`, or `start` if none does. */
export function endOfKeyBlock(lines: Lines, start: number): number {
  if (!/-----BEGIN [A-Z\d ]+-----$/.test(lines[start]!.trimEnd())) return start
  let last = start + 1
  while (last < lines.length && KEY_BLOCK_LINE.test(lines[last]!.trim())) last++
  return lines[last]?.trim().startsWith('-----END ') ? last : start
}

function scanUnquoted(rest: string, lines: Lines, start: number): ScannedValue {
  const last = endOfKeyBlock(lines, start)
  if (last === start) {
    const [beforeComment] = rest.split('#', 1)
    return { template: unescapeUnquoted(beforeComment!.trim()), last, fault: faultOfUnquoted(rest) }
  }
  const template = [rest, ...lines.slice(start + 1, last + 1)].map((line) => line.trim()).join('\n')
  const message = 'spans lines without quotes, which other tools cut short'
  // Only a warning, since we read the whole block.
  return { template, last, fault: { ...quoteFault(message, SINGLE_QUOTE_IT), severity: 'warning' } }
}

/**
 * `\$` is the only escape outside quotes. Among other backslashes it is text, except before `{`.
 */
function unescapeUnquoted(text: string): string {
  if (WINDOWS_PATH.test(text)) return text
  const hasTextBackslash = /\\(?!\$)|[\s=;,][A-Za-z]:\\/.test(text)
  return text.replace(hasTextBackslash ? /\\\$(?=\{)/g : /\\\$/g, LITERAL_DOLLAR)
}

function faultOfUnquoted(rest: string): ValueFault | undefined {
  if (HASH_IN_VALUE.test(rest)) {
    const hint = `${SINGLE_QUOTE_IT}, or a space before the comment`
    return { code: 'env-hash', message: 'is cut short at a "#"', hint }
  }
  if (/\s\\$/.test(rest))
    return {
      code: 'env-backslash',
      message: 'ends in " \\", but a .env file does not join lines that way',
      hint: 'put the value in quotes, which may span lines',
    }
  if (/^\s*[“”„‘’][^“”]*[“”‘’]\s*(?:#|$)/.test(rest))
    return quoteFault('has curly quotes', 'use straight quotes')
}

function scanQuoted(text: string, lines: Lines, start: number): ScannedValue {
  const quote = text[0]!
  const firstLine = text.slice(1)
  const quotes = quotesIn(firstLine, quote, quote === '"' && !WINDOWS_PATH.test(firstLine))
  // The quote that ends the line closes the value, so unescaped JSON arrives whole.
  const close =
    quotes.find((index) => endsLine(firstLine, index)) ??
    quotes.find((index) => firstLine[index + 1] === '#')
  if (close !== undefined)
    return { ...unquote(firstLine.slice(0, close), quote, close !== quotes[0]), last: start }

  const multiline = quotes.length === 0 ? scanLines(text, lines, start) : undefined
  const scanned = multiline ?? scanJsonLines(text, lines, start)
  if (scanned) return scanned
  const message = quotes.length > 0 ? 'has text after its closing quote' : 'has no closing quote'
  const fault = quoteFault(message, 'put one pair of quotes around the value')
  return { template: text.trimEnd(), last: endOfKeyBlock(lines, start), fault }
}

/** A quoted value over several lines. Undefined if the next quote seems to open another value. */
function scanLines(text: string, lines: Lines, start: number): ScannedValue | undefined {
  const quote = text[0]!
  for (let last = start + 1; last < lines.length; last++) {
    const line = lines[last]!
    const [close] = quotesIn(line, quote, quote === '"')
    if (close === undefined) continue
    const opensValue = /^(?:export )?[A-Z]+_\w*=$/.test(line.slice(0, close))
    if (opensValue || !endsLine(line, close)) return
    const later = [...lines.slice(start + 1, last), line.slice(0, close)]
    const value = { ...unquote([text.slice(1), ...later].join('\n'), quote, false), last }
    if (!later.some((inner) => LIKELY_ASSIGNMENT.test(inner))) return value
    const message = `runs to line ${last + 1}, over what looks like another variable`
    const fault = quoteFault(message, 'close its quote, or write its line ends as \\n')
    // Only a warning, since its quotes are in order.
    return { ...value, fault: { ...fault, severity: 'warning' } }
  }
}

/** JSON over several lines, whose own quotes are not escaped. */
function scanJsonLines(text: string, lines: Lines, start: number): ScannedValue | undefined {
  const [quote, firstLine] = [text[0]!, text.slice(1)]
  if (!/^[{[]/.test(firstLine)) return
  for (let last = start + 1; last < lines.length && !ASSIGNMENT.test(lines[last]!); last++) {
    const line = lines[last]!.trimEnd()
    if (!line.endsWith(`}${quote}`) && !line.endsWith(`]${quote}`)) continue
    const body = [firstLine, ...lines.slice(start + 1, last), line.slice(0, -1)].join('\n')
    return { ...unquote(body, quote, true), last }
  }
}

/** `body` is the text between the outer quotes. `hasInnerQuotes` means unescaped ones. */
function unquote(body: string, quote: string, hasInnerQuotes: boolean): Omit<ScannedValue, 'last'> {
  const template =
    quote === '"' ? body : body.replaceAll("'\\''", "'").replaceAll('$', LITERAL_DOLLAR)
  if (hasInnerQuotes) {
    // Someone who leaves quotes unescaped is not using escapes.
    const swallowed = Array.from(body.matchAll(NEXT_ASSIGNMENT), ([, name]) => name!)
    if (swallowed.length === 0) return { template }
    const fault = quoteFault('includes the next assignment', 'give each variable its own line')
    return { template, fault: { ...fault, swallowed } }
  }
  if (quote !== '"' || WINDOWS_PATH.test(body)) return { template }
  // In "tools\bin\node" the `\b` is no escape, so the `\n` may not be one either.
  const afterBackslashes = Array.from(body.matchAll(ESCAPE), ([, , char]) => char).join('')
  if (/[nr]/.test(afterBackslashes) && /[^\Wnrt]/.test(afterBackslashes)) {
    const message = 'mixes \\n or \\r with other backslashes, which may or may not be escapes'
    const hint = `${SINGLE_QUOTE_IT}, or double the backslashes that are text`
    return { template, fault: { code: 'env-backslash', message, hint } }
  }
  return { template: body.replace(ESCAPE, unescape) }
}

function unescape(whole: string, hex: string | undefined, char: string): string {
  if (hex) return String.fromCharCode(parseInt(hex, 16)).replace('$', LITERAL_DOLLAR)
  return { n: '\n', r: '\r', '"': '"', '\\': '\\', $: LITERAL_DOLLAR }[char] ?? whole
}

/** The indexes of the quotes that are not escaped. */
function quotesIn(line: string, quote: string, hasEscapes: boolean): number[] {
  const found: number[] = []
  for (let index = 0; index < line.length; index++) {
    if (line[index] === quote) found.push(index)
    else if (hasEscapes && line[index] === '\\') index++
  }
  return found
}

/** Whether only spaces or a comment follow the character at `index`. */
function endsLine(line: string, index: number): boolean {
  const end = /\s*$|\s+#/y
  end.lastIndex = index + 1
  return end.test(line)
}

function quoteFault(message: string, hint: string): ValueFault {
  return { code: 'env-quote', message, hint }
}
