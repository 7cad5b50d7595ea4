import type { Problem } from '../report/problem.ts'
import { type DecodedText, decodeText, readFileWithin, SAVE_AS_UTF8 } from '../system/read.ts'
import { isMap } from './entry.ts'
import { CONFIG_LIMITS, findOversized } from './limits.ts'
import { topOf } from './locate.ts'
import { inside, type Place, positionOf } from './place.ts'
import { parseYaml, syntaxProblem } from './yaml.ts'

/**
 * A config file as a list of items that have yet to be checked, or the reason why it is not one.
 */
export type ConfigDocument =
  | { items: unknown[]; place: Place }
  | { problem: Problem }
  | { failure: 'missing' | 'unreadable' | 'too-large'; reason: string }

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
  const { text, isGarbled } = decodeText(read.bytes)
  if (text.includes('\0')) return notUtf8(file, text, isGarbled)
  let documents: unknown[]
  try {
    documents = parseYaml(text)
  } catch (error) {
    const problem = syntaxProblem(file, error)
    return { problem: { ...problem, hint: pasteHint(text) ?? problem.hint } }
  }

  const [items = mayBeEmpty ? [] : undefined] = documents
  const place = topOf(file, text)
  if (!Array.isArray(items) || documents.length > 1) {
    const position = documents.length > 0 ? positionOf(place) : { file }
    const { message, hint } =
      mayBeEmpty && documents.length === 1 ? NO_PATCH_LIST : whyNoList(documents)
    return {
      problem: {
        code: 'config-not-a-list',
        severity: 'error',
        position,
        message,
        hint: pasteHint(text) ?? hint,
      },
    }
  }

  const oversized = findOversized(items)
  if (!oversized) {
    // A comment in another encoding changes no value.
    const hasGarbledValue = isGarbled(text) && isGarbled(JSON.stringify(items))
    return hasGarbledValue ? notUtf8(file, text, isGarbled) : { items, place }
  }
  const item: unknown = items[oversized.index]
  const entry = isMap(item) && typeof item.name === 'string' ? item.name : undefined
  const position = positionOf(inside(place, oversized.index))
  return {
    problem: {
      code: 'config-limit',
      severity: 'error',
      message: `${entry ?? 'this entry'} ${oversized.excess}`,
      position,
      entry,
    },
  }
}

function notUtf8(file: string, text: string, isGarbled: DecodedText['isGarbled']): ConfigDocument {
  const lines = text.split(/\r\n?|\n/).map((line) => line.replace(/^\s*#[^\0]*/, ''))
  const position = { file, line: Math.max(lines.findIndex(isGarbled), 0) + 1 }
  return {
    problem: {
      code: 'config-unreadable',
      severity: 'error',
      message: 'this line is not UTF-8',
      hint: SAVE_AS_UTF8,
      position,
    },
  }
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
