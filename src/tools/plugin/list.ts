// `plugin list`. It runs no code of any plugin.

import { dirname } from 'node:path'
import { treeOf } from '../../app/app.ts'
import type { Invocation } from '../../app/invocation.ts'
import { idOf, type OutlineEntry, readOutline } from '../../config/outline.ts'
import { type PatchOrigin, placeOf, positionOf } from '../../config/place.ts'
import { Packages, versionIn } from '../../diagnose/package-facts.ts'
import { packageNameOf } from '../../system/folders.ts'
import { findPackage } from '../../system/packages.ts'
import { fallbackUrlsOf } from '../../tree/imports/import-plugin.ts'
import { printJson, printTable, toned } from '../inspect/output.ts'

/** `undecided` is for an entry whose `!!js` decides. */
const TONES = { enabled: 'green', disabled: 'dim', undecided: 'yellow', missing: 'red' } as const

export function list({ app, args, proc, exit: { reporter } }: Invocation): void {
  const outline = readOutline(treeOf(app))
  reporter.problems(outline.problems.map((found) => ({ ...found, severity: 'warning' })))
  const mask = reporter.redactor.masker()
  const packages = new Packages(fallbackUrlsOf(app.resolveFrom))
  const layerOf = (entry?: OutlineEntry): PatchOrigin | undefined =>
    entry && (placeOf(entry.options)!.patchOrigin ?? layerOf(entry.parent))
  const entries = outline.entries.map((entry) => {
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
    } as const
  })
  if (args.flags.json) return printJson(proc.stdout, { version: 1, entries })
  printTable(proc.stdout, [
    ['ID', 'PACKAGE', 'VERSION', 'STATE', 'FROM'].map((title) => toned('bold', title)),
    ...entries.map(({ id = '', package: name, version = '', state, layer, bundle }) => [
      id,
      name,
      version,
      toned(TONES[state], state),
      bundle ? `${layer}, bundle ${bundle}` : layer,
    ]),
  ])
}
