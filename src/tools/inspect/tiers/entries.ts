import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ROOT_ID } from '../../../config/entry.ts'
import type { EntryRecord } from '../../../diagnose/records/record.ts'
import { findFailures, findWarnings } from '../../../diagnose/verdicts.ts'
import type { Mask } from '../../../report/secrets/redactor.ts'
import { findUp } from '../../../system/folders.ts'
import type { Entry, Fact } from '../snapshot.ts'
import { versionIn } from './project.ts'

const INSIDE_A_PACKAGE = /[/\\]node_modules[/\\](?:@[^/\\]+[/\\])?[^@/\\][^/\\]*[/\\]/

/** Gives a function that describes entries. It reads each version once, as Node does a module. */
export function entryDescriber(mask: Mask): (records: readonly EntryRecord[]) => Entry[] {
  const versions = new Map<string, Fact | undefined>()

  /** A package may keep a package.json with only a "type" beside its build. */
  function versionOf(folder: string): Fact | undefined {
    if (!versions.has(folder)) {
      const file = findUp('package.json', folder)
      const isNested = file !== undefined && INSIDE_A_PACKAGE.test(dirname(file))
      versions.set(
        folder,
        versionIn(file) ?? (isNested ? versionOf(dirname(dirname(file))) : undefined),
      )
    }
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
        version: module !== undefined && isImported ? versionOf(dirname(module)) : undefined,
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
