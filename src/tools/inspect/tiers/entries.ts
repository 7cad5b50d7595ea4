import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { ROOT_ID } from '../../../config/entry.ts'
import type { EntrySummary } from '../../../diagnose/index.ts'
import type { Mask } from '../../../report/secrets/redactor.ts'
import { findUp } from '../../../system/folders.ts'
import type { Entry, Fact } from '../snapshot.ts'
import { versionIn } from './project.ts'

const INSIDE_A_PACKAGE = /[/\\]node_modules[/\\](?:@[^/\\]+[/\\])?[^@/\\][^/\\]*[/\\]/

/**
 * Gives the function that describes entries. It keeps versions, since a module stays as imported.
 */
export function entryDescriber(mask: Mask): (summaries: readonly EntrySummary[]) => Entry[] {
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

  return (summaries) => {
    const own = summaries.filter(({ id }) => id !== ROOT_ID)
    const indexes = new Map(own.map(({ id }, index) => [id, index]))
    return own.map((summary): Entry => {
      const { specifier, state, url, injects, provides, declaredServices } = summary
      const module = url?.startsWith('file:///') ? fileURLToPath(url) : undefined
      const hasStarted = state === 'active' || provides.length > 0
      const services = hasStarted
        ? provides
        : declaredServices?.length
          ? declaredServices
          : undefined
      return {
        specifier: mask(specifier, { entry: specifier }),
        parent: indexes.get(summary.parent!),
        source: summary.position,
        state,
        module,
        version: module !== undefined && declaredServices ? versionOf(dirname(module)) : undefined,
        injects:
          declaredServices || injects.length > 0 ? injects.map((name) => mask(name)) : undefined,
        provides: services?.map((name) => mask(name)),
        beganMs: inTenths(summary.beganMs),
        importMs: inTenths(summary.importMs),
        waitMs: inTenths(summary.waitMs),
        startMs: inTenths(summary.startMs),
        problem: summary.problem,
      }
    })
  }
}

function inTenths(ms: number | undefined): number | undefined {
  return ms && Math.round(ms * 10) / 10
}
