import { realpathSync } from 'node:fs'
import { dirname } from 'node:path'
import { attempt } from '../report/cause.ts'
import type { ProblemCode } from '../report/codes.ts'
import { displayPath } from '../report/line.ts'
import { type Problem, problem } from '../report/problem.ts'
import { isPresent } from '../system/folders.ts'
import { unwrapBoilerplate } from './boilerplate.ts'
import { checkEntries } from './check.ts'
import {
  type ConfigEntry,
  copyEntries,
  type Expression,
  type Fault,
  isExpression,
  isMap,
  membersOf,
  problemAt,
} from './entry.ts'
import { lintEntries, type Variables } from './lint.ts'
import { applyLayers, type IdPath, type PatchLayer } from './patches/layers.ts'
import { Patcher } from './patches/patcher.ts'
import { isReplayConfig, withEachExtension } from './path.ts'
import { inside, originsOf, type Place, placeInCode, placeOf, positionOf } from './place.ts'
import { type ConfigDocument, READ_FAILURE_CODES } from './read/document.ts'
import { CONFIG_LIMITS, findOversized } from './read/limits.ts'

/** The config of an include entry, as plugin-include takes it. */
export interface IncludeConfig {
  path: string
  patches?: unknown
  /** The entries of a file that does not exist. It is never written. */
  initial?: unknown
  enableLogs?: boolean
}

/** One mounting of a file. */
export interface Inclusion extends Pick<IncludeConfig, 'patches' | 'initial'> {
  file: string
  /** The files that led here, outermost first. */
  through: readonly string[]
  /** The include's config before its `!!js` expressions were evaluated. */
  written?: unknown
  /** The include entry. The app's own config has none. */
  place?: Place
  /** The ids of the includes that led here. */
  scope: IdPath
  layers: readonly PatchLayer[]
  variables?: Variables
}

/** The patched and checked entries of one file, ready for the loader. */
export interface ComposedFile {
  inclusion: Inclusion
  entries: ConfigEntry[]
  problems: Problem[]
  /** Each layer that has changed an entry, with the ids of that entry. */
  matches: [PatchLayer, IdPath][]
}

export function composeFile(
  inclusion: Inclusion,
  read: (file: string) => ConfigDocument,
): ComposedFile {
  const { file, place = placeInCode({ file }), layers, variables = process.env } = inclusion
  const written = Object(inclusion.written) as IncludeConfig
  const patches = withSwitches(inclusion.patches, written.patches)
  const document = findDocument(
    { ...inclusion, initial: withSwitches(inclusion.initial, written.initial) },
    place,
    read,
  )
  const refuse = (reason: Problem): ComposedFile => {
    return { inclusion, entries: [], problems: [reason], matches: [] }
  }
  if ('problem' in document) return refuse(document.problem)
  if (countEntries(document.items) > CONFIG_LIMITS.entries) return refuse(tooManyEntries(file))
  if (holdsPatches(document.items)) return refuse(patchesAsConfig(document.place))

  const problems: Problem[] = []
  const copied = copyEntries(document.items, document.place, problems, !inclusion.place)
  const entries = unwrapBoilerplate(copied, problems)
  const patcher = new Patcher(entries, dirname(file), problems)
  if (patches) patcher.applyOwn(patches, originsOf(place)(['config', 'patches']))
  const matches = applyLayers(patcher, layers, inclusion.scope)
  const oversized = layers.length > 0 ? findOversized(entries) : undefined
  if (oversized) {
    const fault: Fault = { code: 'config-limit', text: oversized.excess }
    const at = placeOf(entries[oversized.index]!)!
    return refuse(problemAt(at, undefined, 'with its patches, this entry', fault))
  }
  const found = [...problems, ...checkEntries(entries), ...lintEntries(entries, variables)]
  return { inclusion, entries, problems: found, matches }
}

function holdsPatches(items: readonly unknown[]): boolean {
  const nameless = items.filter(isMap).filter(({ name }) => name === undefined)
  const onlyChanges =
    nameless.length === items.length && nameless.every(({ id, group }) => id && !group)
  return (
    nameless.some((item) => item.insert ?? item.merge ?? item.use) ||
    (onlyChanges && items.length > 0)
  )
}

function patchesAsConfig(place: Place): Problem {
  return problemAt(inside(place, 0), undefined, 'this file', {
    code: 'entry-invalid',
    text: 'holds patches, not entries',
    hint: 'give it with --patch after a config, or give each entry a name',
  })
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
        if (key === 'disabled' && isExpression(source.disabled))
          return [key, asSwitch(value, source.disabled)]
        return [
          key,
          key === 'insert' || key === 'config' ? withSwitches(value, source[key]) : value,
        ]
      }),
    )
  })
}

/** A value that may not be meant as true goes back into an expression, for a later rule to judge. */
function asSwitch(value: unknown, written: Expression): boolean | Expression {
  if (typeof value === 'string') return { __jsExpr: JSON.stringify(value) }
  const isUnfinished = typeof value === 'function' || typeof Object(value).then === 'function'
  return isUnfinished || isExpression(value) ? written : Boolean(value)
}

export function tooManyEntries(file: string): Problem {
  const message = `the config passes the limit of ${CONFIG_LIMITS.entries} entries`
  return problem('config-limit', { message, position: { file } })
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
  const refuse = (code: ProblemCode, message: string, hint?: string): { problem: Problem } => {
    return { problem: problem(code, { message, hint, position: positionOf(place) }) }
  }
  if (through.some((outer) => isSameFile(outer, file))) {
    const circle = [...through, file].map(displayPath).join(' > ')
    return refuse('include-cycle', `the includes form a cycle: ${circle}`, 'remove one of them')
  }
  const { includeDepth } = CONFIG_LIMITS
  if (through.length > includeDepth)
    return refuse('config-limit', `includes nest past the limit of ${includeDepth} files`)
  const document = read(file)
  if (!('failure' in document)) return document
  const isMissing = document.failure === 'missing'
  if (isMissing && Array.isArray(initial))
    return { items: initial, place: originsOf(place)(['config', 'initial']) }
  const subject = inclusion.place ? `the included file ${displayPath(file)}` : 'the config file'
  const hint = isMissing ? missingFileHint(inclusion) : undefined
  return refuse(READ_FAILURE_CODES[document.failure], `${subject} ${document.reason}`, hint)
}

function missingFileHint({ file, place }: Inclusion): string {
  const other = withEachExtension(file).find(isPresent)
  if (other) return `did you mean ${displayPath(other)}?`
  return !place && isReplayConfig(file)
    ? 'a replay boots it in place of the usual config, so create it'
    : 'create it, or correct the path'
}

function isSameFile(a: string, b: string): boolean {
  return a === b || attempt(() => realpathSync.native(a) === realpathSync.native(b)) === true
}
