import { realpathSync } from 'node:fs'
import { dirname, join, parse } from 'node:path'
import { attempt } from '../report/cause.ts'
import { displayPath } from '../report/line.ts'
import type { Problem } from '../report/problem.ts'
import { isPresent } from '../system/folders.ts'
import { replaceLauncher } from './boilerplate.ts'
import { checkEntries } from './check.ts'
import type { ConfigDocument } from './document.ts'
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
import { applyLayers, type IdPath, type Layer } from './layers.ts'
import { CONFIG_LIMITS, findOversized } from './limits.ts'
import { Patcher } from './patch.ts'
import { isReplayConfig } from './path.ts'
import { inside, originOf, type Place, placeOf, positionOf } from './place.ts'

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
  /** The ids of the includes that led here. */
  scope: IdPath
  layers: readonly Layer[]
}

/** The checked and patched entries of one file. */
export function includeEntries(
  inclusion: Inclusion,
  read: (file: string) => ConfigDocument,
): { entries: ConfigEntry[]; problems: Problem[]; matches: [Layer, IdPath][] } {
  const { file, place = { locate: () => ({ file }), path: [] } } = inclusion
  const written = Object(inclusion.written) as IncludeConfig
  const patches = withSwitches(inclusion.patches, written.patches)
  const document = findDocument(
    { ...inclusion, initial: withSwitches(inclusion.initial, written.initial) },
    place,
    read,
  )
  const refuse = (problem: Problem): ReturnType<typeof includeEntries> => ({
    entries: [],
    problems: [problem],
    matches: [],
  })
  if ('problem' in document) return refuse(document.problem)
  if (countEntries(document.items) > CONFIG_LIMITS.entries) return refuse(tooManyEntries(file))
  if (holdsPatches(document.items)) return refuse(patchesAsConfig(document.place))
  const problems: Problem[] = []
  const entries = replaceLauncher(copyEntries(document.items, document.place, problems), problems)
  const patcher = new Patcher(entries, dirname(file), problems)
  if (patches) patcher.applyOwn(patches, originOf(place, ['config', 'patches']))
  const matches = applyLayers(patcher, inclusion.layers, inclusion.scope)
  const oversized = inclusion.layers.length > 0 ? findOversized(entries) : undefined
  if (!oversized) return { entries, problems: problems.concat(checkEntries(entries)), matches }
  const fault: Fault = { code: 'config-limit', text: oversized.excess }
  return refuse(
    problemAt(
      placeOf(entries[oversized.index]!)!,
      undefined,
      'with its patches, this entry',
      fault,
    ),
  )
}

function holdsPatches(items: readonly unknown[]): boolean {
  const nameless = items.filter(isMap).filter(({ name }) => name === undefined)
  const onlyChanges = nameless.length === items.length && nameless.every(({ id }) => id)
  return (
    nameless.some((item) => item.insert ?? item.merge ?? item.use) ||
    (onlyChanges && items.length > 0)
  )
}

function patchesAsConfig(place: Place): Problem {
  return problemAt(inside(place, 0), undefined, 'this file', {
    code: 'entry-invalid',
    text: 'holds patches, not entries',
    hint: 'give it with --patch, after a config',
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
      message: `the includes form a cycle: ${circle}`,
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
  return refuse({ code: 'config-missing', message, hint: missingFileHint(inclusion) })
}

function missingFileHint({ file, place }: Inclusion): string {
  const { dir, name } = parse(file)
  const other = ['yml', 'yaml', 'json']
    .map((extension) => join(dir, `${name}.${extension}`))
    .find(isPresent)
  if (other) return `did you mean ${displayPath(other)}?`
  return !place && isReplayConfig(file)
    ? 'a replay boots it in place of the usual config, so create it'
    : 'create it, or correct the path'
}

function isSameFile(a: string, b: string): boolean {
  return a === b || attempt(() => realpathSync.native(a) === realpathSync.native(b)) === true
}
