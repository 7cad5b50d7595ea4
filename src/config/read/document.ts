// Reads a config or a patch file into a list of items, which have yet to be checked. A file that is
// no such list gets a problem, with a hint for the common mistakes.

import type { YAMLException } from 'js-yaml'
import type { ProblemCode } from '../../report/codes.ts'
import { type Problem, problem, type ProblemDetails } from '../../report/problem.ts'
import { isGarbled, readFileWithin, SAVE_AS_UTF8, toText } from '../../system/read.ts'
import { entryProblem, type Fault, isMap, QUOTE_EXPRESSION } from '../entry.ts'
import { inside, type Place, positionOf } from '../place.ts'
import { CONFIG_LIMITS, findOversized } from './limits.ts'
import { parseYaml, placeOfFile } from './yaml.ts'

export interface ItemList {
  items: unknown[]
  place: Place
}

/** It has a `problem` if its text is wrong, and a `fault` if the file could not be read at all. */
export type ConfigDocument = ItemList | { problem: Problem } | { fault: Fault }

export type ReadDocument = (file: string) => ConfigDocument

const READ_FAILURE_CODES = {
  missing: 'config-missing',
  unreadable: 'config-unreadable',
  'too-large': 'config-limit',
} as const

const LINE_END = /\r\n?|\n/

/** What text picks up when it is pasted from a web page or from another language. */
const PASTE_HINTS: [RegExp, string][] = [
  [/^```/m, 'remove the ``` lines'],
  [/^[ \t]*\/[/*]/m, 'comments start with #, in JSON too'],
  [/(?:^[ -]*|:)\u00a0/m, 'replace the no-break spaces with plain ones'],
]

/** The parser's reasons that need a remedy, or that would quote a value which may be a password. */
const REWORDED: [RegExp, message: string, hint: string][] = [
  [/^tab characters/, 'tab characters must not be used in indentation', 'indent with spaces'],
  [
    /\btag\b/,
    'unknown or misused tag',
    'write !!js before an expression, and put quotes around text that starts with !',
  ],
  [/^unidentified alias/, 'this alias has no anchor', 'put quotes around text that starts with *'],
  [/^nesting exceeded/, `nests past the limit of ${CONFIG_LIMITS.nesting} levels`, 'flatten it'],
]

/** `draft` is an unsaved text, which is read in place of the file. */
export function readDocument(file: string, isPatchFile = false, draft?: string): ConfigDocument {
  if (draft !== undefined) return parseDocument(file, draft, isPatchFile)
  const read = readFileWithin(file, CONFIG_LIMITS.fileBytes)
  if ('bytes' in read) return parseDocument(file, toText(read.bytes), isPatchFile)
  return { fault: { code: READ_FAILURE_CODES[read.failure], text: read.reason } }
}

export function parseDocument(file: string, text: string, isPatchFile: boolean): ConfigDocument {
  if (text.includes('\0')) return { problem: notUtf8(file, text) }
  const refuse = (code: ProblemCode, details: ProblemDetails): ConfigDocument => {
    const [, hint = details.hint] = PASTE_HINTS.find(([pattern]) => pattern.test(text)) ?? []
    return { problem: problem(code, { ...details, hint }) }
  }
  let documents: unknown[]
  try {
    documents = parseYaml(text)
  } catch (error) {
    return refuse(
      'config-syntax',
      itemsBelowEmptyList(file, text) ?? syntaxError(file, text, error),
    )
  }

  // A patch file may be empty, or all comments.
  const items = documents.length === 0 && isPatchFile ? [] : documents[0]
  const place = placeOfFile(file, text)
  if (!Array.isArray(items) || documents.length > 1) {
    const position = documents.length > 0 ? positionOf(place) : { file }
    const [message, hint] = whyNotAList(documents, isPatchFile)
    return refuse('config-not-a-list', { message, hint, position })
  }

  const oversized = findOversized(items)
  if (oversized) {
    const { index, fault } = oversized
    return { problem: entryProblem(inside(place, index), Object(items[index]), fault) }
  }
  // Text in another encoding is harmless in a comment, so only the values count.
  if (isGarbled(text) && isGarbled(JSON.stringify(items))) return { problem: notUtf8(file, text) }
  return { items, place }
}

/** Built from `reason` and `mark`, since the error's own message quotes the lines nearby. */
function syntaxError(file: string, text: string, error: unknown): ProblemDetails {
  const lines = text.split(LINE_END)
  const { reason, mark } = error as YAMLException
  const [, message = reason, hint] = REWORDED.find(([pattern]) => pattern.test(reason)) ?? []
  return {
    message,
    hint: quotingHint(lines[mark.line] ?? '', mark.column) ?? hint ?? spacingHint(lines, mark.line),
    position: { file, line: mark.line + 1, column: mark.column + 1 },
  }
}

function whyNotAList(documents: unknown[], isPatchFile: boolean): [message: string, hint: string] {
  if (documents.length > 1)
    return ['the config holds more than one YAML document', 'remove the --- between them']
  if (isPatchFile) return ['a patch file must be a list', 'start each patch with "- id:"']
  const hint = 'start each entry with "- name: ./plugin.js", or write [] for none'
  if (documents.length === 0) return ['the config is empty', hint]
  const kind = isMap(documents[0]) ? 'a map' : 'a single value'
  return [`the config must be a list of entries, not ${kind}`, hint]
}

function notUtf8(file: string, text: string): Problem {
  const withoutComments = text.split(LINE_END).map((line) => line.replace(/^\s*#[^\0]*/, ''))
  const position = { file, line: Math.max(withoutComments.findIndex(isGarbled), 0) + 1 }
  const message = 'this line is not UTF-8'
  return problem('config-unreadable', { message, hint: SAVE_AS_UTF8, position })
}

/** A starter file holds `[]`, and people and installers add their items below it. */
function itemsBelowEmptyList(file: string, text: string): ProblemDetails | undefined {
  const code = text.split(LINE_END).map((line) => line.replace(/(?:^|\s)#.*/, '').trim())
  const [first = '', second = ''] = code.filter((line) => line !== '' && line !== '---')
  if (!/^\[\s*\]$/.test(first) || !second.startsWith('-')) return
  const position = { file, line: code.indexOf(first) + 1 }
  return {
    message: 'items follow "[]", which is a whole empty list',
    hint: 'remove the "[]"',
    position,
  }
}

function quotingHint(line: string, column: number): string | undefined {
  const expressionAt = line.search(/!!js +\S/)
  // After a comma, the error may lie in the next item of a map or a list.
  const isInExpression = expressionAt >= 0 && /^[^,]+$/.test(line.slice(expressionAt, column))
  if (isInExpression) return QUOTE_EXPRESSION
  if (line[column] === '@') return 'put quotes around a name that starts with @'
}

/** The parser may notice `port:81` only on the next line. */
function spacingHint(lines: readonly string[], errorIndex: number): string | undefined {
  const unspacedKey = /^ *(?:- +(?:id|name)|[a-z_][\w-]*):(?!\/\/|\S*: )\S/i
  const index = [errorIndex - 1, errorIndex].find((one) => unspacedKey.test(lines[one] ?? ''))
  if (index !== undefined) return `add a space after the colon on line ${index + 1}`
}
