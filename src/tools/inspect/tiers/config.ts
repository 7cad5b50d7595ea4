import { type App, treeOf } from '../../../app/app.ts'
import { readOutline } from '../../../config/outline.ts'
import { placeOf, positionOf } from '../../../config/place.ts'
import type { Problem } from '../../../report/problem.ts'
import type { Mask } from '../../../report/secrets/redactor.ts'
import { isPresent } from '../../../system/folders.ts'
import type { Cache } from '../cache.ts'
import { type Entry, resolved, type Snapshot, unavailable } from '../snapshot.ts'

export function configTier(
  app: App,
  cache: Cache,
  mask: Mask,
): { config: Snapshot['config']; problems: Problem[] } {
  const file = app.config
  const { entries, documents, patchFiles, problems } = readOutline(treeOf(app))
  if (!('items' in documents.get(file)!))
    return { config: unavailable('the config cannot be read'), problems }
  const indexes = new Map(entries.map((entry, index) => [entry, index]))
  // A patch file that does not exist is still an input of the cache.
  const files = [...documents.keys()].filter((one) => !patchFiles.includes(one) || isPresent(one))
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
  if (problems.length === 0) cache.write('config', config, [...documents.keys()])
  return { config, problems }
}
