import { realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import { attempt } from '../problems/cause.ts'
import { displayPath } from '../problems/line.ts'
import type { Problem } from '../problems/problem.ts'
import { checkEntries } from './check.ts'
import type { ConfigDocument } from './document.ts'
import {
  type ConfigEntry,
  copyEntries,
  type Expression,
  isExpression,
  isMap,
  membersOf,
} from './entry.ts'
import { replaceLauncher } from './launcher.ts'
import { CONFIG_LIMITS } from './limits.ts'
import { applyPatches } from './patch.ts'
import { inside, type Place, positionOf } from './place.ts'

/** The config of an include entry, as plugin-include takes it. */
export interface IncludeConfig {
  path: string
  patches?: unknown
  /** Stands in for a file that does not exist. It is never written. */
  initial?: unknown
  enableLogs?: boolean
}

export interface Inclusion extends Pick<IncludeConfig, 'patches' | 'initial'> {
  file: string
  /** The files that led here, outermost first. */
  through: readonly string[]
  /** The include's config before its `!!js` expressions were evaluated. */
  written?: unknown
  /** The include entry. The app's own config has none. */
  place?: Place
}

/** `path` is a file URL or a plain path. */
export function includedFile(path: string, dir: string): string {
  return attempt(() => fileURLToPath(path)) ?? resolve(dir, path)
}

/** The checked and patched entries of one file. */
export function includeEntries(
  inclusion: Inclusion,
  read: (file: string) => ConfigDocument,
): { entries: ConfigEntry[]; problems: Problem[] } {
  const { file, place = { locate: () => ({ file }), path: [] } } = inclusion
  const written = Object(inclusion.written) as IncludeConfig
  const patches = withSwitches(inclusion.patches, written.patches)
  const document = findDocument(
    { ...inclusion, initial: withSwitches(inclusion.initial, written.initial) },
    place,
    read,
  )
  if ('problem' in document) return { entries: [], problems: [document.problem] }
  if (countEntries(document.items) > CONFIG_LIMITS.entries)
    return { entries: [], problems: [tooManyEntries(file)] }
  const problems: Problem[] = []
  const entries = replaceLauncher(copyEntries(document.items, document.place, problems), problems)
  if (patches) applyPatches(entries, patches, inside(place, 'config', 'patches'), problems)
  return { entries, problems: problems.concat(checkEntries(entries)) }
}

/**
 * Text for `disabled` is refused, but an expression may give any value, and these have been
 * evaluated already.
 */
function withSwitches(evaluated: unknown, written: unknown): unknown {
  if (!Array.isArray(evaluated) || !Array.isArray(written)) return evaluated
  return evaluated.map((item: unknown, index) => {
    const source: unknown = written[index]
    if (!isMap(item) || !isMap(source)) return item
    return Object.fromEntries(
      Object.entries(item).map(([key, value]) => {
        if (key === 'disabled' && isExpression(source.disabled)) return [key, asSwitch(value)]
        return [
          key,
          key === 'insert' || key === 'config' ? withSwitches(value, source[key]) : value,
        ]
      }),
    )
  })
}

/** Text goes back into an expression, where a later rule can ask whether it was meant. */
function asSwitch(value: unknown): boolean | Expression {
  if (typeof value === 'string') return { __jsExpr: JSON.stringify(value) }
  return isExpression(value) ? value : Boolean(value)
}

export function tooManyEntries(file: string): Problem {
  const message = `the config passes the limit of ${CONFIG_LIMITS.entries} entries`
  return { code: 'config-limit', severity: 'error', message, position: { file } }
}

/** Counted before any entry is checked, since each fault costs time and memory. */
function countEntries(items: readonly unknown[]): number {
  return items.reduce<number>(
    (sum, item) => sum + 1 + (isMap(item) ? countEntries(membersOf(item as ConfigEntry)) : 0),
    0,
  )
}

function findDocument(
  inclusion: Inclusion,
  place: Place,
  read: (file: string) => ConfigDocument,
): Exclude<ConfigDocument, { failure: string }> {
  const { file, through, initial } = inclusion
  const refuse = (fault: Pick<Problem, 'code' | 'message' | 'hint'>): { problem: Problem } => {
    return { problem: { ...fault, severity: 'error', position: positionOf(place) } }
  }
  if (through.some((outer) => isSameFile(outer, file))) {
    const circle = [...through, file].map(displayPath).join(' > ')
    return refuse({
      code: 'include-cycle',
      message: `the includes go round in a circle: ${circle}`,
      hint: 'remove one of them',
    })
  }
  if (through.length > CONFIG_LIMITS.includeDepth) {
    return refuse({
      code: 'config-limit',
      message: `includes nest past the limit of ${CONFIG_LIMITS.includeDepth} files`,
    })
  }
  const document = read(file)
  if (!('failure' in document)) return document
  const message = `${inclusion.place ? `the included file ${displayPath(file)}` : 'the config file'} ${document.reason}`
  if (document.failure === 'too-large') return refuse({ code: 'config-limit', message })
  if (document.failure === 'unreadable') return refuse({ code: 'config-unreadable', message })
  if (Array.isArray(initial)) return { items: initial, place: inside(place, 'config', 'initial') }
  return refuse({ code: 'config-missing', message, hint: 'create it, or correct the path' })
}

function isSameFile(a: string, b: string): boolean {
  return a === b || attempt(() => realpathSync.native(a) === realpathSync.native(b)) === true
}
