// The `.env` files further up, which are not read. A healthy start never looks at them.

import { realpathSync, statSync } from 'node:fs'
import { attempt } from '../report/cause.ts'
import { displayPath } from '../report/line.ts'
import { problem, type Problem } from '../report/problem.ts'
import type { FileRead } from '../system/read.ts'
import { readDotenv } from './dotenv/parse.ts'

/** Where the search for a project's files ended. */
export interface SearchEnd {
  /** The files that were read. The last is of the folder in which it ended. */
  read: readonly string[]
  /** Those of the folders above, which may not exist. */
  above: readonly string[]
}

export function passedOver(end: SearchEnd): Problem[] {
  return unreadFiles(end).map((file) =>
    problem('env-passed-over', {
      message: `this file is not read, because ${displayPath(end.read.at(-1)!)} is nearer`,
      hint: "keep the project's .env files in one folder",
      position: { file },
    }),
  )
}

/** Adds to the line of each missing variable the first unread file that has it. */
export function withUnreadFileHints(
  problems: readonly Problem[],
  end: SearchEnd,
  readFile: (file: string) => FileRead,
): Problem[] {
  const files = unreadFiles(end).map((file) => ({ file, ...readDotenv(file, readFile(file)) }))
  return problems.map((one) => {
    const name = one.code === 'env-missing' && !one.position ? one.variable! : ''
    const holder = files.find(({ assignments }) => assignments.get(name)?.value)
    if (!holder) return one
    return { ...one, hint: `${displayPath(holder.file)} has it, but is not read; ${one.hint}` }
  })
}

/** A package's `.env` is often a link to the repository's, and Python calls a folder `.env`. */
function unreadFiles({ read, above }: SearchEnd): string[] {
  const realFile = (file: string): string | undefined =>
    attempt(() => (statSync(file).isFile() ? realpathSync(file) : undefined))
  const skipped = new Set([undefined, ...read.map(realFile)])
  return above.filter((file) => !skipped.has(realFile(file)))
}
