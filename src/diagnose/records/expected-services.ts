// Which services an entry would provide if it started. A disabled plugin must not be imported, so
// only what is declared counts: the entry's id, and the `provide` of a plugin that is given in code.

import { dirname } from 'node:path'
import { type ConfigEntry, INCLUDE_NAMES, isMap, membersOf } from '../../config/entry.ts'
import { findFile } from '../../config/path.ts'
import { placeOf } from '../../config/place.ts'
import { readDocument } from '../../config/read/document.ts'

/** Those of a group or an include are those of all that it holds. */
export function expectedServicesOf(
  entry: ConfigEntry,
  folder: string,
  builtins: Record<string, unknown>,
  seenFiles = new Set<string>(),
): string[] {
  const { id, name, config } = entry
  const path: unknown = INCLUDE_NAMES.includes(name) && Object(config).path
  const file = typeof path === 'string' ? findFile(path, [folder]) : undefined
  const members = (file ? itemsIn(file, seenFiles) : membersOf(entry)).filter(isMap)
  const from = file ? dirname(file) : folder
  const plugin = Object(placeOf(entry)?.plugin ?? builtins[/^cordis:(.*)/.exec(name)?.[1] ?? ''])
  return [
    ...[id, (plugin.default ?? plugin).provide].flat().filter((one) => typeof one === 'string'),
    ...members.flatMap((one) => expectedServicesOf(one as ConfigEntry, from, builtins, seenFiles)),
  ]
}

function itemsIn(file: string, seenFiles: Set<string>): readonly unknown[] {
  if (seenFiles.has(file)) return []
  seenFiles.add(file)
  const document = readDocument(file)
  return 'items' in document ? document.items : []
}
