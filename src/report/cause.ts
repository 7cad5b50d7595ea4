// Turns whatever was thrown into text, and finds where it was thrown.

import { fileURLToPath } from 'node:url'
import { formatPosition } from './line.ts'
import type { Position } from './problem.ts'
import { maskData } from './secrets/data.ts'

const MAX_CAUSES = 20
/** A frame in one of these belongs to the framework that called the faulty code. */
const FRAMEWORK =
  /[/\\]node_modules[/\\](?:cordis|cosmokit|@cordisjs[/\\]plugin-loader|tsx|esbuild)[/\\]/
const FRAME = /^\s+at (?:async )?(?:[^(]*\()?((?:file:\/\/|\/|[A-Za-z]:\\).*):(\d+):(\d+)\)?$/
/** Node puts the position of some syntax errors on the first line, above the message. */
const FIRST_LINE_POSITION = /^((?:file:\/\/|\/|[A-Za-z]:\\).*):(\d+)$/
/** esbuild, and so tsx, has the place of a syntax error only in its message. Its columns start at 0. */
const ESBUILD_HEADING = /^Transform failed with \d+ errors?:\n/
const ESBUILD_ERROR = /^((?:\/|[A-Za-z]:\\).*?):(\d+):(\d+): ERROR: (.*)/m

/** Anything thrown, as text: its message, its causes and the members of an aggregate. */
export function describeCause(thrown: unknown): string {
  try {
    return describe(thrown, new Set(), '') || 'no reason given'
  } catch {
    return 'an error that cannot be read'
  }
}

/** As `describeCause`, followed by the place in the user's code where it was thrown. */
export function describeThrow(thrown: unknown): string {
  const site = throwSite(thrown)
  return describeCause(thrown) + (site ? ` (${formatPosition(site)})` : '')
}

export function errorCode(thrown: unknown): unknown {
  return (thrown as { code?: unknown } | undefined)?.code
}

/** The nearest frame in the user's own code, or else in a package. */
export function throwSite(thrown: unknown): Position | undefined {
  const sites = stackPositions(thrown)
  return sites.find(({ file }) => !file.includes('node_modules')) ?? sites[0]
}

/** The positions in its stack, nearest first, without cordis's and ours. */
export function stackPositions(thrown: unknown): Position[] {
  // The folder of our source or our build. In a user's bundle, it is the bundle's file.
  const ourCode = fileURLToPath(import.meta.url).replace(/(?:report|chunks)[/\\][^/\\]+$/, '')
  return stackOf(thrown).flatMap((text, index) => {
    const refused = ESBUILD_ERROR.exec(text)
    if (refused)
      return { file: refused[1]!, line: Number(refused[2]), column: Number(refused[3]) + 1 }
    const match = FRAME.exec(text) ?? (index === 0 && FIRST_LINE_POSITION.exec(text))
    if (!match) return []
    const [, path = '', line, column] = match
    const file = attempt(() => fileURLToPath(path)) ?? path
    if (FRAMEWORK.test(file) || file.startsWith(ourCode)) return []
    return { file, line: Number(line), column: column ? Number(column) : undefined }
  })
}

/** `saidSoFar` is the text of the errors that wrap this one. */
function describe(thrown: unknown, seen: Set<unknown>, saidSoFar: string): string {
  if (thrown === undefined || thrown === null || seen.has(thrown) || seen.size >= MAX_CAUSES)
    return ''
  seen.add(thrown)
  const text = ownText(thrown)
  // `throwSite` gives the place, but only for the outermost error.
  const refused = seen.size === 1 && ESBUILD_HEADING.test(text) && ESBUILD_ERROR.exec(text)
  const own = refused ? refused[4]! : unlessRepeated(text, saidSoFar)
  const { errors, cause } = thrown as Partial<AggregateError>
  const members = (Array.isArray(errors) ? errors : [])
    .map((member) => describe(member, seen, `${saidSoFar} ${own}`))
    .filter(Boolean)
    .join(', ')
  const causeText = describe(cause, seen, `${saidSoFar} ${own} ${members}`)
  return [own, members && `[${members}]`, causeText].filter(Boolean).join(': ')
}

function ownText(thrown: NonNullable<unknown>): string {
  if (typeof thrown !== 'object') return String(thrown as string)
  const { message, name, code, errors } = thrown as Partial<AggregateError> & { code?: unknown }
  // js-yaml's message goes on to quote the lines nearby, secrets included.
  if (name === 'YAMLException') return message!.split('\n')[0]!
  if (typeof message === 'string' && message) return message
  if (Array.isArray(errors) && errors.length > 0) return ''
  if (typeof code === 'string') return code
  return name ?? JSON.stringify(maskData({ ...thrown }, (text) => text))
}

/** A wrapper often repeats the message of its cause in its own. */
function unlessRepeated(text: string, saidSoFar: string): string {
  const at = saidSoFar.lastIndexOf(text)
  const neighbours = saidSoFar.charAt(at - 1) + saidSoFar.charAt(at + text.length)
  return at >= 0 && !/\w/.test(neighbours) ? '' : text
}

/** The lines of its stack, if it has one. */
export function stackOf(thrown: unknown): string[] {
  return attempt(() => (thrown as Error).stack!.split('\n')) ?? []
}

export function framesOf(thrown: unknown): string[] {
  return stackOf(thrown).filter((line) => /^\s+at /.test(line))
}

/** Returns undefined if `work` throws. It is for failures that need no report. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}
