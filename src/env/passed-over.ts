import { realpathSync, statSync } from 'node:fs'
import { attempt } from '../report/cause.ts'
import { displayPath } from '../report/line.ts'
import type { Problem } from '../report/problem.ts'

/** Where the search for a project's files ended. */
export interface SearchEnd {
  /** The files that were read. The last is of the folder in which it ended. */
  read: readonly string[]
  /** Those of the folders above, which may not exist. */
  above: readonly string[]
}

/** A start does not ask, since the files above are no fault and looking for them takes time. */
export function passedOver({ read, above }: SearchEnd): Problem[] {
  // A package's `.env` is often a link to the repository's, and Python calls a folder `.env`.
  const realFile = (file: string): string | undefined =>
    attempt(() => (statSync(file).isDirectory() ? undefined : realpathSync(file)))
  const isUnread = (real: string | undefined): boolean =>
    real !== undefined && !read.map(realFile).includes(real)
  return above
    .filter((file) => isUnread(realFile(file)))
    .map((file) => ({
      code: 'env-passed-over',
      severity: 'warning',
      message: `this file is not read, because ${displayPath(read.at(-1)!)} is nearer`,
      hint: "keep the project's .env files in one folder",
      position: { file },
    }))
}
