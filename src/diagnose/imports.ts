// Why a plugin could not be loaded, and what to do about it.
import { existsSync, readdirSync } from 'node:fs'
import { basename, dirname, join, parse } from 'node:path'
import { fileURLToPath } from 'node:url'
import { attempt, describeCause, describeThrow, errorCode } from '../report/cause.ts'
import { displayPath, formatPosition } from '../report/line.ts'
import { didYouMean, nearest } from '../report/suggest.ts'
import { importRemedy, packageRemedy, syntaxSite } from '../system/import-error.ts'
import type { Failure } from './record.ts'

export function packageMissing(specifier: string, baseUrl: string, isBuiltin: boolean): Failure {
  const missing: Failure = { code: 'package-missing', text: 'is not installed' }
  if (isBuiltin)
    return { ...missing, hint: `write "cordis:${specifier}" for the builtin of that name` }
  const folder = fileURLToPath(baseUrl)
  const remedy = existsSync(join(folder, specifier))
    ? { hint: `write "./${specifier}" for the file of that name` }
    : packageRemedy(specifier, folder)
  return { ...missing, ...remedy }
}

/**
 * `url` is undefined when the specifier did not even resolve. `importer` is our file that tried.
 */
export function importFailure(
  specifier: string,
  url: string | undefined,
  cause: unknown,
  importer: string,
): Failure {
  const file = url?.startsWith('file:///') ? fileURLToPath(url) : undefined
  if (file && errorCode(cause) === 'ERR_MODULE_NOT_FOUND' && !existsSync(file)) {
    return {
      code: 'module-missing',
      text: `does not exist (looked for ${displayPath(file)})`,
      hint: neighbourHint(specifier, file),
      cause,
    }
  }
  const site = file && syntaxSite(url!, cause)
  const reason = site ? `${describeCause(cause)} (${formatPosition(site)})` : describeThrow(cause)
  return {
    code: 'import-failed',
    text: `failed to import: ${reason.replace(` imported from ${importer}`, '')}`,
    ...importRemedy(cause),
    cause,
  }
}

export function unknownBuiltin(name: string, known: readonly string[]): Failure {
  return {
    code: 'builtin-unknown',
    text: 'is not a builtin',
    hint: didYouMean(name, known) ?? `there are ${known.join(', ')}`,
  }
}

/** Why what the loader would pick from a module's `exports` is no plugin, if it is none. */
export function notAPlugin(
  plugin: Record<string, unknown>,
  exports: Record<string, unknown>,
): Failure | undefined {
  if (typeof plugin !== 'function' && typeof plugin.apply !== 'function') {
    return { code: 'no-plugin', text: 'exports no plugin', hint: exportHint(exports) }
  }
  if (plugin.inject && typeof plugin.inject !== 'object') {
    return {
      code: 'no-plugin',
      text: 'exports an "inject" that is not a list',
      hint: 'write it as ["name"]',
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

function neighbourHint(specifier: string, file: string): string | undefined {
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
