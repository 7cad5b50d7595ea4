// A composed tree as one list of entries, which loads from the config's folder.

import { dirname, resolve } from 'node:path'
import type { Position } from '../report/problem.ts'
import { AFTER_PRELUDE } from './boilerplate.ts'
import { type ConfigEntry, INCLUDE_NAMES, isGroup, isMap } from './entry.ts'
import { idOf, type OutlineEntry } from './outline.ts'
import { fullId } from './patches/layers.ts'
import { findFile, pathFrom } from './path.ts'
import { placeOf, positionOf, standingPatches } from './place.ts'

export interface ComposedEntry {
  /** The id that a patch would use, such as `west:api`. */
  id?: string
  source: Position
  /** Its keys, without the entries that it holds. */
  options: ConfigEntry
  /** Each value that a patch gave or deleted. */
  patched: { path: string[]; source: Position }[]
  /** The file of an include, which is shown as a group. */
  included?: string
  entries?: ComposedEntry[]
  /** Its plugin, as its own file spells it. */
  specifier: string
  /** The JSON Schema of its plugin's `Config`, once that has been imported. */
  schema?: unknown
}

/** What a preview adds to an entry. */
export interface PreviewFacts extends Pick<ComposedEntry, 'schema'> {
  /** What its plugin would get. */
  config?: { value: unknown }
}

/** `evaluated` has one item for each entry. */
export function composedEntries(
  config: string,
  entries: readonly OutlineEntry[],
  evaluated: readonly PreviewFacts[] = [],
): ComposedEntry[] {
  const top: ComposedEntry[] = []
  const composed = new Map<OutlineEntry, ComposedEntry>()
  const ids = new UniqueIds(entries)
  for (const [index, entry] of entries.entries()) {
    const { options, included, parent } = entry
    const place = placeOf(options)!
    const holds = included !== undefined || isGroup(options)
    const { config: given, schema } = evaluated[index] ?? {}
    const one: ComposedEntry = {
      id: idOf(entry),
      source: positionOf(place),
      options: {
        // The id and the name come first.
        ...(options.id && { id: '', name: '' }),
        ...fromFolder(dirname(config), entry),
        ...(options.id && { id: ids.of(entry) }),
        ...(given && { config: given.value }),
      },
      patched: standingPatches(place).map(({ path, value }) => ({
        path,
        source: positionOf(value),
      })),
      included,
      specifier: options.name,
      schema,
      entries: holds ? [] : undefined,
    }
    if (holds) delete one.options.config
    composed.set(entry, one)
    ;(parent ? composed.get(parent)!.entries! : top).push(one)
  }
  return top
}

export function flattenComposed(entries: readonly ComposedEntry[]): ComposedEntry[] {
  return entries.flatMap((entry) => [entry, ...flattenComposed(entry.entries ?? [])])
}

/** Each file has ids of its own, but one list must not have any twice. */
class UniqueIds {
  readonly #counts = new Map<string | undefined, number>()

  constructor(entries: readonly OutlineEntry[]) {
    for (const { options } of entries)
      this.#counts.set(options.id, (this.#counts.get(options.id) ?? 0) + 1)
  }

  of({ options, scope }: OutlineEntry): string {
    if (scope.length === 0 || this.#counts.get(options.id) === 1) return options.id!
    const stem = fullId([...scope, options.id!]).replaceAll(':', '-')
    let id = stem
    for (let number = 2; this.#counts.has(id); number++) id = `${stem}-${number}`
    this.#counts.set(id, 1)
    return id
  }
}

function fromFolder(folder: string, { options, file, included }: OutlineEntry): ConfigEntry {
  const { [AFTER_PRELUDE]: _, ...kept } = options
  const { name, config } = options
  if (included) return { ...kept, name: 'cordis:group' }
  if (INCLUDE_NAMES.includes(name) && isMap(config) && typeof config.path === 'string') {
    const path = pathFrom(folder, findFile(config.path, [dirname(file)]))
    return { ...options, config: { ...config, path } }
  }
  const isMoved = typeof name === 'string' && name.startsWith('.') && dirname(file) !== folder
  return isMoved ? { ...options, name: pathFrom(folder, resolve(dirname(file), name)) } : options
}
