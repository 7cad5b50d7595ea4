// Installed packages, their package.json files, and the programs that install them.

import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { type Position, problem, type Problem } from '../report/problem.ts'
import { exists, foldersUpFrom } from './folders.ts'
import { type FileRead, isGarbled, readFileWithin, SAVE_AS_UTF8, toText } from './read.ts'
import { parseJson } from './state.ts'

export type PackageManager = 'npm' | 'pnpm' | 'yarn' | 'bun'

const LOCK_FILES: [string, PackageManager][] = [
  ['pnpm-lock.yaml', 'pnpm'],
  ['yarn.lock', 'yarn'],
  ['bun.lock', 'bun'],
  ['bun.lockb', 'bun'],
  ['package-lock.json', 'npm'],
]

/** The nearest folder with a `packageManager` field or a lock file decides. */
export function packageManagerOf(folder: string): PackageManager {
  for (const above of foldersUpFrom(folder)) {
    const named = manifestIn(above).fact('packageManager')?.value
    const found =
      LOCK_FILES.find(([, manager]) => named?.startsWith(`${manager}@`)) ??
      LOCK_FILES.find(([file]) => exists(join(above, file)))
    if (found) return found[1]
  }
  return 'npm'
}

/** The path of a file in cordis-boot's own package. */
export function ownFile(...path: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve('cordis-boot/package.json')), ...path)
}

const MAX_BYTES = 4 << 20

/** A package.json. */
export interface Manifest {
  data: unknown
  problem?: Problem
  /** The string at this path of keys, with its line. */
  fact(...path: string[]): { value: string; source: Position } | undefined
  keys(key: string): string[]
}

export function manifestIn(folder: string, name = 'package.json'): Manifest {
  return readManifest(join(folder, name))
}

export function readManifest(file: string): Manifest {
  const read = readFileWithin(file, MAX_BYTES)
  const text = 'bytes' in read ? toText(read.bytes) : ''
  const data = parseJson(text)
  const valueAt = (path: string[]): unknown =>
    path.reduce<unknown>((value, key) => Object(value)[key], data)
  return {
    data,
    problem: manifestProblem(file, read, text, data),
    fact(...path) {
      const value = valueAt(path)
      if (typeof value === 'string') return { value, source: { file, line: lineOf(text, path) } }
    },
    keys: (key) => Object.keys(Object(valueAt([key]))),
  }
}

function manifestProblem(
  file: string,
  read: FileRead,
  text: string,
  data: unknown,
): Problem | undefined {
  if (isGarbled(text)) {
    const line = text.split('\n').findIndex(isGarbled) + 1
    const message = 'this line is not UTF-8'
    return problem('package-unreadable', { message, hint: SAVE_AS_UTF8, position: { file, line } })
  }
  if (data !== undefined) return
  const reason = 'reason' in read ? read.reason : 'is not valid JSON'
  return problem('package-unreadable', { message: `this file ${reason}`, position: { file } })
}

/** A string, with the colon that makes it a key, or a brace. */
const JSON_TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|[{}]/g

/** `JSON.parse` keeps no lines, so follow the keys through text that is known to be valid. */
function lineOf(text: string, path: readonly string[]): number {
  const keys: string[] = []
  const found = [...text.matchAll(JSON_TOKEN)].find(([token, string, colon]) => {
    if (token === '{') keys.push('')
    else if (token === '}') keys.pop()
    else if (colon) keys[keys.length - 1] = JSON.parse(string!)
    return keys.length === path.length && path.every((key, depth) => keys[depth] === key)
  })
  return text.slice(0, found?.index).split('\n').length
}
