// Looks at the disk for what bears on a failed import, so that the rule itself does no I/O.

import { readdirSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { fileURLToPath } from 'node:url'
import { attempt, errorCode } from '../../report/cause.ts'
import { exists } from '../../system/folders.ts'
import { importRemedy, packageRemedy, syntaxSite } from '../../system/import-error.ts'
import type { Imported, ImportFault } from '../../tree/imports/import-plugin.ts'
import { type ImportFindings, importFailure } from '../imports.ts'
import type { EntryRecord, Failure } from './record.ts'

/** What an entry's record says of its import. */
export function importFacts(imported: Imported | undefined): Partial<EntryRecord> {
  if (!imported?.plugin) return { url: imported?.url }
  const { url, plugin, hiddenExport, isCordis3Service } = imported
  const declaredServices = [plugin.provide].flat().filter((name) => typeof name === 'string')
  return { url, hiddenExport, isCordis3Service, declaredServices }
}

/** For an import with a `fault`. It is looked into once, and the answer is kept with it. */
export function importFailureOf(imported: Imported & { failure?: Failure }): Failure {
  const { specifier, fault } = imported
  return (imported.failure ??= importFailure(specifier, fault!, lookInto(imported, fault!)))
}

function lookInto({ specifier, url }: Imported, fault: ImportFault): ImportFindings {
  if (fault.kind === 'package-missing') {
    const folder = fileURLToPath(fault.baseUrl)
    const isLocalFile = exists(join(folder, specifier))
    return isLocalFile ? { isLocalFile } : { remedy: packageRemedy(specifier) }
  }
  if (fault.kind !== 'threw') return {}
  const file = url?.startsWith('file:///') ? fileURLToPath(url) : undefined
  if (file && errorCode(fault.thrown) === 'ERR_MODULE_NOT_FOUND' && !exists(file))
    return { missing: { file, neighbours: attempt(() => readdirSync(dirname(file))) } }
  const site = file ? syntaxSite(url!, fault.thrown) : undefined
  return { site, remedy: importRemedy(fault.thrown) }
}
