import type { Context } from 'cordis'
import { recordsOf } from './boot/handle.ts'
import type { BootOptions } from './boot/options.ts'
import { start } from './boot/start.ts'
import { findProblems } from './diagnose/verdicts.ts'
import { settingProblems } from './env/settings.ts'
import { reporterFor } from './env/state.ts'
import { checkOptions, KINDS, type OptionKind } from './report/options.ts'
import { isFatal } from './report/problem.ts'
import { redactorOf } from './report/secrets/redactor.ts'

const OPTIONS: Record<keyof BootOptions, OptionKind> = {
  patches: KINDS.list,
  prepare: KINDS.function,
  import: KINDS.function,
  builtins: KINDS.object,
  resolveFrom: KINDS.paths,
  env: ['what loadEnv() gave', (env) => 'settings' in Object(env)],
  timeout: KINDS.milliseconds,
  strict: KINDS.boolean,
  signal: ['an AbortSignal', (signal) => 'aborted' in Object(signal)],
  warn: KINDS.function,
}

/**
 * Starts the whole tree of a config, and gives its root context. If any of it does not start, this
 * disposes what did, and rejects with a `BootError`. It writes no file, and never exits.
 */
export async function boot(
  binName: string,
  absoluteConfigPath: string,
  options: BootOptions = {},
): Promise<Context> {
  if (arguments.length > 3 || !KINDS.path[1](absoluteConfigPath))
    throw new TypeError('boot() takes a name, a config and its options')
  checkOptions('boot()', options, OPTIONS)
  // The layered form of `loadEnv` has checked our own variables, and the one-file form has not.
  const invalid = options.env ? [] : settingProblems(process.env)
  if (invalid.length > 0) throw reporterFor(binName).error(invalid)
  return start(binName, absoluteConfigPath, options)
}

/** Throws a `BootError` when an enabled entry did not load, has failed or still waits. */
export function assertEntriesLoaded(ctx: Context, binName: string): void {
  const problems = findProblems(recordsOf(ctx)).filter(isFatal)
  if (problems.length === 0) return
  throw reporterFor(binName, undefined, () => redactorOf(ctx).secrets()).error(problems)
}
