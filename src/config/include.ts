// Composes one file of a tree: reads it, applies the patches, and checks the entries.

import { realpathSync } from 'node:fs'
import { dirname } from 'node:path'
import { attempt } from '../report/cause.ts'
import type { ProblemCode } from '../report/codes.ts'
import { displayPath } from '../report/line.ts'
import { type Problem, problem } from '../report/problem.ts'
import { type Environment, isPresent } from '../system/folders.ts'
import { unwrapBoilerplate } from './boilerplate.ts'
import { checkEntries } from './check.ts'
import {
  type ConfigEntry,
  copyEntries,
  invalidEntry,
  isExpression,
  isMap,
  membersOf,
  problemAt,
  withMembers,
} from './entry.ts'
import type { IdPath } from './ids.ts'
import { lintEntries } from './lint.ts'
import { applyPatches } from './patches/apply.ts'
import { checkPatch, invalidPatch, type PlacedPatch, unmatchedPatches } from './patches/patch.ts'
import { isReplayConfig, withEachExtension } from './path.ts'
import { inside, originsOf, type Place, placeInCode, placeOf, positionOf } from './place.ts'
import type { ItemList, ReadDocument } from './read/document.ts'
import { CONFIG_LIMITS, findOversized, tooManyEntries } from './read/limits.ts'

/** The config of an include entry, as plugin-include takes it. */
export interface IncludeConfig {
  path: string
  patches?: unknown
  /** The entries to use if the file does not exist. The file is never created. */
  initial?: unknown
  enableLogs?: boolean
}

/** One use of a file: as the app's config, or by an include. */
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
  /** The patches that apply to every file of the tree. */
  treePatches: readonly PlacedPatch[]
  variables?: Environment
  /** A cache for one walk, which may compare the same files thousands of times. */
  realPaths?: Map<string, string>
}

/** The patched and checked entries of one file, ready for the loader. */
export interface ComposedFile {
  inclusion: Inclusion
  entries: ConfigEntry[]
  problems: Problem[]
  /** The tree's patches that found an entry in it, with that entry's ids. */
  matches: Map<PlacedPatch, IdPath>
}

const HOLDS_PATCHES = invalidEntry(
  'holds patches, not entries',
  'give it with --patch after a config, or give each entry a name',
)

export function composeFile(inclusion: Inclusion, read: ReadDocument): ComposedFile {
  const { file, place, scope, treePatches, variables = process.env } = inclusion
  const refuse = (reason: Problem): ComposedFile => {
    return { inclusion, entries: [], problems: [reason], matches: new Map() }
  }

  const list = readItems(inclusion, read)
  if ('problem' in list) return refuse(list.problem)
  // Counted before any check, since each problem costs time and memory.
  if (countEntries(list.items) > CONFIG_LIMITS.entries) return refuse(tooManyEntries(file))
  if (isPatchList(list.items))
    return refuse(problemAt(inside(list.place, 0), 'this file', HOLDS_PATCHES))
  const problems: Problem[] = []
  const copied = copyEntries(list.items, list.place, problems, { skipsBundles: !place })
  const entries = unwrapBoilerplate(copied, problems)

  applyOwnPatches(inclusion, entries, problems)
  const matches = applyPatches(treePatches, entries, { folder: dirname(file), scope, problems })
  const oversized = treePatches.length > 0 && findOversized(entries)
  if (oversized) {
    const entryPlace = placeOf(entries[oversized.index]!)!
    return refuse(problemAt(entryPlace, 'with its patches, this entry', oversized.fault))
  }

  const allProblems = [...problems, ...checkEntries(entries), ...lintEntries(entries, variables)]
  return { inclusion, entries, problems: allProblems, matches }
}

function readItems(inclusion: Inclusion, read: ReadDocument): ItemList | { problem: Problem } {
  const { file, through, initial, place } = inclusion
  const refuse = (code: ProblemCode, message: string, hint?: string): { problem: Problem } => {
    const position = place ? positionOf(place) : { file }
    return { problem: problem(code, { message, hint, position }) }
  }
  if (closesCycle(inclusion)) {
    const cycle = [...through, file].map(displayPath).join(' > ')
    return refuse('include-cycle', `the includes form a cycle: ${cycle}`, 'remove one of them')
  }
  const { includeDepth } = CONFIG_LIMITS
  if (through.length > includeDepth)
    return refuse('config-limit', `includes nest past the limit of ${includeDepth} files`)

  const document = read(file)
  if (!('fault' in document)) return document
  const { code, text } = document.fault
  const isMissing = code === 'config-missing'
  if (isMissing && Array.isArray(initial)) return listInInclude(inclusion, 'initial')
  const subject = place ? `the included file ${displayPath(file)}` : 'the config file'
  return refuse(code, `${subject} ${text}`, isMissing ? missingFileHint(inclusion) : undefined)
}

/** Links are followed, so that one cannot hide a cycle. */
function closesCycle({ file, through, realPaths = new Map() }: Inclusion): boolean {
  const realPath = (path: string): string => {
    if (!realPaths.has(path)) realPaths.set(path, attempt(() => realpathSync.native(path)) ?? path)
    return realPaths.get(path)!
  }
  return through.some((outer) => realPath(outer) === realPath(file))
}

function missingFileHint({ file, place }: Inclusion): string {
  const other = withEachExtension(file).find(isPresent)
  if (other) return `did you mean ${displayPath(other)}?`
  return !place && isReplayConfig(file)
    ? 'a replay starts this file instead of the usual config, so create it'
    : 'create it, or correct the path'
}

/** A patch file that was given as a config gets one line, and not one for each patch. */
function isPatchList(items: readonly unknown[]): boolean {
  const nameless = items.filter(isMap).filter(({ name }) => name === undefined)
  if (nameless.some(({ insert, merge, use }) => insert ?? merge ?? use)) return true
  return (
    items.length > 0 && nameless.filter(({ id, group }) => id && !group).length === items.length
  )
}

function countEntries(items: readonly unknown[]): number {
  let count = items.length
  for (const item of items) if (isMap(item)) count += countEntries(membersOf(item as ConfigEntry))
  return count
}

/** Applies the `patches` of an include's config. Unlike plugin-include, it reports unmatched ones. */
function applyOwnPatches(inclusion: Inclusion, entries: ConfigEntry[], problems: Problem[]): void {
  const { file, patches } = inclusion
  if (!patches) return
  const { items, place } = listInInclude(inclusion, 'patches')
  if (!Array.isArray(items))
    return void problems.push(problemAt(place, '"patches"', invalidPatch('is not a list')))
  const own = items.flatMap((item, index) => checkPatch(item, inside(place, index), problems) ?? [])
  const matches = applyPatches(own, entries, { folder: dirname(file), scope: [], problems })
  const unmatched = own.filter((one) => one.shortId !== undefined && !matches.has(one))
  const ids = (): string[] => withMembers(entries).flatMap(({ id }) => id || [])
  for (const found of unmatchedPatches(unmatched, ids, file)) problems.push(found)
}

/** A list that is written in the include's own config. */
function listInInclude(inclusion: Inclusion, key: 'patches' | 'initial'): ItemList {
  const { file, place = placeInCode({ file }), written } = inclusion
  const items = restoreDisabled(inclusion[key], Object(written)[key]) as unknown[]
  return { items, place: originsOf(place)(['config', key]) }
}

/**
 * The loader has evaluated these items already. Where `disabled` gave no boolean, its expression is
 * put back, so that the result is judged like that of any other entry's expression.
 */
function restoreDisabled(evaluated: unknown, written: unknown): unknown {
  if (!Array.isArray(evaluated) || !Array.isArray(written)) return evaluated
  return evaluated.map((item: unknown, index) => {
    const source: unknown = written[index]
    if (!isMap(item) || !isMap(source)) return item
    const restored = { ...item }
    if (isExpression(source.disabled) && typeof item.disabled !== 'boolean')
      restored.disabled = source.disabled
    for (const key of ['insert', 'config'])
      if (key in item) restored[key] = restoreDisabled(item[key], source[key])
    return restored
  })
}
