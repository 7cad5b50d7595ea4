import { lstatSync, statSync } from 'node:fs'
import { dirname, join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { BootError } from '../report/boot-error.ts'
import { describeCause, describeThrow, errorCode, throwSite } from '../report/cause.ts'
import { type Position, type Problem, stackOf } from '../report/problem.ts'
import { syntaxHint, syntaxSite } from '../report/syntax-error.ts'
import type { EnvDeclarations } from './define.ts'

/** The first of these that exists is used. */
export function declarationPaths(configPath: string): string[] {
  return ['mjs', 'js', 'ts'].map((extension) => join(dirname(configPath), `cordis.env.${extension}`))
}

export function hasDeclarations(configPath: string): boolean {
  return declarationPaths(configPath).some(isPresent)
}

/** Runs the app's `cordis.env.*`, afresh if it has changed. Rejects with a `BootError` if it is broken. */
export async function importDeclarations(configPath: string, binName = 'cordis-boot'): Promise<EnvDeclarations | undefined> {
  const file = declarationPaths(configPath).find(isPresent)
  if (file === undefined) return
  let exported: { default?: unknown } | undefined
  try {
    const { ino, size, ctimeMs } = statSync(file)
    exported = (await import(`${pathToFileURL(file).href}?${ino}-${size}-${Math.trunc(ctimeMs * 1000)}`)).default
  } catch (cause) {
    throw new BootError(binName, [importFailure(file, cause)])
  }
  // Compiled to CommonJS, the default export sits one level down.
  const declarations = [exported, exported?.default].find((value) => (value as EnvDeclarations | undefined)?.cordisEnv === 1)
  if (declarations) return declarations as EnvDeclarations
  const hint = 'write "export default defineEnv({ … })"'
  throw new BootError(binName, [{ code: 'env-declarations-invalid', severity: 'error', message: 'exports no declarations', hint, position: { file } }])
}

/** A dangling link counts, so that it is reported. */
export function isPresent(file: string): boolean {
  try {
    return lstatSync(file, { throwIfNoEntry: false }) !== undefined
  } catch {
    // The config's folder cannot be entered, which reading the config will report.
    return false
  }
}

function importFailure(file: string, cause: unknown): Problem {
  const position = siteIn(file, cause) ?? syntaxSite(pathToFileURL(file).href, cause)
  const message = `the declarations failed to load: ${position ? describeCause(cause) : describeThrow(cause)}`
  return { code: 'env-declarations-failed', severity: 'error', message, hint: remedy(cause), position: position ?? { file }, cause }
}

/** The frame in the file itself, even where `defineEnv` or a library threw. */
function siteIn(file: string, cause: unknown): Position | undefined {
  return stackOf(cause).map((stack) => throwSite({ stack })).find((site) => site?.file === file)
}

function remedy(cause: unknown): string | undefined {
  if (/^ERR_(?:UNKNOWN_FILE_EXTENSION|UNSUPPORTED_(?:TYPESCRIPT_SYNTAX|NODE_MODULES_TYPE_STRIPPING))$/.test(String(errorCode(cause)))) {
    return 'this Node cannot load that TypeScript: start it with "--import tsx", or write cordis.env.mjs'
  }
  if (describeCause(cause).includes("Cannot find package 'cordis-boot'")) return 'run "npm install cordis-boot" in the project'
  return syntaxHint(cause)
}
