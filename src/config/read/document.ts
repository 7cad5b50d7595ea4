import { type Problem, problem } from '../../report/problem.ts'
import { isGarbled, readFileWithin, SAVE_AS_UTF8, toText } from '../../system/read.ts'
import { isMap, problemAt } from '../entry.ts'
import { inside, type Place, positionOf } from '../place.ts'
import { CONFIG_LIMITS, findOversized } from './limits.ts'
import { topOf } from './nodes.ts'
import { parseYaml, syntaxProblem } from './yaml.ts'

/**
 * A config file as a list of items that have yet to be checked, or the reason why it is not one.
 */
export type ConfigDocument =
  | { items: unknown[]; place: Place }
  | { problem: Problem }
  | { failure: keyof typeof READ_FAILURE_CODES; reason: string }

export const READ_FAILURE_CODES = {
  missing: 'config-missing',
  unreadable: 'config-unreadable',
  'too-large': 'config-limit',
} as const

const NO_PATCH_LIST = {
  message: 'a patch file must be a list',
  hint: 'start each patch with "- id:"',
}
const LIST_HINT = 'start each entry with "- name: ./plugin.js", or write [] for none'
/** What text picks up on its way from a web page or another language. */
const PASTE_HINTS: [RegExp, string][] = [
  [/^```/m, 'remove the ``` lines'],
  [/^[ \t]*\/[/*]/m, 'comments start with #, in JSON too'],
  [/(?:^[ -]*|:)\u00a0/m, 'replace the no-break spaces with plain ones'],
]

/** A patch file may be empty, or all comments. */
export function readDocument(file: string, mayBeEmpty = false): ConfigDocument {
  const read = readFileWithin(file, CONFIG_LIMITS.fileBytes)
  if ('failure' in read) return read
  return parseDocument(file, toText(read.bytes), mayBeEmpty)
}

export function parseDocument(file: string, text: string, mayBeEmpty: boolean): ConfigDocument {
  if (text.includes('\0')) return notUtf8(file, text)
  let documents: unknown[]
  try {
    documents = parseYaml(text)
  } catch (error) {
    const syntax = itemsBelowEmptyList(file, text) ?? syntaxProblem(file, error)
    return { problem: { ...syntax, hint: pasteHint(text) ?? syntax.hint } }
  }

  const [items = mayBeEmpty ? [] : undefined] = documents
  const place = topOf(file, text)
  if (!Array.isArray(items) || documents.length > 1) {
    const position = documents.length > 0 ? positionOf(place) : { file }
    const { message, hint } =
      mayBeEmpty && documents.length === 1 ? NO_PATCH_LIST : whyNoList(documents)
    const details = { message, hint: pasteHint(text) ?? hint, position }
    return { problem: problem('config-not-a-list', details) }
  }

  const oversized = findOversized(items)
  if (!oversized) {
    // A comment in another encoding changes no value.
    const hasGarbledValue = isGarbled(text) && isGarbled(JSON.stringify(items))
    return hasGarbledValue ? notUtf8(file, text) : { items, place }
  }
  const item: unknown = items[oversized.index]
  const entry = isMap(item) && typeof item.name === 'string' ? item.name : undefined
  const fault = { code: 'config-limit', text: oversized.excess } as const
  return { problem: problemAt(inside(place, oversized.index), entry, entry ?? 'this entry', fault) }
}

function notUtf8(file: string, text: string): ConfigDocument {
  const lines = text.split(/\r\n?|\n/).map((line) => line.replace(/^\s*#[^\0]*/, ''))
  const position = { file, line: Math.max(lines.findIndex(isGarbled), 0) + 1 }
  const message = 'this line is not UTF-8'
  return { problem: problem('config-unreadable', { message, hint: SAVE_AS_UTF8, position }) }
}

/** A starter file holds `[]`, and people and installers add their items below it. */
function itemsBelowEmptyList(file: string, text: string): Problem | undefined {
  const lines = text.split(/\r\n?|\n/).map((line) => line.replace(/(?:^|\s)#.*/, '').trim())
  const at = lines.findIndex((line) => line !== '' && line !== '---')
  if (
    !/^\[\s*\]$/.test(lines[at]!) ||
    !lines
      .slice(at + 1)
      .find(Boolean)
      ?.startsWith('-')
  )
    return
  return problem('config-syntax', {
    message: 'items follow "[]", which is a whole empty list',
    hint: 'remove the "[]"',
    position: { file, line: at + 1 },
  })
}

function pasteHint(text: string): string | undefined {
  return PASTE_HINTS.find(([pattern]) => pattern.test(text))?.[1]
}

function whyNoList(documents: readonly unknown[]): { message: string; hint: string } {
  if (documents.length === 0) return { message: 'the config is empty', hint: LIST_HINT }
  if (documents.length > 1)
    return {
      message: 'the config holds more than one YAML document',
      hint: 'remove the --- between them',
    }
  return {
    message: `the config must be a list of entries, not ${isMap(documents[0]) ? 'a map' : 'a single value'}`,
    hint: LIST_HINT,
  }
}
