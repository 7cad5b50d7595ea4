import type { Position, Problem } from '../../../report/problem.ts'
import { type DecodedText, decodeText, readFileWithin, SAVE_AS_UTF8 } from '../../../system/read.ts'
import { parseJson } from '../../../system/state.ts'
import type { Fact } from '../snapshot.ts'

const MAX_BYTES = 4 << 20

/** A package.json. */
export interface Manifest {
  problem?: Problem
  /** The text at this path of keys, with its line. */
  fact(...path: string[]): Fact | undefined
  keys(key: string): string[]
}

export function readManifest(file: string): Manifest {
  const read = readFileWithin(file, MAX_BYTES)
  const decoded = decodeText('bytes' in read ? read.bytes : Buffer.alloc(0))
  const data = parseJson(decoded.text)
  const at = (path: string[]): unknown =>
    path.reduce<unknown>((value, key) => Object(value)[key], data)
  return {
    problem:
      'reason' in read
        ? unreadable({ file }, `this file ${read.reason}`)
        : textProblem(file, decoded, data),
    fact(...path) {
      const value = at(path)
      return typeof value === 'string'
        ? { value, source: { file, line: lineOf(decoded.text, path) } }
        : undefined
    },
    keys: (key) => Object.keys(Object(at([key]))),
  }
}

function textProblem(
  file: string,
  { text, isGarbled }: DecodedText,
  data: unknown,
): Problem | undefined {
  if (isGarbled(text)) {
    const line = text.split('\n').findIndex(isGarbled) + 1
    return unreadable({ file, line }, 'this line is not UTF-8', SAVE_AS_UTF8)
  }
  return data === undefined ? unreadable({ file }, 'this file is not valid JSON') : undefined
}

function unreadable(position: Position, message: string, hint?: string): Problem {
  return { code: 'package-unreadable', severity: 'warning', message, hint, position }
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
    if (trail.length === path.length && path.every((key, depth) => trail[depth] === key))
      end = token.index
  }
  return text.slice(0, end).split('\n').length
}
