// Composes a whole tree, with no cordis, for the boot and for every command:
//
//   read/     turns each file into a list of items
//   patches/  collects the patches
//   include   patches and checks the entries of one file
//   here      follows the includes, and checks that each patch found one entry

import { dirname } from 'node:path'
import { displayPath } from '../report/line.ts'
import { condense, distinct, isFatal, MAX_PER_KIND, type Problem } from '../report/problem.ts'
import { packageNameOf } from '../system/folders.ts'
import { type ConfigEntry, INCLUDE_NAMES, isExpression, isMap, membersOf } from './entry.ts'
import { findById, fullId, type IdPath, isExactId } from './ids.ts'
import { type ComposedFile, composeFile, type IncludeConfig, type Inclusion } from './include.ts'
import { ambiguousPatch, type PlacedPatch, unmatchedPatches } from './patches/patch.ts'
import { readPatches, type TreePatches } from './patches/reader.ts'
import { findFile } from './path.ts'
import { type Place, placeOf } from './place.ts'
import { type ConfigDocument, readDocument, type ReadDocument } from './read/document.ts'
import { CONFIG_LIMITS, tooManyEntries } from './read/limits.ts'
import type { TreeSource } from './source.ts'

/** An entry with its position in the tree. */
export interface OutlineEntry {
  options: ConfigEntry
  /** The file that it is mounted from. Its specifier resolves from that file's folder. */
  file: string
  /** The ids of the includes that lead to it. */
  scope: IdPath
  /** The group or include that holds it. */
  parent?: OutlineEntry
  /** For an include, the file that it includes. */
  included?: string
  /** Undefined where a `!!js` expression decides, on it or above it. */
  enabled: boolean | undefined
  /** It, or something above it, is marked optional. */
  optional: boolean
}

/** A config with its includes and patches, as far as they can be known without running code. */
export interface Outline extends Omit<TreePatches, 'problems'> {
  /** Parents come before their children. */
  entries: OutlineEntry[]
  /** The files to mount, by the place of their include. The app's own config has no place. */
  files: Map<Place | undefined, ComposedFile>
  /** Every file that was looked for, found or not. */
  documents: Map<string, ConfigDocument>
  /** Those of the documents that are patch files. */
  patchFiles: string[]
  /** Patches that have matched nothing yet, but may in a file that only an expression names. */
  undecided: PlacedPatch[]
  /** The problems that a boot is certain to meet. */
  certainProblems: Problem[]
  /** The list to show. It adds, as warnings, the problems of files that may never be mounted. */
  problems: Problem[]
}

type Evaluate = (value: unknown) => unknown

/** `evaluate` may fill in the `!!js` expressions of a value. By default none is run. */
export function readOutline(source: TreeSource, evaluate: Evaluate = (value) => value): Outline {
  const { config, drafts, variables } = source
  const documents = new Map<string, ConfigDocument>()
  const read = (file: string, isPatchFile = false): ConfigDocument => {
    if (!documents.has(file)) documents.set(file, readDocument(file, isPatchFile, drafts?.[file]))
    return documents.get(file)!
  }

  read(config)
  const { patches, bundles, problems } = readPatches(source, (file) => read(file, true))
  const patchFiles = [...documents.keys()].filter((file) => file !== config)

  const top: Inclusion = {
    file: config,
    through: [],
    scope: [],
    treePatches: patches,
    variables,
    realPaths: new Map(),
  }
  let walk = walkTree(top, read, evaluate)
  // An exact id wins over a partial one, but only a walk shows that there are both.
  for (const [patch, paths] of walk.matches)
    patch.needsExactId =
      paths.length > 1 && paths.some((path) => isExactId(path, String(patch.patch.id)))
  if (patches.some(({ needsExactId }) => needsExactId)) walk = walkTree(top, read, evaluate)

  if (source.draftPackage) useDraftPackage(walk.entries, source)

  const unmatched = patches.filter((patch) => walk.matches.get(patch)?.length === 0)
  const ambiguous = [...walk.matches].filter(([, paths]) => paths.length > 1)
  const isComplete = walk.isComplete && problems.length === 0
  const certainProblems = distinct([
    ...problems,
    ...withFileHints(walk.certainProblems, walk.entries),
    ...ambiguous.map(([patch, paths]) => ambiguousPatch(patch, paths)),
    ...unmatchedPatches(isComplete ? unmatched : [], () => idsOf(walk.entries)),
  ])
  return {
    entries: walk.entries,
    files: walk.files,
    documents,
    patches,
    bundles,
    patchFiles,
    undecided: isComplete ? [] : unmatched,
    certainProblems,
    problems: condense(distinct([...certainProblems, ...walk.possibleProblems])),
  }
}

interface Walk extends Pick<Outline, 'entries' | 'files' | 'certainProblems'> {
  possibleProblems: Problem[]
  /** Each patch that has an id, with the entries that it found. */
  matches: Map<PlacedPatch, IdPath[]>
  /** False if entries may be missing: a file has an error, or only an expression names it. */
  isComplete: boolean
}

function walkTree(top: Inclusion, read: ReadDocument, evaluate: Evaluate): Walk {
  const withIds = top.treePatches.filter(({ shortId }) => shortId !== undefined)
  const walk: Walk = {
    entries: [],
    files: new Map(),
    certainProblems: [],
    possibleProblems: [],
    matches: new Map(withIds.map((patch) => [patch, []])),
    isComplete: true,
  }
  let entryCount = 0

  /** A disabled include's file and entries are left out. They are walked so that patches match. */
  function addFile(inclusion: Inclusion, include?: OutlineEntry): void {
    // Give up if a broken file is included thousands of times.
    const problemCount = walk.certainProblems.length + walk.possibleProblems.length
    if (!walk.isComplete && problemCount > CONFIG_LIMITS.entries) return
    const composed = composeFile(inclusion, read)
    if (include?.enabled !== false) {
      walk.files.set(inclusion.place, composed)
      addProblems(composed.problems, include)
    }
    for (const [patch, path] of composed.matches) walk.matches.get(patch)!.push(path)
    for (const options of composed.entries) addEntry(options, inclusion, include)
  }

  function addProblems(problems: readonly Problem[], include?: OutlineEntry): void {
    if (problems.some(isFatal)) walk.isComplete = false
    for (const problem of problems) {
      if (isCertain(include)) walk.certainProblems.push(problem)
      else walk.possibleProblems.push({ ...problem, severity: 'warning' })
    }
  }

  function addEntry(options: ConfigEntry, from: Inclusion, parent?: OutlineEntry): void {
    if (entryCount > CONFIG_LIMITS.entries) return
    if (++entryCount > CONFIG_LIMITS.entries) addProblems([tooManyEntries(top.file)])
    const enabled = isEnabled(evaluate(options.disabled), parent)
    const optional = Boolean(options.optional || parent?.optional)
    const entry = { options, file: from.file, scope: from.scope, parent, enabled, optional }
    if (walk.files.has(from.place)) walk.entries.push(entry)
    for (const member of membersOf(options)) addEntry(member, from, entry)
    if (INCLUDE_NAMES.includes(options.name)) followInclude(entry, from)
  }

  function followInclude(entry: OutlineEntry, from: Inclusion): void {
    const isDisabled = entry.enabled === false
    if (isDisabled && top.treePatches.length === 0) return
    const config = isDisabled ? entry.options.config : evaluate(entry.options.config)
    if (!isStaticInclude(config)) {
      if (!isDisabled) walk.isComplete = false
      return
    }
    const inclusion = {
      ...top,
      file: findFile(config.path, [dirname(from.file)]),
      patches: config.patches,
      initial: config.initial,
      written: entry.options.config,
      through: [...from.through, from.file],
      place: placeOf(entry.options),
      scope: idPathOf(entry),
    }
    if (!isDisabled) entry.included = inclusion.file
    addFile(inclusion, entry)
  }

  addFile(top)
  return walk
}

/** An include's own patch reaches only its file. If its id is in another, the hint names that. */
function withFileHints(problems: readonly Problem[], entries: readonly OutlineEntry[]): Problem[] {
  // Each takes a pass over all entries, so only those that will be shown get the hint.
  const shown = problems.filter(({ code }) => code === 'patch-unmatched').slice(0, MAX_PER_KIND)
  return problems.map((found) => {
    const file = shown.includes(found) && found.id && findById(entries, found.id, idPathOf)[0]?.file
    if (!file) return found
    const hint = `that entry is in ${displayPath(file)}, so move the patch to the include of that file, or to a patch file`
    return { ...found, hint }
  })
}

/** Makes the user's entries for a package that is not linked yet resolve from its new folder. */
function useDraftPackage(entries: OutlineEntry[], { draftPackage, userPatch }: TreeSource): void {
  for (const { options, file } of entries) {
    const place = placeOf(options)!
    const isUsers = (place.packageFolder ?? file).startsWith(dirname(userPatch!))
    if (isUsers && packageNameOf(options.name) === draftPackage!.name)
      place.packageFolder = draftPackage!.folder
  }
}

function isEnabled(disabled: unknown, parent?: OutlineEntry): boolean | undefined {
  if (parent?.enabled === false) return false
  if (isExpression(disabled)) return undefined
  if (disabled) return false
  return parent ? parent.enabled : true
}

/** It must start, and waits for no service, which could write an included file in the meantime. */
function isCertain(entry: OutlineEntry | undefined): boolean {
  if (!entry) return true
  const { enabled, optional, options, parent } = entry
  return enabled === true && !optional && !options.inject && isCertain(parent)
}

/** No expression decides which file it includes, or which entries its patches add or change. */
function isStaticInclude(config: unknown): config is IncludeConfig {
  if (!isMap(config) || typeof config.path !== 'string') return false
  const isDynamic = (patch: unknown): boolean =>
    isMap(patch) && [patch, patch.id, patch.name, patch.insert].some(isExpression)
  return ![config.patches].flat().some(isDynamic)
}

export function idPathOf({ scope, options }: OutlineEntry): IdPath {
  return [...scope, options.id ?? '']
}

/** The id that a patch would use, such as `west:api`. */
export function idOf(entry: OutlineEntry): string | undefined {
  return entry.options.id ? fullId(idPathOf(entry)) : undefined
}

export function idsOf(entries: readonly OutlineEntry[]): string[] {
  return entries.flatMap((entry) => idOf(entry) ?? [])
}
