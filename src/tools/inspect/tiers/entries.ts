// The entries of a snapshot: as the files spell them, and as a tree has mounted them.

import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { type App, treeOf } from '../../../app/app.ts'
import { ROOT_ID } from '../../../config/entry.ts'
import { readOutline } from '../../../config/outline.ts'
import { placeOf, positionOf } from '../../../config/place.ts'
import type { EntryRecord } from '../../../diagnose/records/record.ts'
import { findFailures, findWarnings } from '../../../diagnose/verdicts.ts'
import type { Mask } from '../../../report/secrets/redactor.ts'
import { findUp, isPresent } from '../../../system/folders.ts'
import type { Cache } from '../cache.ts'
import { type Entry, type Fact, type Reading, resolved, unavailable } from '../snapshot.ts'
import { versionIn } from './project.ts'

const INSTALLED_PACKAGE = /^.*[/\\]node_modules[/\\](?:@[^/\\]+[/\\])?[^/\\]+/

export function configTier(app: App, cache: Cache, mask: Mask): Reading<'config'> {
  const { entries: written, documents, patchFiles, problems } = readOutline(treeOf(app))
  if (!('items' in documents.get(app.config)!))
    return { config: unavailable('the config cannot be read'), problems }
  const indexes = new Map(written.map((entry, index) => [entry, index]))
  const entries = written.map(({ options, parent, enabled }): Entry => ({
    specifier:
      typeof options.name === 'string' ? mask(options.name, { entry: options.name }) : '(no name)',
    parent: indexes.get(parent!),
    source: positionOf(placeOf(options)!),
    state: enabled === false ? 'disabled' : 'unknown',
  }))
  // A patch file that does not exist is still an input of the cache.
  const files = [...documents.keys()].filter((one) => !patchFiles.includes(one) || isPresent(one))
  const config = resolved({ file: app.config }, { files, entries })
  // A problem may quote the file, so a config that has one is read again each time.
  if (problems.length === 0) cache.write('config', config, [...documents.keys()])
  return { config, problems }
}

/** Gives a function that describes entries. It reads each version once, as Node does a module. */
export function entryDescriber(mask: Mask): (records: readonly EntryRecord[]) => Entry[] {
  const versions = new Map<string, Fact | undefined>()

  function versionOf(module: string): Fact | undefined {
    // An installed package may keep a package.json with only a "type" beside its build.
    const folder = INSTALLED_PACKAGE.exec(dirname(module))?.[0] ?? dirname(module)
    if (!versions.has(folder)) versions.set(folder, versionIn(findUp('package.json', folder)))
    return versions.get(folder)
  }

  return (all) => {
    const records = all.filter(({ id }) => id !== ROOT_ID)
    const indexes = new Map(records.map(({ id }, index) => [id, index]))
    return records.map((record): Entry => {
      const { specifier, url, injects } = record
      const module = url?.startsWith('file:///') ? fileURLToPath(url) : undefined
      const isImported = record.declaredServices !== undefined
      return {
        specifier: mask(specifier, { entry: specifier }),
        parent: indexes.get(record.parent!),
        source: record.position,
        state: record.state,
        module,
        version: module !== undefined && isImported ? versionOf(module) : undefined,
        injects: isImported || injects.length > 0 ? injects.map((name) => mask(name)) : undefined,
        provides: servicesOf(record)?.map((name) => mask(name)),
        beganMs: inTenths(record.beganMs),
        importMs: inTenths(record.importMs),
        waitMs: inTenths(record.waitMs),
        startMs: inTenths(record.startMs),
        problem: worstProblemOf(record),
      }
    })
  }
}

/** What it has provided, or before its start, what it declares. */
function servicesOf({ state, provides, declaredServices }: EntryRecord): string[] | undefined {
  if (state === 'active' || provides.length > 0) return provides
  return declaredServices?.length ? declaredServices : undefined
}

/** Never its text, since an entry goes into the cache. */
function worstProblemOf(record: EntryRecord): Entry['problem'] {
  const [worst] = [...findFailures([record]), ...findWarnings([record])]
  return worst && { code: worst.code, severity: worst.severity }
}

function inTenths(ms: number | undefined): number | undefined {
  return ms && Math.round(ms * 10) / 10
}
