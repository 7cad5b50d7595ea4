// Finds the patches of each layer: in code, in files and in bundles.

import { statSync } from 'node:fs'
import { dirname, join, resolve } from 'node:path'
import { attempt } from '../../report/cause.ts'
import { displayPath } from '../../report/line.ts'
import { type Problem, problem } from '../../report/problem.ts'
import { isPresent } from '../../system/folders.ts'
import { readFileWithin, toText } from '../../system/read.ts'
import { type Fault, isBundleItem, problemAt } from '../entry.ts'
import { boxInstances } from '../instances.ts'
import { findFile, findPackage, modePatchOf, withEachExtension } from '../path.ts'
import { inside, type Layer, type LayerKind, type Place, placeInCode } from '../place.ts'
import { type ConfigDocument, parseDocument, READ_FAILURE_CODES } from '../read/document.ts'
import { CONFIG_LIMITS, findOversized } from '../read/limits.ts'
import type { PatchLayer, PatchSource, TreeSource } from './layers.ts'
import { checkPatch, type Patch, patchProblem } from './patch.ts'

export const BUNDLE_PATCH = 'cordis.patch.yml'

/** One `- bundle: NAME`. */
export interface BundleItem {
  name: string
  place: Place
  /** Absent if it is not installed. */
  folder?: string
}

/** Reads a config's layers, lowest first. */
export class LayerReader {
  readonly layers: PatchLayer[] = []
  readonly bundles: BundleItem[] = []
  readonly problems: Problem[] = []
  readonly #source: TreeSource
  readonly #read: (file: string) => ConfigDocument
  #kind: LayerKind = 'config'
  /** The bundles that are being read, outermost first. */
  readonly #inside: BundleItem[] = []

  constructor(source: TreeSource, read: (file: string) => ConfigDocument) {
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

  #addSources(kind: LayerKind, sources: readonly PatchSource[] = []): void {
    const { config, caller = { file: config } } = this.#source
    this.#kind = kind
    for (const given of [sources].flat()) {
      if (typeof given === 'string' || given instanceof URL) {
        this.#addFile(findFile(String(given), [dirname(config), '.']))
        continue
      }
      const boxed = boxInstances({ ...given, use: undefined }) as Patch
      const oversized = findOversized([boxed])
      if ('use' in Object(given)) boxed.use = given.use
      else delete boxed.use
      const place = placeInCode(caller)
      if (oversized) this.#refuse(place, { code: 'config-limit', text: oversized.excess })
      else this.#addItem(boxed, place, dirname(config))
    }
  }

  #addOptionalFile(kind: LayerKind, usual: string): void {
    this.#kind = kind
    const files = withEachExtension(usual)
    // All are read, so that whoever watches or caches the documents sees any of them appear.
    for (const file of files) this.#read(file)
    const present = files.filter((file) => isPresent(file) || file in { ...this.#source.drafts })
    if (present.length > 1) this.problems.push({ ...ambiguousFile(present), layer: this.#layer() })
    else if (present[0]) this.#addFile(present[0])
  }

  #addFile(file: string): void {
    const document = this.#read(file)
    if ('items' in document) return this.#addList(document.items, document.place, dirname(file))
    const fault = 'problem' in document ? document.problem : unreadPatchFile(file, document)
    this.problems.push({ ...fault, layer: this.#layer() })
  }

  #addList(items: readonly unknown[], list: Place, folder: string): void {
    for (const [index, item] of items.entries()) this.#addItem(item, inside(list, index), folder)
  }

  #addItem(item: unknown, at: Place, folder: string): void {
    const place = { ...at, layer: this.#layer() }
    if (isBundleItem(item)) return this.#addBundle(item, place, folder)
    const placed = checkPatch(item, place, this.problems)
    const ownId = placed?.patch.id?.toString().split(':').at(-1)
    if (placed) this.layers.push({ ...placed, folder, ownId })
  }

  /** Its own `patches` follow it. A project keeps its changes to the bundle's entries there. */
  #addBundle(item: { bundle: unknown; patches?: unknown }, place: Place, from: string): void {
    const { bundle: name, patches = [], ...others } = item
    if (typeof name !== 'string' || !Array.isArray(patches) || Object.keys(others).length > 0) {
      const text = 'takes only the name of a package under "bundle", and a list of "patches"'
      return this.#refuse(place, { code: 'patch-invalid', text })
    }
    const folder = /^[./]/.test(name)
      ? resolve(from, name)
      : findPackage(name, [from, dirname(this.#source.config)])
    const bundle = { name, place, folder }
    const isCircular = this.#inside.some((outer) => outer.name === name)
    if (isCircular)
      return this.#refuse(place, { code: 'include-cycle', text: `applies ${name} inside itself` })
    this.bundles.push(bundle)
    this.#inside.push(bundle)
    if (folder) this.#addFile(join(folder, BUNDLE_PATCH))
    else this.problems.push(missingBundle({ ...place, layer: this.#layer() }, name))
    this.#inside.pop()
    this.#addList(patches, inside(place, 'patches'), from)
  }

  #layer(): Layer {
    return { kind: this.#kind, rank: this.layers.length + 1, bundle: this.#inside[0]?.name }
  }

  #refuse(place: Place, fault: Fault): void {
    this.problems.push(patchProblem(place, fault))
  }
}

function missingBundle(place: Place, name: string): Problem {
  return problemAt(place, name, name, { code: 'package-missing', text: 'is not installed' })
}

function unreadPatchFile(
  file: string,
  { failure, reason }: Extract<ConfigDocument, { failure: string }>,
): Problem {
  const message = `the patch file ${reason}`
  return problem(READ_FAILURE_CODES[failure], { message, position: { file } })
}

function ambiguousFile([file, ...others]: readonly string[]): Problem {
  return problem('patch-file-ambiguous', {
    message: `this patch file has the same name as ${others.map(displayPath).join(' and ')}, so it is unclear which is meant`,
    hint: 'put their patches in one, and remove the rest',
    position: { file: file! },
  })
}

/**
 * For the environment, which is needed before the tree is composed. It parses only a file that
 * names a bundle, and leaves a pipe for the boot, since that can be read only once.
 */
export function bundlesOf(source: TreeSource): BundleItem[] {
  const textOf = (file: string): string => {
    const isFile = attempt(() => statSync(file, { throwIfNoEntry: false })?.isFile())
    const read = isFile && readFileWithin(file, CONFIG_LIMITS.fileBytes)
    return read && 'bytes' in read ? toText(read.bytes) : ''
  }
  return new LayerReader(source, (file) => {
    const text = source.drafts?.[file] ?? textOf(file)
    if (/\bbundle["']?\s*:/.test(text)) return parseDocument(file, text, true)
    return { items: [], place: placeInCode({ file }) }
  }).bundles
}
