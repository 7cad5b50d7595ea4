import { createRequire } from 'node:module'
import type { Context } from 'cordis'
import { absolutePath } from './config/path.ts'
import { findProblems } from './diagnose/index.ts'
import { reporterFor } from './env/state.ts'
import { attempt, describeCause, throwSite } from './report/cause.ts'
import { isFatal, type Problem } from './report/problem.ts'
import { redactorOf } from './report/redactor.ts'
import { misspeltOptions } from './report/suggest.ts'
import { recordsOf } from './tree/find-boot.ts'
import type { BootOptions } from './tree/start.ts'

export type { BootOptions }

const INSTALL_CORDIS = 'run npm install "cordis@^4.0.0-rc.11" "@cordisjs/plugin-loader@^1.0.0-rc.8"'

const OPTIONS = 'prepare patches import builtins resolveFrom timeout strict signal warn env'.split(
  ' ',
)

// These two come of calling `boot` with the arguments of dsh-app-boot's.
const LIST_IGNORED: Problem = {
  code: 'patch-ignored',
  severity: 'warning',
  message: 'the list that boot() was given as its third argument is ignored',
  hint: 'write { patches: [...] }',
}
const REST_IGNORED: Problem = {
  code: 'option-ignored',
  severity: 'warning',
  message: 'what follows the third argument of boot() is ignored',
  hint: 'write { prepare, resolveFrom } as the third',
}

/** Starts the whole tree of a config, or disposes what did start and rejects with a `BootError`. */
export async function boot(
  binName: string,
  absoluteConfigPath: string,
  options: BootOptions = {},
): Promise<Context> {
  const configFile = absolutePath(absoluteConfigPath)
  // A patch that is no file is placed at the call that gave it.
  const caller = options.patches?.length ? throwSite(new Error()) : undefined
  reporterFor(binName, options.warn).problems([
    ...(Array.isArray(options) ? [LIST_IGNORED] : []),
    ...([...arguments].slice(3).some(Boolean) ? [REST_IGNORED] : []),
    ...misspeltOptions('boot()', Object.keys(options), OPTIONS, ['mode', 'cwd', 'setup']),
  ])
  // Not imported at the top, where cordis 3 would end the process before it could say why.
  const { start } = await import('./tree/start.ts').catch((error: unknown) => {
    throw reporterFor(binName).error([cordisProblem(error)])
  })
  return start(binName, configFile, { ...options, layers: { caller, ...options.layers } })
}

/** Throws a `BootError` when an enabled entry did not load, has failed or still waits. */
export function assertEntriesLoaded(ctx: Context, binName: string): void {
  const problems = findProblems(recordsOf(ctx)).filter(isFatal)
  if (problems.length === 0) return
  throw reporterFor(binName, undefined, () => redactorOf(ctx).secrets()).error(problems)
}

/** Why cordis or its loader did not import. A plain `npm install cordis` gives version 3. */
export function cordisProblem(cause: unknown): Problem {
  const version = attempt(() => createRequire(import.meta.url)('cordis/package.json').version)
  const message =
    parseInt(version) < 4
      ? `cordis ${version} is installed, but cordis 4 is needed`
      : `cordis 4 and its loader failed to import: ${describeCause(cause)}`
  return { code: 'cordis-unusable', severity: 'error', message, hint: INSTALL_CORDIS, cause }
}
