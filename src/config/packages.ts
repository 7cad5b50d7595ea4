// The packages that an app shares with its plugins, and the files of a bundle.

import { realpathSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { exists, findUp } from '../system/folders.ts'
import { manifestIn, readManifest } from '../system/packages.ts'
import { findPackage } from './path.ts'

/** The packages of the running bin. */
export class HostPackages {
  /** The folders of the bin and of `resolveFrom`. */
  readonly folders: string[]
  /** A plugin must get the app's own copy of these, since they keep state or are extended. */
  readonly shared: string[]
  readonly #own = new Map<string, string>()

  constructor(fallbackUrls: readonly string[]) {
    this.folders = fallbackUrls.map((url) => fileURLToPath(new URL('.', url)))
    for (const file of this.folders.flatMap((folder) => findUp('package.json', folder) ?? [])) {
      const name = readManifest(file).fact('name')?.value
      if (name && !this.#own.has(name)) this.#own.set(name, dirname(file))
    }
    const names = ['cordis', '@cordisjs/plugin-loader', 'cordis-boot', ...this.#own.keys()]
    // A bin that is bundled into one file has no copy to share.
    this.shared = names.filter((name) => this.find(name))
  }

  /** The real folder of the bin's own package, or of one that the bin can import. */
  find(name: string): string | undefined {
    const folder = this.#own.get(name) ?? findPackage(name, this.folders)
    return folder && realpathSync(folder)
  }
}

/** The patch files of a bundle: those that its package.json names for dsh, or else the usual one. */
export function bundlePatchFiles(folder: string): string[] {
  const named: string | string[] | undefined = Object(manifestIn(folder).data).dsh?.bundle?.patch
  return [named ?? 'cordis.patch.yml'].flat().map((file) => join(folder, String(file)))
}

export function isBundle(folder: string): boolean {
  return bundlePatchFiles(folder).some(exists)
}
