// Why a plugin could not be loaded, and what to do about it.

import { basename, parse } from 'node:path'
import { describeCause, describeThrow } from '../report/cause.ts'
import { displayPath, formatPosition } from '../report/line.ts'
import type { Position } from '../report/problem.ts'
import { didYouMean, nearest } from '../report/suggest.ts'
import type { Remedy } from '../system/import-error.ts'
import type { ImportFault } from '../tree/imports/import-plugin.ts'
import type { Failure } from './records/record.ts'

/** What the disk showed. */
export interface ImportFindings {
  /** A file beside the config has the name of the missing package. */
  isLocalFile?: boolean
  /** The module itself does not exist. `neighbours` are in its folder, if that does. */
  missing?: { file: string; neighbours?: string[] }
  /** Where a syntax error lies. */
  site?: Position
  remedy?: Remedy
}

export function importFailure(
  specifier: string,
  fault: ImportFault,
  { isLocalFile, missing, site, remedy }: ImportFindings,
): Failure {
  switch (fault.kind) {
    case 'unknown-builtin': {
      const hint = didYouMean(specifier, fault.known) ?? `there are ${fault.known.join(', ')}`
      return { code: 'builtin-unknown', text: 'is not a builtin', hint }
    }
    case 'package-missing': {
      const failure: Failure = { code: 'package-missing', text: 'is not installed' }
      if (fault.isBuiltin)
        return { ...failure, hint: `write "cordis:${specifier}" for the builtin of that name` }
      if (isLocalFile)
        return { ...failure, hint: `write "./${specifier}" for the file of that name` }
      return { ...failure, ...remedy }
    }
    case 'no-plugin':
      return { code: 'no-plugin', text: 'exports no plugin', hint: exportHint(fault.exports) }
    case 'inject-invalid': {
      const text = 'exports an "inject" that is not a list'
      return { code: 'no-plugin', text, hint: 'write it as ["name"]' }
    }
    case 'schema-invalid': {
      const text = 'exports a "Config" that is not a Standard Schema'
      return { code: 'no-plugin', text, hint: 'make it with a library such as zod, or rename it' }
    }
    case 'threw': {
      const cause = fault.thrown
      if (missing) {
        const text = `does not exist (looked for ${displayPath(missing.file)})`
        return { code: 'module-missing', text, hint: neighbourHint(specifier, missing), cause }
      }
      const reason = site
        ? `${describeCause(cause)} (${formatPosition(site)})`
        : describeThrow(cause).replace(` imported from ${fault.importer}`, '')
      return { code: 'import-failed', text: `failed to import: ${reason}`, ...remedy, cause }
    }
  }
}

function exportHint(exports: Record<string, unknown>): string {
  if (typeof exports.apply === 'function') return 'remove the default export, which hides "apply"'
  const typo = nearest('apply', Object.keys(exports))
  return typo
    ? `rename "${typo}" to "apply"`
    : 'export a function named "apply", or a default function or class'
}

function neighbourHint(
  specifier: string,
  { file, neighbours: names }: NonNullable<ImportFindings['missing']>,
): string | undefined {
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
