// Collects the patches of a tree from code, from patch files and from bundles.

import { statSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { attempt } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { type Problem, problem } from '../../report/problem.ts'
import { isPresent } from '../../system/folders.ts'
import { readFileWithin, toText } from '../../system/read.ts'
import { entryProblem, type Fault, isBundleItem } from '../entry.ts'
import { boxInstances } from '../instances.ts'
import { bundlePatchFiles } from '../packages.ts'
import { findFile, findPackage, modePatchOf, withEachExtension } from '../path.ts'
import { inside, type PatchOrigin, type Place, placeInCode } from '../place.ts'
import { parseDocument, type ReadDocument } from '../read/document.ts'
import { CONFIG_LIMITS, findOversized } from '../read/limits.ts'
import type { PatchSource, TreeSource } from '../source.ts'
import { checkPatch, invalidPatch, patchProblem, type PlacedPatch } from './patch.ts'

const NOT_INSTALLED: Fault = { code: 'package-missing', text: 'is not installed' }

/** One `- bundle: NAME`. */
export interface BundleItem {
  name: string
  place: Place
  /** Absent if it is not installed. */
  folder?: string
  /** Its entries are disabled, its other patches are skipped, and its variables may stay unset. */
  isDisabled: boolean
}

export class PatchReader {
  /** In the order in which they apply. */
  readonly patches: PlacedPatch[] = []
  readonly bundles: BundleItem[] = []
  readonly problems: Problem[] = []
  readonly #source: TreeSource
  readonly #read: ReadDocument
  /** The kind of patches that is being read. */
  #kind: PatchOrigin['kind'] = 'config'
  /** The bundles that are being read, outermost first. */
  readonly #openBundles: BundleItem[] = []

  constructor(source: TreeSource, read: ReadDocument) {
    this.#source = source
    this.#read = read
    const { config, mode, userPatch } = source
    this.#addBundlesOfConfig()
    this.#addSources('bin', source.patches)
    if (mode !== undefined) this.#addOptionalFile('mode', modePatchOf(config, mode))
    if (userPatch !== undefined) this.#addOptionalFile('user', userPatch)
    this.#addSources('command', source.commandPatches)
    this.#addSources('patch', source.lastPatches)
  }

  #addBundlesOfConfig(): void {
    const { config } = this.#source
    const document = this.#read(config)
    if (!('items' in document)) return
    for (const [index, item] of document.items.entries())
      if (isBundleItem(item)) this.#addItem(item, inside(document.place, index), dirname(config))
  }

  #addSources(kind: PatchOrigin['kind'], sources: readonly PatchSource[] = []): void {
    const { config } = this.#source
    this.#kind = kind
    for (const source of [sources].flat()) {
      const isFile = typeof source === 'string' || source instanceof URL
      if (isFile) this.#addFile(findFile(String(source), [dirname(config), '.']))
      else this.#addPatchFromCode({ ...source })
    }
  }

  #addPatchFromCode(patch: Record<string, unknown>): void {
    const { config, caller = { file: config } } = this.#source
    // `use` may be a plugin, which is no data to be copied or measured.
    const { use: _use, ...data } = patch
    const boxed = boxInstances(data) as object
    const oversized = findOversized([boxed])
    if (oversized) this.#refuse(placeInCode(caller), oversized.fault)
    else this.#addItem({ ...patch, ...boxed }, placeInCode(caller), dirname(config))
  }

  #addOptionalFile(kind: PatchOrigin['kind'], defaultFile: string): void {
    this.#kind = kind
    const files = withEachExtension(defaultFile)
    // Reading makes each a document of the tree, so watchers and caches see any of them appear.
    for (const file of files) this.#read(file)
    const [file, ...others] = files.filter(
      (one) => isPresent(one) || this.#source.drafts?.[one] !== undefined,
    )
    if (file === undefined) return
    if (others.length === 0) return this.#addFile(file)
    const names = others.map(displayPath).join(' and ')
    const message = `this patch file has the same name as ${names}, so it is unclear which is meant`
    const hint = 'put their patches in one, and remove the rest'
    this.#report(problem('patch-file-ambiguous', { message, hint, position: { file } }))
  }

  #addFile(file: string): void {
    const document = this.#read(file)
    if ('items' in document) return this.#addList(document.items, document.place, dirname(file))
    if ('problem' in document) return this.#report(document.problem)
    const { code, text } = document.fault
    this.#report(problem(code, { message: `the patch file ${text}`, position: { file } }))
  }

  #addList(items: readonly unknown[], list: Place, folder: string): void {
    for (const [index, item] of items.entries()) this.#addItem(item, inside(list, index), folder)
  }

  #addItem(item: unknown, itemPlace: Place, folder: string): void {
    const place = { ...itemPlace, patchOrigin: this.#origin() }
    if (isBundleItem(item)) return this.#addBundle(item, place, folder)
    const placed = checkPatch(item, place, this.problems)
    if (!placed) return
    if (this.#openBundles.at(-1)?.isDisabled) {
      // Its entries stay in the tree, since the user may have patches for them.
      if (!placed.patch.insert) return
      placed.patch.insert = placed.patch.insert.map((entry) => ({ ...entry, disabled: true }))
    }
    this.patches.push({ ...placed, folder })
  }

  /** The package's patches come first, and then the `patches` of the item. */
  #addBundle(item: Record<string, unknown>, place: Place, from: string): void {
    const { bundle: name, patches = [], disabled = false, ...others } = item
    const isValid =
      typeof name === 'string' && Array.isArray(patches) && typeof disabled === 'boolean'
    if (!isValid || Object.keys(others).length > 0) {
      const text =
        'takes only the name of a package under "bundle", a list of "patches", and "disabled" with true or false'
      return this.#refuse(place, invalidPatch(text))
    }
    if (this.#openBundles.some((open) => open.name === name))
      return this.#refuse(place, { code: 'include-cycle', text: `applies ${name} inside itself` })
    const { config, draftPackage } = this.#source
    const isDraft = this.#kind === 'user' && draftPackage?.name === name
    const folder = /^[./]/.test(name)
      ? resolve(from, name)
      : findPackage(name, isDraft ? [draftPackage.folder] : [from, dirname(config)])
    const isDisabled = disabled || this.#openBundles.some((open) => open.isDisabled)
    const bundle = { name, place, folder, isDisabled }
    this.bundles.push(bundle)
    this.#openBundles.push(bundle)
    if (folder) for (const file of bundlePatchFiles(folder)) this.#addFile(file)
    else this.#report(entryProblem(place, { name }, NOT_INSTALLED))
    this.#openBundles.pop()
    this.#addList(patches, inside(place, 'patches'), from)
  }

  #origin(): PatchOrigin {
    return { kind: this.#kind, rank: this.patches.length + 1, bundle: this.#openBundles[0]?.name }
  }

  #report(found: Problem): void {
    this.problems.push({ ...found, patchOrigin: this.#origin() })
  }

  #refuse(place: Place, fault: Fault): void {
    this.problems.push(patchProblem(place, fault))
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
  return new PatchReader(source, (file) => {
    const text = source.drafts?.[file] ?? textOf(file)
    if (/\bbundle["']?\s*:/.test(text)) return parseDocument(file, text, true)
    return { items: [], place: placeInCode({ file }) }
  }).bundles
}
