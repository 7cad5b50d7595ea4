import { readOutline } from '../../config/outline.ts'
import { placeOf, positionOf } from '../../config/place.ts'
import type { Problem } from '../../problems/problem.ts'
import type { Mask } from '../../problems/redactor.ts'
import type { Cache } from '../cache.ts'
import { type Entry, resolved, type Snapshot, UNREADABLE } from '../snapshot.ts'

export function configTier(
  file: string,
  cache: Cache,
  mask: Mask,
): { config: Snapshot['config']; problems: Problem[] } {
  const { entries, documents, problems } = readOutline(file)
  if (!('items' in documents.get(file)!)) return { config: UNREADABLE, problems }
  const indexes = new Map(entries.map((entry, index) => [entry, index]))
  const files = [...documents.keys()]
  const config = resolved(
    { file },
    {
      files,
      entries: entries.map(({ options, parent, enabled }): Entry => ({
        specifier:
          typeof options.name === 'string'
            ? mask(options.name, { entry: options.name })
            : '(no name)',
        parent: indexes.get(parent!),
        source: positionOf(placeOf(options)!),
        state: enabled === false ? 'disabled' : 'unknown',
      })),
    },
  )
  // A problem may quote the file, so a config that has one is read again each time.
  if (problems.length === 0) cache.write('config', config, files)
  return { config, problems }
}
