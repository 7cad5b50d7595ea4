// Turns an entry's `name` into the URL of a module.

import { realpathSync, statSync } from 'node:fs'
import { createRequire, Module } from 'node:module'
import { isAbsolute, resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { folderUrl } from '../../config/path.ts'
import { attempt, errorCode } from '../../report/cause.ts'
import { exists } from '../../system/folders.ts'

interface CompilingModule extends Module {
  _compile(source: string, filename: string, format: 'module'): void
}

/** It has a name of its own, so that a debugger does not take the folder for a script. */
const RESOLVER = 'export const { resolve } = import.meta\n//# sourceURL=cordis-boot:resolver'

/**
 * The URL to import. A path resolves from `baseUrl`, the config's folder. A package resolves from
 * there and then from each of `fallbackUrls`; undefined when none has it. The loader's own way
 * writes a helper file into the project.
 */
export function resolveSpecifier(
  specifier: string,
  baseUrl: string,
  fallbackUrls: readonly string[],
): string | undefined {
  if (specifier.startsWith('.') || isAbsolute(specifier)) return pathUrl(specifier, baseUrl)
  if (URL.canParse(specifier)) return specifier
  /** The package is there, and the file is not. Importing it gives the reason. */
  let missingFile: string | undefined
  for (const from of new Set([realFolderUrl(baseUrl), baseUrl, ...fallbackUrls])) {
    const url = attempt(() => importResolver(from)(specifier))
    if (url && isExistingFile(url)) return url
    const required = url ? attempt(() => requireUrl(specifier, from)) : requireUrl(specifier, from)
    if (required) return required
    missingFile ??= url
  }
  return missingFile
}

/** A linked package's dependencies lie by its real folder, unless Node is told to keep links. */
function realFolderUrl(baseUrl: string): string {
  const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ')
  if (/--preserve-symlinks(?!-)/.test(flags)) return baseUrl
  const folder = attempt(() => realpathSync(fileURLToPath(baseUrl)))
  return folder ? folderUrl(folder) : baseUrl
}

/**
 * The `import.meta.resolve` of a module in the folder of `from`. Only Node's own resolver follows
 * its flags and hooks, such as Yarn's and tsx's. Its documented ways to name a parent need a flag
 * or print a warning, so the module is compiled as `require` compiles one.
 */
function importResolver(from: string): (specifier: string) => string {
  const folder = fileURLToPath(new URL('.', from))
  const module = new Module(folder) as CompilingModule
  module._compile(RESOLVER, folder, 'module')
  return module.exports.resolve
}

/** `import.meta.resolve` also gives the URL of a folder, or of a file that does not exist. */
function isExistingFile(url: string): boolean {
  return !url.startsWith('file:') || attempt(() => statSync(fileURLToPath(url)).isFile()) === true
}

/**
 * To the loader a specifier is a URL, but a file whose name holds `#`, `?` or `%` is surely meant
 * as written.
 */
function pathUrl(specifier: string, baseUrl: string): string {
  if (specifier.startsWith('.') && !/[#?%]/.test(specifier)) return new URL(specifier, baseUrl).href
  const file = resolve(fileURLToPath(baseUrl), specifier)
  return isAbsolute(specifier) || exists(file)
    ? pathToFileURL(file).href
    : new URL(specifier, baseUrl).href
}

/**
 * Finds what only `require` can, and throws Node's reason for a package that is there but cannot be
 * entered.
 */
function requireUrl(specifier: string, from: string): string | undefined {
  try {
    return pathToFileURL(createRequire(from).resolve(specifier)).href
  } catch (error) {
    // An error about a package's own package.json carries that file's path.
    if (errorCode(error) !== 'MODULE_NOT_FOUND' || 'path' in (error as Error)) throw error
  }
}
