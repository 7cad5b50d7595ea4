import { existsSync } from 'node:fs'
import { createRequire } from 'node:module'
import { isAbsolute, resolve } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { errorCode } from '../problems/cause.ts'

function isPathSpecifier(specifier: string): boolean {
  return specifier.startsWith('.') || isAbsolute(specifier)
}

/**
 * The URL to import. A path resolves from `baseUrl`, the config's folder. A package resolves from
 * there and then from each of `installs`; undefined when none has it. The loader's own way writes a
 * helper file into the project.
 */
export async function resolveSpecifier(
  specifier: string,
  baseUrl: string,
  installs: readonly string[],
): Promise<string | undefined> {
  if (isPathSpecifier(specifier)) return pathUrl(specifier, baseUrl)
  if (URL.canParse(specifier)) return specifier
  const { resolveModuleURL } = await import('exsolve')
  for (const from of [baseUrl, ...installs]) {
    const url =
      resolveModuleURL(specifier, { from, conditions: conditions(), cache: false, try: true }) ??
      requireUrl(specifier, from)
    if (url) return url
  }
}

/**
 * To the loader a specifier is a URL, but a file whose name holds `#`, `?` or `%` is surely meant
 * as written.
 */
function pathUrl(specifier: string, baseUrl: string): string {
  if (specifier.startsWith('.') && !/[#?%]/.test(specifier)) return new URL(specifier, baseUrl).href
  const file = resolve(fileURLToPath(baseUrl), specifier)
  return isAbsolute(specifier) || existsSync(file)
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

function conditions(): string[] {
  const flags = [...process.execArgv, process.env.NODE_OPTIONS].join(' ')
  const custom = Array.from(
    flags.matchAll(/(?:^|\s)(?:--conditions[= ]|-C )(\S+)/g),
    (match) => match[1]!,
  )
  return ['node', 'import', 'module-sync', 'node-addons', ...custom]
}
