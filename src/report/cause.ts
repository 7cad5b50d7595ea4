import { fileURLToPath } from 'node:url'
import { formatPosition } from './line.ts'
import type { Position } from './problem.ts'
import { maskData } from './secrets/data.ts'

const MAX_CAUSES = 20
/** A frame in one of these belongs to the framework that called the faulty code. */
const FRAMEWORK =
  /[/\\]node_modules[/\\](?:cordis|cosmokit|@cordisjs[/\\]plugin-loader|tsx|esbuild)[/\\]/
/** Our source or our build. In a user's bundle, it is that one file. */
const OUR_CODE = fileURLToPath(import.meta.url).replace(/(?:report|chunks)[/\\][^/\\]+$/, '')
const FRAME = /^\s+at (?:async )?(?:[^(]*\()?((?:file:\/\/|\/|[A-Za-z]:\\).*):(\d+):(\d+)\)?$/
/**
 * Node's CommonJS loader and its type stripper put the place of a syntax error above the message.
 */
const HEADER = /^((?:file:\/\/|\/|[A-Za-z]:\\).*):(\d+)$/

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
  const sites = sitesOf(thrown)
  return sites.find(({ file }) => !file.includes('node_modules')) ?? sites[0]
}

/** The frames of its stack, nearest first, without cordis's and ours. */
export function sitesOf(thrown: unknown): Position[] {
  return stackOf(thrown)
    .flatMap((line, index) => {
      const [, place, row, column] =
        FRAME.exec(line) ?? (index === 0 ? HEADER.exec(line) : null) ?? []
      return place === undefined
        ? []
        : [
            {
              file: attempt(() => fileURLToPath(place)) ?? place,
              line: Number(row),
              column: column === undefined ? undefined : Number(column),
            },
          ]
    })
    .filter(({ file }) => !FRAMEWORK.test(file) && !file.startsWith(OUR_CODE))
}

function describe(thrown: unknown, seen: Set<unknown>, outerText: string): string {
  if (thrown === undefined || thrown === null || seen.has(thrown) || seen.size >= MAX_CAUSES)
    return ''
  seen.add(thrown)
  if (typeof thrown !== 'object') return unlessQuoted(String(thrown as string), outerText)
  const { message, name, code, cause, errors } = thrown as Partial<AggregateError> & {
    code?: unknown
  }
  const members = Array.isArray(errors) ? errors : []
  const fallback =
    members.length > 0 ? '' : typeof code === 'string' ? code : (name ?? toMaskedJson(thrown))
  // js-yaml's message goes on to quote the lines nearby, secrets included.
  if (name === 'YAMLException') return message!.split('\n')[0]!
  const own = unlessQuoted(typeof message === 'string' && message ? message : fallback, outerText)
  const listed = members
    .map((member) => describe(member, seen, `${outerText} ${own}`))
    .filter(Boolean)
    .join(', ')
  return [own, listed && `[${listed}]`, describe(cause, seen, `${outerText} ${own} ${listed}`)]
    .filter(Boolean)
    .join(': ')
}

/** Wrappers often quote their cause in their own message. */
function unlessQuoted(text: string, outerText: string): string {
  const at = outerText.lastIndexOf(text)
  const isQuoted =
    at >= 0 && !/\w/.test(outerText.charAt(at - 1) + outerText.charAt(at + text.length))
  return isQuoted ? '' : text
}

/** The lines of its stack, if it has one. */
export function stackOf(thrown: unknown): string[] {
  return attempt(() => (thrown as Error).stack!.split('\n')) ?? []
}

export function framesOf(thrown: unknown): string[] {
  return stackOf(thrown).filter((line) => /^\s+at /.test(line))
}

/** For work whose failure needs no report. Gives undefined if it throws. */
export function attempt<T>(work: () => T): T | undefined {
  try {
    return work()
  } catch {
    return undefined
  }
}

function toMaskedJson(value: object): string {
  return JSON.stringify(maskData({ ...value }, (text) => text))
}
