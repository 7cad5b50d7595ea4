// Finds known secrets in a text, also where a message has escaped, encoded or shortened them. It
// takes one pass over the text, however many secrets there are.

import type { Span } from './forms.ts'
import { isPlainWord, TOO_PLAIN_TO_MASK } from './names.ts'

/** A shorter secret is masked only as a whole word, or it would hide parts of ordinary words. */
export const DISTINCTIVE_LENGTH = 8
const MIN_LENGTH = 3
/** Where a message has cut a secret short, this many of its characters are recognised. */
const FRAGMENT_LENGTH = 6
const ELLIPSIS = /["'`]?(?:\.\.\.|…)["'`]?/g
/** A password such as "postgres" must not hide `postgres.mjs:2` or `postgres://`. */
const FILE_OR_SCHEME =
  /(?<![\w@./\\:-])(?:[\w@./\\-]+\.(?:[cm]?[jt]sx?|ya?ml|json)\b(?::\d+)*|\w+:\/\/)/g
/** Captures the `abc` of `Bearer abc` and of `user:abc`. */
const CREDENTIAL = /^(?:(?:Basic|Bearer|Token|Bot) |[\w.@-]+:(?!\/\/))(\S{6,})$/i
const LIST_OF_TOKENS = /^[\w.+/=-]+(?:, ?[\w.+/=-]+)+$/

export type ValueFinder = (text: string) => Span[]

export function valueFinder(secrets: readonly string[]): ValueFinder {
  const spellings = new Set([...new Set(secrets)].flatMap(spellingsOf))
  if (spellings.size === 0) return () => []
  const findWhole = wholeFinder(spellings)
  let fragments: Set<string> | undefined
  return (text) => {
    const whole = findWhole(text)
    const words = whole.filter((span) => isPlainWord(text.slice(...span)))
    const others = whole.filter((span) => !isPlainWord(text.slice(...span)))
    const filesAndSchemes = words.length > 0 ? spansOf(FILE_OR_SCHEME, text) : []
    const cut = fragmentsIn(text, (part) =>
      (fragments ??= new Set([...spellings].flatMap(fragmentsOf))).has(part),
    )
    return [...outside(filesAndSchemes, words), ...others, ...cut]
  }
}

function wholeFinder(spellings: ReadonlySet<string>): ValueFinder {
  // Has the first 3, 6, 12, … characters of each spelling. The longest of those prefixes maps to
  // the spelling's length. So a search stops as soon as the text differs from every secret.
  const lengthsByPrefix = new Map<string, Set<number>>()
  for (const spelling of spellings) {
    for (let size = MIN_LENGTH; size <= spelling.length; size *= 2) {
      const lengths = lengthsByPrefix.get(spelling.slice(0, size)) ?? new Set()
      if (spelling.length < size * 2) lengths.add(spelling.length)
      lengthsByPrefix.set(spelling.slice(0, size), lengths)
    }
  }
  return (text) => {
    const spans: Span[] = []
    for (let at = 0; at < text.length; at++) {
      for (let size = MIN_LENGTH; at + size <= text.length; size *= 2) {
        const lengths = lengthsByPrefix.get(text.slice(at, at + size))
        if (!lengths) break
        for (const length of lengths)
          if (spellings.has(text.slice(at, at + length))) spans.push([at, at + length])
      }
    }
    const isInWord = ([start, end]: Span): boolean =>
      /\w/.test(text.charAt(start - 1) + text.charAt(end))
    return spans.filter((span) => span[1] - span[0] >= DISTINCTIVE_LENGTH || !isInWord(span))
  }
}

/** Node quotes only a part of a long value, as in `"Qv7nR2xL9d"... is not valid JSON`. */
function fragmentsIn(text: string, isInSecret: (part: string) => boolean): Span[] {
  const isFragment = (at: number): boolean => isInSecret(text.slice(at, at + FRAGMENT_LENGTH))
  return spansOf(ELLIPSIS, text).flatMap(([start, end], index, ellipses) => {
    // Grow a span to each side of the ellipsis, while the text there is a part of some secret.
    const previous = ellipses[index - 1]?.[1] ?? 0
    const next = ellipses[index + 1]?.[0] ?? text.length
    let from = start - FRAGMENT_LENGTH
    while (from >= previous && isFragment(from)) from--
    let to = end + FRAGMENT_LENGTH
    while (to <= next && isFragment(to - FRAGMENT_LENGTH)) to++
    const before: Span = [from + 1, start]
    const after: Span = [end, to - 1]
    return [before, after].filter(([first, last]) => last - first >= FRAGMENT_LENGTH)
  })
}

/** The `spans` that lie inside none of the `areas`, which are in order and do not overlap. */
export function outside(areas: readonly Span[], spans: readonly Span[]): Span[] {
  let index = 0
  return spans
    .toSorted(([a], [b]) => a - b)
    .filter(([start, end]) => {
      while (index < areas.length && areas[index]![1] <= start) index++
      const area = areas[index]
      return !(area && area[0] <= start && end <= area[1])
    })
}

/** Errors quote a value as it is, escaped, inside a URL or a form, in base64, or in parts. */
export function spellingsOf(secret: string): string[] {
  const value = secret.trim()
  if (TOO_PLAIN_TO_MASK.test(value)) return []
  const bytes = Buffer.from(value)
  const base64 =
    value.length < DISTINCTIVE_LENGTH ? [] : [bytes.toString('base64').replace(/=+$/, '')]
  if (/^[\w.-]+$/.test(value)) return [value, ...base64]

  const wellFormed = bytes.toString()
  const json = JSON.stringify(value).slice(1, -1)
  const parts = value.split(/\n|\\n/).map((line) => line.trim())
  if (LIST_OF_TOKENS.test(value)) parts.push(...value.split(/, ?/))
  return [
    value,
    json,
    JSON.stringify(json).slice(1, -1),
    // `util.inspect` escapes a backslash, and mostly no quote.
    json.replaceAll('\\"', '"'),
    encodeURI(wellFormed),
    encodeURIComponent(wellFormed),
    String(new URLSearchParams({ _: value })).slice('_='.length),
    ...base64,
    ...(CREDENTIAL.exec(value)?.slice(1) ?? []),
    ...parts.filter((part) => part.length >= DISTINCTIVE_LENGTH),
  ]
}

function fragmentsOf(spelling: string): string[] {
  const length = Math.max(spelling.length - FRAGMENT_LENGTH + 1, 0)
  return Array.from({ length }, (_, at) => spelling.slice(at, at + FRAGMENT_LENGTH))
}

function spansOf(pattern: RegExp, text: string): Span[] {
  return Array.from(text.matchAll(pattern), ({ 0: found, index }) => [index, index + found.length])
}
