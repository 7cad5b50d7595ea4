// Why a worker died, from the end of its stderr.

import { describeCause, throwSite } from '../../report/cause.ts'
import type { ProblemDetails } from '../../report/problem.ts'
import { importRemedy } from '../../system/import-error.ts'

/** Node prints a fatal error as its place, a line of source, and then its message and stack. */
const ERROR_LINE = /^(?:FATAL ERROR|\w*Error(?: \[\w+\])?): (.*)/
const PLACE_LINE = /^(?:file:\/\/|\/|[A-Za-z]:\\).*:\d+$/

export function causeOfDeath(stderr: string): ProblemDetails | undefined {
  const lines = stderr.trim().split(/\r?\n/)
  const at = lines.findLastIndex((line) => ERROR_LINE.test(line))
  // With no error there, the last line has to do.
  if (at < 0) return lines[0] ? { message: lines.at(-1)! } : undefined
  const place = lines.slice(Math.max(0, at - 5), at).filter((line) => PLACE_LINE.test(line))
  const [, heading = ''] = ERROR_LINE.exec(lines[at]!)!
  // A message that ends in a colon, as esbuild's does, goes on in the next line.
  const cause = new Error(heading.endsWith(':') ? `${heading}\n${lines[at + 1] ?? ''}` : heading)
  cause.stack = [...place, ...lines.slice(at)].join('\n')
  return {
    message: describeCause(cause),
    position: throwSite(cause),
    ...importRemedy(cause),
    cause,
  }
}
