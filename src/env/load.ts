import { resolve } from 'node:path'
import { BootError } from '../report/boot-error.ts'
import { isFatal, type Problem, type Warn, warnOf } from '../report/problem.ts'
import { declareSecret, rememberSecret } from '../report/secrets.ts'
import { filesLoadedSingly, replaceEnvironment } from './apply.ts'
import { type EnvOptions, gatherEnv, type LoadedEnv } from './gather.ts'
import { handover } from './handover.ts'
import { loadFile } from './load-file.ts'
import { loaded } from './loaded.ts'
import { markOfProblem } from './note.ts'

export interface LoadEnvOptions<Values = Record<string, unknown>> extends EnvOptions<Values> {
  /** Receives each warning as one labelled line. By default they go to stderr. */
  warn?: Warn
}

/** Loads the `.env` of `dir` into `process.env`. Existing variables win, nothing is expanded, and it never throws. */
export function loadEnv(binName: string, dir?: string, warn?: Warn): void
/** Layers, expands and validates the environment, and applies it. On a `BootError`, `process.env` is as it was. */
export function loadEnv<Values = Record<string, unknown>>(binName: string, options: LoadEnvOptions<Values>): LoadedEnv<Values>
export function loadEnv(binName: string, where: string | LoadEnvOptions = '.', warn?: Warn): LoadedEnv | void {
  if (typeof where === 'string') return loadOneFile(binName, where, warn)
  const env = gatherEnv({ ...where, binName, alsoRead: filesLoadedSingly() })
  protectSecrets(env)
  warnOf(binName, env.problems.filter((problem) => !isFatal(problem) && isNews(problem)), where.warn)
  if (env.problems.some(isFatal)) throw new BootError(binName, env.problems.filter(isFatal))
  replaceEnvironment(env.values)
  loaded.last = { env, declarations: where.declarations }
  return env
}

/** @internal From now on every printed line masks the secrets of `env`, the shadowed ones too, whether or not it is applied. */
export function protectSecrets({ secrets, variables }: Pick<LoadedEnv, 'secrets' | 'variables'>): void {
  for (const name of secrets) {
    declareSecret(name)
    const variable = variables[name]
    for (const { value } of variable ? [variable, ...variable.shadowed] : []) rememberSecret(value)
  }
}

function isNews(problem: Problem): boolean {
  return !handover()?.told.includes(markOfProblem(problem))
}

function loadOneFile(binName: string, dir: string, warn: Warn | undefined): void {
  try {
    const file = resolve(dir, '.env')
    if (!handover()?.settled.includes(file)) warnOf(binName, loadFile(file).filter(isNews), warn)
  } catch {
    // Either the working directory was deleted, and so has no file, or `warn` threw and there is nobody left to tell.
  }
}
