// Installed packages, their package.json files, and the programs that install them.

import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { type Position, problem, type Problem } from '../report/problem.ts'
import { exists, foldersUpFrom } from './folders.ts'
import { isGarbled, readFileWithin, SAVE_AS_UTF8, toText } from './read.ts'
import { parseJson } from './state.ts'

export type PackageManager = 'npm' | 'pnpm' | 'yarn' | 'bun'

const LOCK_FILES: [string, PackageManager][] = [
  ['pnpm-lock.yaml', 'pnpm'],
  ['yarn.lock', 'yarn'],
  ['bun.lock', 'bun'],
  ['bun.lockb', 'bun'],
  ['package-lock.json', 'npm'],
]

/** The nearest folder that names one, or has its lock file, decides. */
export function packageManagerOf(folder: string): PackageManager {
  for (const above of foldersUpFrom(folder)) {
    const named = readManifest(join(above, 'package.json')).fact('packageManager')?.value
    const found =
      LOCK_FILES.find(([, manager]) => named?.startsWith(`${manager}@`)) ??
      LOCK_FILES.find(([file]) => exists(join(above, file)))
    if (found) return found[1]
  }
  return 'npm'
}

/** A file of this package. */
export function ownFile(...path: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve('cordis-boot/package.json')), ...path)
}

const MAX_BYTES = 4 << 20

/** A package.json. */
export interface Manifest {
  data: unknown
  problem?: Problem
  /** The text at this path of keys, with its line. */
  fact(...path: string[]): { value: string; source: Position } | undefined
  keys(key: string): string[]
}

export function readManifest(file: string): Manifest {
  const read = readFileWithin(file, MAX_BYTES)
  const text = 'bytes' in read ? toText(read.bytes) : ''
  const data = parseJson(text)
  const at = (path: string[]): unknown =>
    path.reduce<unknown>((value, key) => Object(value)[key], data)
  return {
    data,
    problem:
      'reason' in read
        ? problem('package-unreadable', { message: `this file ${read.reason}`, position: { file } })
        : textProblem(file, text, data),
    fact(...path) {
      const value = at(path)
      return typeof value === 'string'
        ? { value, source: { file, line: lineOf(text, path) } }
        : undefined
    },
    keys: (key) => Object.keys(Object(at([key]))),
  }
}

function textProblem(file: string, text: string, data: unknown): Problem | undefined {
  if (isGarbled(text)) {
    const line = text.split('\n').findIndex(isGarbled) + 1
    const message = 'this line is not UTF-8'
    return problem('package-unreadable', { message, hint: SAVE_AS_UTF8, position: { file, line } })
  }
  if (data !== undefined) return
  return problem('package-unreadable', {
    message: 'this file is not valid JSON',
    position: { file },
  })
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
