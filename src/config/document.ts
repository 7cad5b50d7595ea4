import { decodeText } from '../files/decode.ts'
import { readFileWithin } from '../files/read.ts'
import type { Problem } from '../report/problem.ts'
import { CONFIG_LIMITS, findOversized } from './limits.ts'
import { topOf } from './locate.ts'
import { inside, type Place, positionOf } from './place.ts'
import { isMap } from './values.ts'
import { parseYaml, syntaxProblem } from './yaml.ts'

/** A config file as a list of items that have yet to be checked, or the reason why it is not one. */
export type ConfigDocument =
  | { items: unknown[]; place: Place }
  | { problem: Problem }
  | { failure: 'missing' | 'unreadable' | 'too-large'; reason: string }

const LIST_HINT = 'start each entry with "- name: ./plugin.js", or write [] for none'

export function readDocument(file: string): ConfigDocument {
  const read = readFileWithin(file, CONFIG_LIMITS.fileBytes)
  if ('failure' in read) return read
  const { text } = decodeText(read.bytes)
  let documents: unknown[]
  try {
    documents = parseYaml(text)
  } catch (error) {
    return { problem: syntaxProblem(file, error) }
  }

  const [items] = documents
  const place = topOf(file, text)
  if (!Array.isArray(items) || documents.length > 1) {
    const position = documents.length > 0 ? positionOf(place) : { file }
    return { problem: { code: 'config-not-a-list', severity: 'error', position, ...whyNoList(documents) } }
  }

  const oversized = findOversized(items)
  if (!oversized) return { items, place }
  const item: unknown = items[oversized.index]
  const entry = isMap(item) && typeof item.name === 'string' ? item.name : undefined
  const position = positionOf(inside(place, oversized.index))
  return { problem: { code: 'config-limit', severity: 'error', message: `${entry ?? 'this entry'} ${oversized.excess}`, position, entry } }
}

function whyNoList(documents: readonly unknown[]): { message: string; hint: string } {
  if (documents.length === 0) return { message: 'the config is empty', hint: LIST_HINT }
  if (documents.length > 1) return { message: 'the config holds more than one YAML document', hint: 'remove the --- between them' }
  return { message: `the config must be a list of entries, not ${isMap(documents[0]) ? 'a map' : 'a single value'}`, hint: LIST_HINT }
}
