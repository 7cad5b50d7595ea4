// Why a plugin could not be loaded, and what to do about it.

import { readdirSync } from 'node:fs'
import { basename, dirname, join, parse } from 'node:path'
import { fileURLToPath } from 'node:url'
import { attempt, describeCause, describeThrow, errorCode } from '../../report/cause.ts'
import { displayPath, formatPosition } from '../../report/line.ts'
import { didYouMean, nearest } from '../../report/suggest.ts'
import { exists } from '../../system/folders.ts'
import { importRemedy, packageRemedy, syntaxSite } from '../../system/import-error.ts'
import type { Imported, ImportFault } from '../../tree/imports/import-plugin.ts'
import type { Failure } from '../records/record.ts'

/** For an import with a `fault`. The answer may cost a look at the disk, so it is kept with it. */
export function importFailureOf(imported: Imported & { failure?: Failure }): Failure {
  imported.failure ??= describeFault(imported, imported.fault!)
  return imported.failure
}

function describeFault({ specifier, url }: Imported, fault: ImportFault): Failure {
  switch (fault.kind) {
    case 'unknown-builtin': {
      const hint = didYouMean(specifier, fault.known) ?? `there are ${fault.known.join(', ')}`
      return { code: 'builtin-unknown', text: 'is not a builtin', hint }
    }
    case 'package-missing': {
      const failure: Failure = { code: 'package-missing', text: 'is not installed' }
      if (fault.isBuiltin)
        return { ...failure, hint: `write "cordis:${specifier}" for the builtin of that name` }
      if (exists(join(fileURLToPath(fault.baseUrl), specifier)))
        return { ...failure, hint: `write "./${specifier}" for the file of that name` }
      return { ...failure, ...packageRemedy(specifier), needsInstall: true }
    }
    case 'no-plugin':
      return { code: 'no-plugin', text: fault.text, hint: fault.hint }
    case 'threw': {
      const cause = fault.thrown
      const file = url?.startsWith('file:///') ? fileURLToPath(url) : undefined
      if (file && errorCode(cause) === 'ERR_MODULE_NOT_FOUND' && !exists(file)) {
        const text = `does not exist (looked for ${displayPath(file)})`
        return { code: 'module-missing', text, hint: similarFileHint(specifier, file), cause }
      }
      const site = file && syntaxSite(url!, cause)
      const reason = site
        ? `${describeCause(cause)} (${formatPosition(site)})`
        : describeThrow(cause).replace(` imported from ${fault.importer}`, '')
      return {
        code: 'import-failed',
        text: `failed to import: ${reason}`,
        ...importRemedy(cause),
        cause,
      }
    }
  }
}

function similarFileHint(specifier: string, file: string): string | undefined {
  const names = attempt(() => readdirSync(dirname(file)))
  if (!names) return 'its folder does not exist either'
  // A package's `exports` may add an ending to what was written, or lead to another name altogether.
  const written = basename(specifier)
  if (!basename(file).startsWith(written)) return
  const ending = basename(file).slice(written.length)
  const choices = names
    .filter((name) => name.endsWith(ending))
    .map((name) => name.slice(0, name.length - ending.length))
  const meant =
    choices.find((name) => parse(name).name === parse(written).name) ?? nearest(written, choices)
  return meant && `did you mean "${specifier.slice(0, -written.length)}${meant}"?`
}
