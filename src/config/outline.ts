import { dirname } from 'node:path'
import type { Problem } from '../report/problem.ts'
import { type ConfigDocument, readDocument } from './document.ts'
import { type ConfigEntry, INCLUDE_NAMES, isExpression, isMap, membersOf } from './entry.ts'
import { type IncludeConfig, includeEntries, type Inclusion, tooManyEntries } from './include.ts'
import {
  ambiguousPatch,
  fullId,
  type IdPath,
  type Layer,
  readLayers,
  type TreeSource,
} from './layers.ts'
import { CONFIG_LIMITS } from './limits.ts'
import { unmatchedPatch } from './patch.ts'
import { findFile } from './path.ts'
import { placeOf } from './place.ts'

export interface OutlineEntry {
  options: ConfigEntry
  /** The file that it is mounted from, whose folder its specifier resolves from. */
  file: string
  /** The ids of the includes that lead to it. */
  scope: IdPath
  /** The group or include that holds it. */
  parent?: OutlineEntry
  /** For an include, the file whose entries follow it. */
  included?: string
  /** Undefined where a `!!js` expression decides, on it or above it. */
  enabled: boolean | undefined
  /** It, or something above it, is marked optional. */
  optional: boolean
}

/** A config with its includes and layers, as far as they can be known without running any code. */
export interface Outline {
  /** Parents come before their children. */
  entries: OutlineEntry[]
  /** Every file that was looked for, found or not. */
  documents: Map<string, ConfigDocument>
  layers: Layer[]
  /** Those of the documents that are patch files. */
  patchFiles: string[]
  /** Layers that have matched nothing, but may in a file that only an expression names. */
  undecided: Layer[]
  /**
   * An error is certain to stop a boot. A warning is in a file that is optional, or that may never
   * be mounted.
   */
  problems: Problem[]
}

type Evaluate = (value: unknown) => unknown

interface Walk extends Pick<Outline, 'entries' | 'problems'> {
  /** The entries that each layer has changed. */
  matches: Map<Layer, IdPath[]>
  hasUnknownFiles: boolean
}

/**
 * Composes a tree, for the boot and for every command. `evaluate` may fill in the `!!js`
 * expressions of a value. By default none is run.
 */
export function readOutline(source: TreeSource, evaluate: Evaluate = (value) => value): Outline {
  const documents = new Map<string, ConfigDocument>()
  const read = (file: string, mayBeEmpty = false): ConfigDocument =>
    documents.get(file) ?? documents.set(file, readDocument(file, mayBeEmpty)).get(file)!
  read(source.config)
  const layerProblems: Problem[] = []
  const layers = readLayers(source, (file) => read(file, true), layerProblems)

  const patchFiles = [...documents.keys()].slice(1)

  let walk = walkTree(source.config, layers, read, evaluate)
  const shared = [...walk.matches].filter(([, paths]) => paths.length > 1)
  // An id that is one entry's full id means that entry. Only a whole walk can show that.
  for (const [layer, paths] of shared)
    layer.isFullId = paths.some((path) => path.join(':') === String(layer.patch.id))
  if (shared.length > 0) walk = walkTree(source.config, layers, read, evaluate)

  const { entries, matches, hasUnknownFiles } = walk
  const unmatched = layers.filter((layer) => layer.patch.id !== undefined && !matches.has(layer))
  const ids = (): string[] =>
    entries.flatMap(({ scope, options: { id } }) => (id ? [id, fullId([...scope, id])] : []))
  // A file with a fault may well have the entry.
  const isWhole = !hasUnknownFiles && layerProblems.length + walk.problems.length === 0
  const problems = [
    ...layerProblems,
    ...walk.problems,
    ...[...matches].flatMap(([layer, paths]) =>
      paths.length > 1 ? [ambiguousPatch(layer, paths)] : [],
    ),
    ...(isWhole ? unmatched.map((layer) => unmatchedPatch(layer, ids())) : []),
  ]
  return { entries, documents, layers, patchFiles, undecided: isWhole ? [] : unmatched, problems }
}

function walkTree(
  config: string,
  layers: readonly Layer[],
  read: (file: string) => ConfigDocument,
  evaluate: Evaluate,
): Walk {
  const walk: Walk = { entries: [], problems: [], matches: new Map(), hasUnknownFiles: false }
  let count = 0

  /** A file that is switched off is walked only so that a layer may name its entries. */
  function addFile(inclusion: Inclusion, parent?: OutlineEntry): void {
    const { entries, problems, matches } = includeEntries(inclusion, read)
    const isOff = parent?.enabled === false
    const severity = isCertain(parent) ? 'error' : 'warning'
    const room = isOff ? 0 : CONFIG_LIMITS.entries - walk.problems.length
    for (const problem of problems.slice(0, room)) walk.problems.push({ ...problem, severity })
    for (const [layer, path] of matches)
      walk.matches.set(layer, [...(walk.matches.get(layer) ?? []), path])
    for (const options of entries) addEntry(options, inclusion, isOff, parent)
  }

  function addEntry(
    options: ConfigEntry,
    from: Inclusion,
    isUnlisted: boolean,
    parent?: OutlineEntry,
  ): void {
    if (count > CONFIG_LIMITS.entries) return
    const enabled = parent?.enabled !== false && isEnabled(evaluate(options.disabled), parent)
    const optional = Boolean(options.optional || parent?.optional)
    const { file, scope, through } = from
    const entry: OutlineEntry = { options, file, scope, parent, enabled, optional }
    if (!isUnlisted) walk.entries.push(entry)
    if (++count > CONFIG_LIMITS.entries) walk.problems.push(tooManyEntries(config))
    for (const member of membersOf(options)) addEntry(member, from, isUnlisted, entry)

    if (!INCLUDE_NAMES.includes(options.name) || (enabled === false && layers.length === 0)) return
    const include = enabled === false ? options.config : evaluate(options.config)
    if (!isLiteralInclude(include)) return void (walk.hasUnknownFiles ||= enabled !== false)
    const inclusion = {
      file: findFile(include.path, [dirname(file)]),
      patches: include.patches,
      initial: include.initial,
      written: options.config,
      through: [...through, file],
      place: placeOf(options),
      scope: [...scope, options.id ?? ''],
      layers,
    }
    if (enabled !== false) entry.included = inclusion.file
    addFile(inclusion, entry)
  }

  addFile({ file: config, through: [], scope: [], layers })
  return walk
}

function isEnabled(disabled: unknown, parent?: OutlineEntry): boolean | undefined {
  if (isExpression(disabled)) return undefined
  return !disabled && (parent ? parent.enabled : true)
}

/** An include that waits for a service may name a file which that service has yet to write. */
export function isCertain(entry: OutlineEntry | undefined): boolean {
  return (
    !entry ||
    (entry.enabled === true && !entry.optional && !entry.options.inject && isCertain(entry.parent))
  )
}

/**
 * The loader evaluates an include's config, so an expression there can change which entries exist.
 */
function isLiteralInclude(config: unknown): config is IncludeConfig {
  if (!isMap(config) || typeof config.path !== 'string') return false
  const decidesShape = (patch: unknown): boolean =>
    isMap(patch) && [patch, patch.id, patch.name, patch.insert].some(isExpression)
  return ![config.patches].flat().some(decidesShape)
}
