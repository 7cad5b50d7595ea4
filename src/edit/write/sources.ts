// The files of a config: which can be edited, which belong to other modes, and paths between them.

import { readdirSync } from 'node:fs'
import { basename, dirname, isAbsolute, relative, resolve, sep } from 'node:path'
import { type ConfigEntry, INCLUDE_NAMES, isGroup, membersOf } from '../../config/entry.ts'
import type { Outline } from '../../config/outline.ts'
import { findFile, modePatchOf, pathFrom } from '../../config/path.ts'
import type { TreeSource } from '../../config/source.ts'
import { attempt } from '../../report/cause.ts'

/** A file that is included twice is left alone too, since a change in it would reach both. */
export function isEditable(file: string, source: TreeSource, { entries }: Outline): boolean {
  const { isBuiltIn, userPatch, config } = source
  const home = isBuiltIn ? userPatch : config
  if (!home) return false
  const path = relative(dirname(home), file)
  const isOutside = path.startsWith('..') || isAbsolute(path)
  if (path.split(sep).includes('node_modules') || (isBuiltIn && (isOutside || file === config)))
    return false
  // An include that is disabled counts, and has no `included`.
  const uses = entries
    .filter(({ options }) => INCLUDE_NAMES.includes(options.name))
    .map(
      (one) =>
        one.included ?? findFile(String(Object(one.options.config).path), [dirname(one.file)]),
    )
  return uses.indexOf(file) === uses.lastIndexOf(file)
}

/** In no mode and in each that has a patch file, with no command and no `--patch`. */
export function otherSources(source: TreeSource): TreeSource[] {
  const { config, commandPatches = [], lastPatches = [] } = source
  const modes = (attempt(() => readdirSync(dirname(config))) ?? []).flatMap((file) => {
    const mode = /^(.+)\.patch\.\w+$/.exec(file)?.[1]?.slice(basename(config).lastIndexOf('.') + 1)
    return mode && basename(modePatchOf(config, mode)) === file ? mode : []
  })
  return [undefined, ...modes]
    .filter((mode) => mode !== source.mode || commandPatches.length + lastPatches.length > 0)
    .map((mode) => ({ ...source, mode, commandPatches: [], lastPatches: [] }))
}

/** A copy whose relative names start at the folder of `file`, and no longer at `folder`. */
export function rebased(entry: ConfigEntry, folder: string, file: string): ConfigEntry {
  if (folder === dirname(file)) return entry
  const name = entry.name.startsWith('.')
    ? pathFrom(dirname(file), resolve(folder, entry.name))
    : entry.name
  const members = isGroup(entry) && {
    config: membersOf(entry).map((one) => rebased(one, folder, file)),
  }
  return { ...entry, name, ...members }
}
