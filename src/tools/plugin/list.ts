import { dirname } from 'node:path'
import { type App, treeOf } from '../../app/app.ts'
import { idOf, type OutlineEntry, readOutline } from '../../config/outline.ts'
import { findPackage } from '../../config/path.ts'
import { type PatchOrigin, placeOf, positionOf } from '../../config/place.ts'
import { Packages, versionIn } from '../../diagnose/package-facts.ts'
import type { Position, Problem } from '../../report/problem.ts'
import type { Mask } from '../../report/secrets/redactor.ts'
import { packageNameOf } from '../../system/folders.ts'
import { fallbackUrlsOf } from '../../tree/imports/import-plugin.ts'
import { type Cell, toned } from '../inspect/output.ts'

export interface ListedEntry {
  id?: string
  /** Its package, or else its specifier. */
  package: string
  version?: string
  /** `undecided` is for an entry whose `!!js` decides. */
  state: 'enabled' | 'disabled' | 'undecided' | 'missing'
  layer: PatchOrigin['kind']
  bundle?: string
  source: Position
}

/** It runs no code of any plugin. */
export function listEntries(app: App, mask: Mask): { entries: ListedEntry[]; problems: Problem[] } {
  const { entries, problems } = readOutline(treeOf(app))
  const packages = new Packages(fallbackUrlsOf(app.resolveFrom))
  const layerOf = (entry?: OutlineEntry): PatchOrigin | undefined =>
    entry && (placeOf(entry.options)!.patchOrigin ?? layerOf(entry.parent))
  const listed = entries.map((entry): ListedEntry => {
    const { options, enabled, file } = entry
    const name = packageNameOf(options.name)
    const folder =
      name && findPackage(name, packages.searchedFor({ options, folder: dirname(file) }))
    const usual = enabled === undefined ? 'undecided' : 'enabled'
    return {
      id: idOf(entry),
      package: mask(String(options.name), { entry: options.name }),
      version: versionIn(folder),
      state: enabled === false ? 'disabled' : name && !folder ? 'missing' : usual,
      layer: layerOf(entry)?.kind ?? 'config',
      bundle: layerOf(entry)?.bundle,
      source: positionOf(placeOf(options)!),
    }
  })
  return { entries: listed, problems }
}

export function listRows(entries: readonly ListedEntry[]): Cell[][] {
  const tones = { enabled: 'green', disabled: 'dim', undecided: 'yellow', missing: 'red' } as const
  return [
    ['ID', 'PACKAGE', 'VERSION', 'STATE', 'LAYER'].map((title) => toned('bold', title)),
    ...entries.map(({ id = '', package: name, version = '', state, layer, bundle }) => [
      id,
      name,
      version,
      toned(tones[state], state),
      bundle ? `${layer}, bundle ${bundle}` : layer,
    ]),
  ]
}
