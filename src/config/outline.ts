// The one composition of a tree: its files and layers, read, patched and checked, with no cordis.

import { dirname } from 'node:path'
import { distinct, isFatal, type Problem } from '../report/problem.ts'
import { condense } from './condense.ts'
import { type ConfigEntry, INCLUDE_NAMES, isExpression, isMap, membersOf } from './entry.ts'
import {
  type ComposedFile,
  composeFile,
  type IncludeConfig,
  type Inclusion,
  tooManyEntries,
} from './include.ts'
import { type BundleItem, LayerReader } from './patches/layer-reader.ts'
import {
  ambiguousPatch,
  fullId,
  type IdPath,
  type PatchLayer,
  type TreeSource,
} from './patches/layers.ts'
import { unmatchedPatches } from './patches/patch.ts'
import { findFile } from './path.ts'
import { type Place, placeOf } from './place.ts'
import { type ConfigDocument, parseDocument, readDocument } from './read/document.ts'
import { CONFIG_LIMITS } from './read/limits.ts'

/** An entry with its position in the tree. */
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
  /** What there is to mount, by the place of the include. The app's own config has none. */
  files: Map<Place | undefined, ComposedFile>
  /** Every file that was looked for, found or not. */
  documents: Map<string, ConfigDocument>
  layers: PatchLayer[]
  bundles: BundleItem[]
  /** Those of the documents that are patch files. */
  patchFiles: string[]
  /** Layers that have matched nothing, but may in a file that only an expression names. */
  undecided: PatchLayer[]
  /** The problems that a boot is certain to meet. */
  certainProblems: Problem[]
  /** To show: those, and as warnings the problems of files that may never be mounted, condensed. */
  problems: Problem[]
}

type Evaluate = (value: unknown) => unknown

interface Walk extends Pick<Outline, 'entries' | 'files'> {
  certain: Problem[]
  uncertain: Problem[]
  /** The entries that each layer has changed. */
  matches: Map<PatchLayer, IdPath[]>
  /** False where a file has a fault, or only an expression names it. */
  isWhole: boolean
}

/**
 * Composes a tree, for the boot and for every command. `evaluate` may fill in the `!!js`
 * expressions of a value. By default none is run.
 */
export function readOutline(source: TreeSource, evaluate: Evaluate = (value) => value): Outline {
  const documents = new Map<string, ConfigDocument>()
  const read = (file: string, mayBeEmpty = false): ConfigDocument => {
    if (documents.has(file)) return documents.get(file)!
    const draft = source.drafts?.[file]
    const document =
      draft === undefined ? readDocument(file, mayBeEmpty) : parseDocument(file, draft, mayBeEmpty)
    return documents.set(file, document).get(file)!
  }
  read(source.config)
  const {
    layers,
    bundles,
    problems: layerProblems,
  } = new LayerReader(source, (file) => read(file, true))
  const patchFiles = [...documents.keys()].slice(1)

  const { config: file, variables } = source
  const top: Inclusion = { file, through: [], scope: [], layers, variables }
  let walk = walkTree(top, read, evaluate)
  // An id that is one entry's full id means that entry. Only a whole walk can show that.
  for (const [layer, paths] of sharedIds(walk))
    layer.isFullId = paths.some((path) => path.join(':') === String(layer.patch.id))
  if (layers.some(({ isFullId }) => isFullId)) walk = walkTree(top, read, evaluate)

  const { entries, files, matches } = walk
  const unmatched = layers.filter((layer) => layer.patch.id !== undefined && !matches.has(layer))
  const isWhole = walk.isWhole && layerProblems.length === 0
  const certain = distinct([
    ...layerProblems,
    ...walk.certain,
    ...sharedIds(walk).map(([layer, paths]) => ambiguousPatch(layer, paths)),
    ...(isWhole ? unmatchedPatches(unmatched, () => shortAndFullIds(entries)) : []),
  ])
  return {
    entries,
    files,
    documents,
    layers,
    bundles,
    patchFiles,
    undecided: isWhole ? [] : unmatched,
    certainProblems: certain,
    problems: condense(distinct([...certain, ...walk.uncertain])),
  }
}

function sharedIds({ matches }: Walk): [PatchLayer, IdPath[]][] {
  return [...matches].filter(([, paths]) => paths.length > 1)
}

/** The id that a patch would use, such as `west:api`. */
export function idOf({ scope, options: { id } }: OutlineEntry): string | undefined {
  return id ? fullId([...scope, id]) : undefined
}

export function idPathOf({ scope, options }: OutlineEntry): IdPath {
  return [...scope, options.id ?? '']
}

function shortAndFullIds(entries: readonly OutlineEntry[]): string[] {
  return entries.flatMap(({ scope, options: { id } }) => (id ? [id, fullId([...scope, id])] : []))
}

function walkTree(
  top: Inclusion,
  read: (file: string) => ConfigDocument,
  evaluate: Evaluate,
): Walk {
  const walk: Walk = {
    entries: [],
    files: new Map(),
    certain: [],
    uncertain: [],
    matches: new Map(),
    isWhole: true,
  }
  let count = 0

  /** A file that is switched off is walked only so that a layer may name its entries. */
  function addFile(inclusion: Inclusion, parent?: OutlineEntry): void {
    // A file of faults may be included thousands of times.
    if (!walk.isWhole && walk.certain.length + walk.uncertain.length > CONFIG_LIMITS.entries) return
    const composed = composeFile(inclusion, read)
    const isOff = parent?.enabled === false
    if (!isOff) {
      walk.files.set(inclusion.place, composed)
      addProblems(composed.problems, parent)
    }
    for (const [layer, path] of composed.matches)
      if (!walk.matches.get(layer)?.push(path)) walk.matches.set(layer, [path])
    for (const options of composed.entries) addEntry(options, inclusion, isOff, parent)
  }

  function addProblems(problems: readonly Problem[], parent?: OutlineEntry): void {
    if (problems.some(isFatal)) walk.isWhole = false
    for (const problem of problems) {
      if (isCertain(parent)) walk.certain.push(problem)
      else walk.uncertain.push({ ...problem, severity: 'warning' })
    }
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
    if (++count > CONFIG_LIMITS.entries) addProblems([tooManyEntries(top.file)])
    for (const member of membersOf(options)) addEntry(member, from, isUnlisted, entry)

    if (!INCLUDE_NAMES.includes(options.name)) return
    if (enabled === false && top.layers.length === 0) return
    const include = enabled === false ? options.config : evaluate(options.config)
    if (!isLiteralInclude(include)) return void (walk.isWhole &&= enabled === false)
    const inclusion = {
      ...top,
      file: findFile(include.path, [dirname(file)]),
      patches: include.patches,
      initial: include.initial,
      written: options.config,
      through: [...through, file],
      place: placeOf(options),
      scope: [...scope, options.id ?? ''],
    }
    if (enabled !== false) entry.included = inclusion.file
    addFile(inclusion, entry)
  }

  addFile(top)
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

export function idsOf(entries: readonly OutlineEntry[]): string[] {
  return entries.flatMap((entry) => idOf(entry) ?? [])
}
