import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { EntryRecord } from '../../boot/records.ts'
import type { Entry, Fact } from '../snapshot.ts'
import { findUp } from './manifest.ts'
import { versionIn } from './project.ts'

/** The include through which `boot` mounts the config, which is no entry of the user's. */
const ROOT_ID = 'root'

/** By folder. A module stays as it was imported, so its version does too. */
const versions = new Map<string, Fact | undefined>()

export function entriesOf(records: readonly EntryRecord[], mask: (text: string) => string): Entry[] {
  const own = records.filter(({ id }) => id !== ROOT_ID)
  const indexes = new Map(own.map(({ id }, index) => [id, index]))
  return own.map((record): Entry => {
    const { specifier, parent, position, state, url, injects, provides, startMs } = record
    const module = url?.startsWith('file:///') ? fileURLToPath(url) : undefined
    const hasStarted = state === 'active' || provides.length > 0
    const declared = record.promises?.length ? record.promises : undefined
    return {
      specifier: mask(specifier),
      parent: indexes.get(parent!),
      source: position,
      state,
      module,
      version: module !== undefined && record.promises ? versionOf(dirname(module)) : undefined,
      injects: record.promises || injects.length > 0 ? injects.map(mask) : undefined,
      provides: (hasStarted ? provides : declared)?.map(mask),
      startMs: startMs && Math.round(startMs * 10) / 10,
      problem: problemOf(record),
    }
  })
}

function problemOf({ failure, warnings: [warning] = [], optional, children }: EntryRecord): Entry['problem'] {
  const code = failure?.code ?? (children.some((child) => child.failure) ? 'child-failed' : undefined)
  return code ? { code, severity: optional ? 'warning' : 'error' } : warning && { code: warning.code, severity: 'warning' }
}

/** A package may keep a package.json with only a "type" beside its build. */
function versionOf(folder: string): Fact | undefined {
  if (!versions.has(folder)) {
    const file = findUp('package.json', folder)
    const isInsidePackage = file !== undefined && /[/\\]node_modules[/\\](?:@[^/\\]+[/\\])?[^@/\\][^/\\]*[/\\]/.test(dirname(file))
    versions.set(folder, versionIn(file) ?? (isInsidePackage ? versionOf(dirname(dirname(file))) : undefined))
  }
  return versions.get(folder)
}
