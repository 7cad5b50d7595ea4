// Installed packages, their package.json files, and the programs that install them.

import { readdirSync, realpathSync } from 'node:fs'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { attempt } from '../report/cause.ts'
import { type Position, problem, type Problem } from '../report/problem.ts'
import { exists, findUp, foldersUpFrom, inNodeModules } from './folders.ts'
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

/** The folder of a package, as seen from the first of `folders` that has it. It may be a link. */
export function findPackage(name: string, folders: readonly string[]): string | undefined {
  return folders
    .flatMap((folder) => [folder, attempt(() => realpathSync(folder)) ?? folder])
    .flatMap((folder) => inNodeModules(name, folder))
    .find((folder) => exists(join(folder, 'package.json')))
}

/** The names in a node_modules folder, with their scopes. */
export function namesIn(modules: string): string[] {
  const read = (scope = ''): string[] => attempt(() => readdirSync(join(modules, scope))) ?? []
  return read()
    .filter((name) => !name.startsWith('.'))
    .flatMap((name) => (name.startsWith('@') ? read(name).map((one) => `${name}/${one}`) : name))
}

/** The packages of the running bin. */
export class HostPackages {
  /** The folders of the bin and of `resolveFrom`. */
  readonly folders: string[]
  /** A plugin must get the app's own copy of these, since they keep state or are extended. */
  readonly shared: string[]
  readonly #own = new Map<string, string>()

  constructor(fallbackUrls: readonly string[]) {
    this.folders = fallbackUrls.map((url) => fileURLToPath(new URL('.', url)))
    for (const file of this.folders.flatMap((folder) => findUp('package.json', folder) ?? [])) {
      const name = readManifest(file).fact('name')?.value
      if (name && !this.#own.has(name)) this.#own.set(name, dirname(file))
    }
    const names = ['cordis', '@cordisjs/plugin-loader', 'cordis-boot', ...this.#own.keys()]
    // A bin that is bundled into one file has no copy to share.
    this.shared = names.filter((name) => this.find(name))
  }

  /** The real folder of the bin's own package, or of one that the bin can import. */
  find(name: string): string | undefined {
    const folder = this.#own.get(name) ?? findPackage(name, this.folders)
    return folder && realpathSync(folder)
  }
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

export function manifestIn(folder: string): Manifest {
  return readManifest(join(folder, 'package.json'))
}

export function readManifest(file: string): Manifest {
  const read = readFileWithin(file, MAX_BYTES)
  const text = 'bytes' in read ? toText(read.bytes) : ''
  const data = parseJson(text)
  const reason = 'reason' in read ? read.reason : 'is not valid JSON'
  const valueAt = (path: string[]): unknown =>
    path.reduce<unknown>((value, key) => Object(value)[key], data)
  return {
    data,
    problem: manifestProblem(file, text, data === undefined ? reason : undefined),
    fact(...path) {
      const value = valueAt(path)
      if (typeof value === 'string') return { value, source: { file, line: lineOf(text, path) } }
    },
    keys: (key) => Object.keys(Object(valueAt([key]))),
  }
}

/** `reason` says why the file gave no data, if it gave none. */
function manifestProblem(file: string, text: string, reason?: string): Problem | undefined {
  if (isGarbled(text)) {
    const line = text.split('\n').findIndex(isGarbled) + 1
    const message = 'this line is not UTF-8'
    return problem('package-unreadable', { message, hint: SAVE_AS_UTF8, position: { file, line } })
  }
  if (reason === undefined) return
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
