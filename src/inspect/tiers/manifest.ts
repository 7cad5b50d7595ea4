import { existsSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { decodeText } from '../../files/decode.ts'
import { readFileWithin } from '../../files/read.ts'
import { parseJson } from '../json.ts'
import type { Fact } from '../snapshot.ts'

const MAX_BYTES = 4 << 20

/** A package.json. */
export interface Manifest {
  file: string
  /** Completes a sentence about the file, if it cannot be used. */
  fault?: string
  /** The text at this path of keys, with its line. */
  fact(...path: string[]): Fact | undefined
  keys(key: string): string[]
}

/** `name` in `folder`, or in the nearest folder above it that has one. */
export function findUp(name: string, folder: string): string | undefined {
  if (existsSync(join(folder, name))) return join(folder, name)
  return dirname(folder) === folder ? undefined : findUp(name, dirname(folder))
}

export function readManifest(file: string): Manifest {
  const read = readFileWithin(file, MAX_BYTES)
  const text = 'bytes' in read ? decodeText(read.bytes).text : ''
  const data = parseJson(text)
  const at = (path: string[]): unknown => path.reduce<unknown>((value, key) => Object(value)[key], data)
  return {
    file,
    fault: 'reason' in read ? read.reason : data === undefined ? 'is not valid JSON' : undefined,
    fact(...path) {
      const value = at(path)
      return typeof value === 'string' ? { value, source: { file, line: lineOf(text, path) } } : undefined
    },
    keys: (key) => Object.keys(Object(at([key]))),
  }
}

/** `JSON.parse` keeps no lines, so the keys are followed through text that is known to be valid. */
function lineOf(text: string, path: readonly string[]): number {
  const tokens = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g
  const trail: string[] = []
  let end = 0
  for (let token; !end && (token = tokens.exec(text));) {
    if (token[0] === '{') trail.push('')
    else if (token[0] === '}') trail.pop()
    else if (token[2]) trail[trail.length - 1] = JSON.parse(token[1]!)
    if (trail.length === path.length && path.every((key, depth) => trail[depth] === key)) end = token.index
  }
  return text.slice(0, end).split('\n').length
}
