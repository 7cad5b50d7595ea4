// Reads a config or a patch file into a list of items, which have yet to be checked.

import type { Problem } from '../../report/problem.ts'
import { isGarbled, readFileWithin, toText } from '../../system/read.ts'
import { entryProblem, type Fault } from '../entry.ts'
import { inside, type Place, positionOf } from '../place.ts'
import { CONFIG_LIMITS, findOversized } from './limits.ts'
import { notAList, notUtf8, syntaxProblem } from './problems.ts'
import { parseYaml, placeOfFile } from './yaml.ts'

export interface ItemList {
  items: unknown[]
  place: Place
}

/** A `problem` lies in the text. A `fault` means that the file could not be read at all. */
export type ConfigDocument = ItemList | { problem: Problem } | { fault: Fault }

export type ReadDocument = (file: string) => ConfigDocument

const READ_FAILURE_CODES = {
  missing: 'config-missing',
  unreadable: 'config-unreadable',
  'too-large': 'config-limit',
} as const

/** `draft` is an unsaved text, which is read in place of the file. */
export function readDocument(file: string, isPatchFile = false, draft?: string): ConfigDocument {
  if (draft !== undefined) return parseDocument(file, draft, isPatchFile)
  const read = readFileWithin(file, CONFIG_LIMITS.fileBytes)
  if ('bytes' in read) return parseDocument(file, toText(read.bytes), isPatchFile)
  return { fault: { code: READ_FAILURE_CODES[read.failure], text: read.reason } }
}

export function parseDocument(file: string, text: string, isPatchFile: boolean): ConfigDocument {
  if (text.includes('\0')) return { problem: notUtf8(file, text) }
  let documents: unknown[]
  try {
    documents = parseYaml(text)
  } catch (error) {
    return { problem: syntaxProblem(file, text, error) }
  }

  // A patch file may be empty, or all comments.
  const items = documents.length === 0 && isPatchFile ? [] : documents[0]
  const place = placeOfFile(file, text)
  if (!Array.isArray(items) || documents.length > 1) {
    const position = documents.length > 0 ? positionOf(place) : { file }
    return { problem: notAList(position, text, documents, isPatchFile) }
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
