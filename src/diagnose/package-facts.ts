// What the disk says of an entry's package. It is gathered only after a failure, or by `check`.

import { realpathSync } from 'node:fs'
import { dirname, relative, resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import satisfies from 'semver/functions/satisfies.js'
import validRange from 'semver/ranges/valid.js'
import { placeOf } from '../config/place.ts'
import { attempt } from '../report/cause.ts'
import { displayPath } from '../report/line.ts'
import { exists, packageNameOf } from '../system/folders.ts'
import { findPackage, HostPackages, type Manifest, manifestIn } from '../system/packages.ts'
import type { EntryRecord } from './records/record.ts'

export interface PackageFacts {
  /** With no link in it. */
  folder: string
  /** A sentence for each unmet `engines` or peer range, and each second copy of a package in use. */
  mismatches: string[]
  /** The file that it names as its entry point, if that is not there. */
  missingFile?: string
  /** If it is a link: the dependencies that the app has, and that it cannot reach from its folder. */
  unreachable: string[]
}

/** The packages of one app. */
export class Packages {
  readonly #host: HostPackages
  readonly #entries: readonly EntryRecord[]
  #running?: Map<string, string>

  constructor(fallbackUrls: readonly string[], entries: readonly EntryRecord[] = []) {
    this.#host = new HostPackages(fallbackUrls)
    this.#entries = entries
  }

  /** Where an entry's package is looked for, in order. */
  searchedFor({ options, folder }: Pick<EntryRecord, 'options' | 'folder'>): string[] {
    const own = [options && placeOf(options)?.packageFolder, folder]
    return [...own.filter((one) => one !== undefined), ...this.#host.folders]
  }

  /** Undefined for an entry that is no package, or none that is installed. */
  factsOf(entry: EntryRecord): PackageFacts | undefined {
    const name = packageNameOf(entry.specifier)
    const installedAt = name && findPackage(name, this.searchedFor(entry))
    if (!installedAt) return
    const folder = real(installedAt)!
    const manifest = manifestIn(folder)
    const title = [name, manifest.fact('version')?.value].filter(Boolean).join(' ')
    const peers = manifest.keys('peerDependencies')
    const needed = [...new Set([...peers, ...manifest.keys('dependencies')])]
    const copyOf = (one: string): string | undefined => real(findPackage(one, [folder]))
    const inUse = this.#copiesInUse()

    const mismatches: string[] = []
    const checkRange = (what: string, range?: string, version?: string): void => {
      if (isUnmet(range, version))
        mismatches.push(`${title} needs ${what} ${range}, but this is ${what} ${version}`)
    }
    checkRange('Node', manifest.fact('engines', 'node')?.value, process.versions.node)
    for (const peer of peers) {
      const version = versionIn(inUse.get(peer) ?? copyOf(peer) ?? this.#host.find(peer))
      checkRange(peer, manifest.fact('peerDependencies', peer)?.value, version)
    }
    for (const one of needed) {
      const copy = inUse.has(one) && copyOf(one)
      if (copy && copy !== inUse.get(one))
        mismatches.push(`${title} has a second copy of ${one}, in ${displayPath(copy)}`)
    }

    const isLink = relative(real(dirname(installedAt))!, folder).startsWith('..')
    const unreachable = needed.filter(
      (one) => isLink && !copyOf(one) && findPackage(one, this.searchedFor(entry)),
    )
    const missingFile =
      name === entry.specifier ? missingFileOf(folder, manifest, entry.url) : undefined
    return { folder, mismatches, missingFile, unreachable }
  }

  /** The folder of each package that the app itself runs. */
  #copiesInUse(): Map<string, string> {
    if (this.#running) return this.#running
    const running = (this.#running = new Map<string, string>())
    for (const entry of this.#entries) {
      const name = entry.state !== 'disabled' && packageNameOf(entry.specifier)
      const folder = name && real(findPackage(name, this.searchedFor(entry)))
      if (folder) running.set(name, folder)
    }
    for (const name of this.#host.shared) running.set(name, this.#host.find(name)!)
    return running
  }
}

export function versionIn(folder: string | undefined): string | undefined {
  return folder && manifestIn(folder).fact('version')?.value
}

function real(folder: string | undefined): string | undefined {
  return folder && realpathSync(folder)
}

/** A range may also be a tag, a path or a URL. */
export function isUnmet(range?: string, version?: string): boolean {
  if (!range || !version || validRange(range) === null) return false
  return !satisfies(version, range, { includePrerelease: true })
}

function missingFileOf(folder: string, manifest: Manifest, url?: string): string | undefined {
  const main = manifest.fact('main')?.value
  const file = url ? attempt(() => fileURLToPath(url)) : main && resolve(folder, main)
  if (!file || exists(file)) return
  // Node gives the path of a missing file with its links still in it.
  return url ? file.replace(/^.*node_modules[/\\](?:@[^/\\]+[/\\])?[^/\\]+[/\\]/, '') : main
}
