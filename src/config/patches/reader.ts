// Collects the patches of a tree from code, from patch files and from bundles.

import { statSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { attempt } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { type Problem, problem } from '../../report/problem.ts'
import { isPresent } from '../../system/folders.ts'
import { findPackage, manifestIn } from '../../system/packages.ts'
import { readFileWithin, toText } from '../../system/read.ts'
import { entryProblem, type Fault, isBundleItem, problemAt } from '../entry.ts'
import { boxInstances } from '../instances.ts'
import { findFile, modePatchOf, withEachExtension } from '../path.ts'
import { inside, type PatchOrigin, type Place, placeInCode } from '../place.ts'
import { parseDocument, type ReadDocument } from '../read/document.ts'
import { CONFIG_LIMITS, findOversized } from '../read/limits.ts'
import type { PatchSource, TreeSource } from '../source.ts'
import { checkPatch, invalidPatch, patchProblem, type PlacedPatch } from './patch.ts'

const NOT_INSTALLED: Fault = { code: 'package-missing', text: 'is not installed' }
const INVALID_BUNDLE = invalidPatch(
  'takes only the name of a package under "bundle", a list of "patches", and "disabled" with true or false',
)

/** One `- bundle: NAME`. */
export interface BundleItem {
  name: string
  place: Place
  /** Absent if it is not installed. */
  folder?: string
  /** Its entries are disabled, its other patches are skipped, and its variables may stay unset. */
  isDisabled: boolean
}

export interface TreePatches {
  /** In the order in which they apply. An include's own are not among them. */
  patches: PlacedPatch[]
  bundles: BundleItem[]
  problems: Problem[]
}

export function readPatches(source: TreeSource, read: ReadDocument): TreePatches {
  const { config, mode, userPatch, drafts, draftPackage, caller = { file: config } } = source
  const found: TreePatches = { patches: [], bundles: [], problems: [] }
  /** The kind of patches that is being read. */
  let kind: PatchOrigin['kind'] = 'config'
  /** The bundles that are being read, outermost first. */
  const openBundles: BundleItem[] = []

  const document = read(config)
  if ('items' in document)
    for (const [index, item] of document.items.entries())
      if (isBundleItem(item)) addItem(item, inside(document.place, index), dirname(config))
  addSources('bin', source.patches)
  if (mode !== undefined) addOptionalFile('mode', modePatchOf(config, mode))
  if (userPatch !== undefined) addOptionalFile('user', userPatch)
  addSources('command', source.commandPatches)
  addSources('patch', source.lastPatches)
  return found

  function addSources(newKind: typeof kind, sources: readonly PatchSource[] = []): void {
    kind = newKind
    for (const one of [sources].flat()) {
      const isFile = typeof one === 'string' || one instanceof URL
      if (isFile) addFile(findFile(String(one), [dirname(config), '.']))
      else addPatchFromCode({ ...one })
    }
  }

  function addPatchFromCode(patch: Record<string, unknown>): void {
    // `use` may be a plugin, which is no data to be copied or measured.
    const { use: _use, ...data } = patch
    const boxed = boxInstances(data) as object
    const oversized = findOversized([boxed])
    if (oversized) refuse(placeInCode(caller), oversized.fault)
    else addItem({ ...patch, ...boxed }, placeInCode(caller), dirname(config))
  }

  function addOptionalFile(newKind: typeof kind, defaultFile: string): void {
    kind = newKind
    const files = withEachExtension(defaultFile)
    // Reading makes each a document of the tree, so watchers and caches see any of them appear.
    for (const file of files) read(file)
    const [file, ...others] = files.filter((one) => isPresent(one) || drafts?.[one] !== undefined)
    if (file === undefined) return
    if (others.length === 0) return addFile(file)
    const names = others.map(displayPath).join(' and ')
    const message = `this patch file has the same name as ${names}, so it is unclear which is meant`
    const hint = 'put their patches in one, and remove the rest'
    report(problem('patch-file-ambiguous', { message, hint, position: { file } }))
  }

  function addFile(file: string): void {
    const document = read(file)
    if ('items' in document) addList(document.items, document.place, dirname(file))
    else if ('problem' in document) report(document.problem)
    else report(problemAt(placeInCode({ file }), 'the patch file', document.fault))
  }

  function addList(items: readonly unknown[], list: Place, folder: string): void {
    for (const [index, item] of items.entries()) addItem(item, inside(list, index), folder)
  }

  function addItem(item: unknown, itemPlace: Place, folder: string): void {
    const place = { ...itemPlace, patchOrigin: origin() }
    if (isBundleItem(item)) return addBundle(item, place, folder)
    const placed = checkPatch(item, place, found.problems)
    if (!placed) return
    if (openBundles.at(-1)?.isDisabled) {
      // Its entries stay in the tree, since the user may have patches for them.
      if (!placed.patch.insert) return
      placed.patch.insert = placed.patch.insert.map((entry) => ({ ...entry, disabled: true }))
    }
    found.patches.push({ ...placed, folder })
  }

  /** The package's patches come first, and then the `patches` of the item. */
  function addBundle(item: Record<string, unknown>, place: Place, from: string): void {
    const { bundle: name, patches = [], disabled = false, ...others } = item
    const isValid =
      typeof name === 'string' && Array.isArray(patches) && typeof disabled === 'boolean'
    if (!isValid || Object.keys(others).length > 0) return refuse(place, INVALID_BUNDLE)
    if (openBundles.some((open) => open.name === name))
      return refuse(place, { code: 'include-cycle', text: `applies ${name} inside itself` })
    const isDraft = kind === 'user' && draftPackage?.name === name
    const folder = /^[./]/.test(name)
      ? resolve(from, name)
      : findPackage(name, isDraft ? [draftPackage.folder] : [from, dirname(config)])
    const isDisabled = disabled || openBundles.some((open) => open.isDisabled)
    const bundle = { name, place, folder, isDisabled }
    found.bundles.push(bundle)
    openBundles.push(bundle)
    if (folder) for (const file of bundlePatchFiles(folder)) addFile(file)
    else report(entryProblem(place, { name }, NOT_INSTALLED))
    openBundles.pop()
    addList(patches, inside(place, 'patches'), from)
  }

  function origin(): PatchOrigin {
    return { kind, rank: found.patches.length + 1, bundle: openBundles[0]?.name }
  }

  function report(one: Problem): void {
    found.problems.push({ ...one, patchOrigin: origin() })
  }

  function refuse(place: Place, fault: Fault): void {
    found.problems.push(patchProblem(place, fault))
  }
}

/**
 * The bundles alone, for the environment, which is loaded before the tree is composed. It parses
 * only files that mention a bundle, and skips a pipe, which can be read only once.
 */
export function bundlesOf(source: TreeSource): BundleItem[] {
  const textOf = (file: string): string => {
    const isFile = attempt(() => statSync(file, { throwIfNoEntry: false })?.isFile())
    const read = isFile && readFileWithin(file, CONFIG_LIMITS.fileBytes)
    return read && 'bytes' in read ? toText(read.bytes) : ''
  }
  return readPatches(source, (file) => {
    const text = source.drafts?.[file] ?? textOf(file)
    if (/\bbundle["']?\s*:/.test(text)) return parseDocument(file, text, true)
    return { items: [], place: placeInCode({ file }) }
  }).bundles
}

/** The patch files of a bundle: those that its package.json names for dsh, or else the usual one. */
export function bundlePatchFiles(folder: string): string[] {
  const named: string | string[] | undefined = Object(manifestIn(folder).data).dsh?.bundle?.patch
  return [named ?? 'cordis.patch.yml'].flat().map((file) => join(folder, String(file)))
}
