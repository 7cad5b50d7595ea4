import { placeOf } from '../../config/entry.ts'
import { readOutline } from '../../config/outline.ts'
import { positionOf } from '../../config/place.ts'
import type { Problem } from '../../report/problem.ts'
import type { Cache } from '../cache.ts'
import { type Entry, resolved, type Snapshot, UNREADABLE } from '../snapshot.ts'

export function configTier(file: string, cache: Cache, mask: (text: string) => string): { config: Snapshot['config']; problems: Problem[] } {
  const { entries, documents, problems } = readOutline(file)
  if (!('items' in documents.get(file)!)) return { config: UNREADABLE, problems }
  const indexes = new Map(entries.map((entry, index) => [entry, index]))
  const files = [...documents.keys()]
  const config = resolved({ file }, {
    files,
    entries: entries.map(({ options, parent, enabled }): Entry => ({
      specifier: typeof options.name === 'string' ? mask(options.name) : '(no name)',
      parent: indexes.get(parent!),
      source: positionOf(placeOf(options)!),
      state: enabled === false ? 'disabled' : 'unknown',
    })),
  })
  // A problem may quote the file, so a config that has one is read again each time.
  if (problems.length === 0) cache.write('config', config, files)
  return { config, problems }
}
