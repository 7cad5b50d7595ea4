// Puts a snapshot together from what a worker, the running app or the files alone have found.

import { dirname } from 'node:path'
import { type App, envOf } from '../../app/app.ts'
import { declaringFilesOf } from '../../app/declarations.ts'
import type { Invocation } from '../../app/invocation.ts'
import { stopOnSignals } from '../../app/signals.ts'
import type { ComposedEntry } from '../../config/composed.ts'
import { describeDeclarations } from '../../env/declarations/describe.ts'
import { readingOnce } from '../../env/layers/file-layers.ts'
import type { LoadedEnv } from '../../env/loaded.ts'
import { errorsFirst, isFatal, type Position, type Problem } from '../../report/problem.ts'
import { maskProblem } from '../../report/secrets/redactor.ts'
import { exists } from '../../system/folders.ts'
import type { Job, Result } from '../worker/protocol.ts'
import type { WorkerOptions } from '../worker/spawn.ts'
import { Cache } from './cache.ts'
import { NO_PROJECT, resolved, type Snapshot, SNAPSHOT_VERSION, unavailable } from './snapshot.ts'
import { appTier } from './tiers/app.ts'
import {
  cachedDeclarations,
  declarationsTier,
  environmentTier,
  type KnownEnv,
  maskerOf,
  placeholderDeclarations,
  withoutDeclarations,
} from './tiers/environment.ts'
import { gitTier } from './tiers/git.ts'
import { projectTiers } from './tiers/project.ts'

/** A tier that is absent here is read from the files or from the cache. */
export interface Findings
  extends KnownEnv, Partial<Pick<Snapshot, 'plugins' | 'lastBoot' | 'app'>> {
  /** There after a worker's run. The config is then read afresh, and written to this. */
  cache?: Cache
  /** These take the place of the problems of the config's text, and of the cached ones. */
  treeProblems?: Problem[]
  /** Why the worker came no further. */
  workerProblems?: Problem[]
  /** With what each plugin would get. */
  tree?: ComposedEntry[]
}

/** A snapshot without the two tiers that have to ask another process. */
export type Description = Omit<Snapshot, 'git' | 'app'>

/** `find` is a function, so that git works while it does. */
export async function snapshotOf(
  app: App,
  find: () => Findings | Promise<Findings>,
): Promise<Snapshot> {
  const askingGit = app.isBuiltIn ? NO_PROJECT : gitTier(dirname(app.config), app.launch)
  const found = await find()
  const [git, running, { version, project, problems, ...tiers }] = await Promise.all([
    askingGit,
    found.app ?? appTier(found.env.stateDir),
    describeApp(app, found),
  ])
  const shownApp = app.isBuiltIn && !running.value ? NO_PROJECT : running
  return { version, project, git, ...tiers, app: shownApp, problems }
}

export async function describeApp(app: App, found: Findings): Promise<Description> {
  const { declarations, cache = new Cache(app, found.env.stateDir) } = found
  const mask = maskerOf(found)
  // The YAML parser is loaded only if the config is not in the cache.
  const cached = found.cache ? undefined : cache.read('config')
  const { config, problems: configProblems } = cached?.value
    ? { config: cached, problems: [] }
    : (await import('./tiers/entries.ts')).configTier(app, cache, mask)
  const { plugins = cache.read('plugins'), lastBoot = cache.read('lastBoot') } = found
  const { environment, problems: envProblems } = environmentTier(found, mask)
  const { project, runtime, problems: projectProblems } = projectTiers(app, mask)

  const { workerProblems = [] } = found
  const treeProblems = found.treeProblems ?? [...configProblems, ...cache.problemsIn(plugins)]
  const all: Problem[] = [...workerProblems, ...envProblems, ...treeProblems, ...projectProblems]
  if (cache.problem) all.push(cache.problem)
  // Only the documented fields. The cause is for `CORDIS_DEBUG`, and masking hides it from JSON.
  const problems = errorsFirst(all).map((one) => {
    const { code, severity, message, hint, position, entry, cause, secrets } = one
    return maskProblem({ code, severity, message, hint, position, entry, cause, secrets }, mask)
  })
  const tiers = { project, runtime, config, plugins, declarations, environment, lastBoot }
  return { version: SNAPSHOT_VERSION, ...tiers, problems }
}

/** Runs no project code and writes nothing. */
export function findInFiles(app: App): Findings & { env: LoadedEnv } {
  // The `.env` files say where the cache is, and the cache says what is declared. So the
  // environment may have to be worked out twice.
  const readFile = readingOnce()
  let env = envOf(app, { readFile })
  const declarations = cachedDeclarations(app, env.stateDir)
  if (declarations.status === 'cached') {
    const placeholders = placeholderDeclarations(declarations.value)
    env = envOf(app, { readFile, declarations: placeholders })
  }
  const known =
    declarations.status === 'resolved' && app.declarations
      ? { env, declarations, described: describeDeclarations(app.declarations) }
      : withoutDeclarations(env, declarations)
  return { ...withheldInSubfolder(app, known), env }
}

interface FindOptions extends WorkerOptions, Partial<Pick<Job, 'kind' | 'withTree'>> {
  writesCache?: boolean
}

/** Asks a worker, which is stopped when this process is. */
export function findForTool(invocation: Invocation, options?: FindOptions): Promise<Findings> {
  const { app, proc, exit } = invocation
  stopOnSignals(proc, exit)
  return findInWorker(app, { ...options, signal: exit.leaving })
}

/** Has a worker run the project's code. If it gives no result, the files alone have to do. */
export async function findInWorker(app: App, options: FindOptions = {}): Promise<Findings> {
  const { kind = 'check', writesCache = true, withTree, output = 'stderr', signal } = options
  const { runWorker } = await import('../worker/spawn.ts')
  // Rounded up, since a file's times have fractions. The worker reads nothing that soon.
  const began = Date.now() + 1
  const job = { kind, app, listsModules: writesCache, withTree }
  const { result, failure, inputs = [] } = await runWorker(job, { output, signal })
  if (!result) return { ...findInFiles(app), workerProblems: [failure!] }
  const cache = new Cache(app, result.env.stateDir, writesCache ? began : undefined)
  const found = findingsOf(app, result, inputs, cache)
  if (failure) found.workerProblems = [failure]
  return withheldInSubfolder(app, found)
}

/** Turns a worker's result into tiers, and caches each with the files that it depends on. */
function findingsOf(app: App, result: Result, inputs: string[], cache: Cache): Findings {
  const { env, described, modules = [], checked, boot, problems } = result
  if (!described) {
    const lost = unavailable('the declarations failed to load')
    return { ...withoutDeclarations(env, lost), cache, plugins: lost, workerProblems: problems }
  }
  const declarations = declarationsTier(app, described)
  const declaringFiles = [...app.declarationFiles, ...declaringFilesOf(app), ...modules]
  cache.write('declarations', declarations, declaringFiles)
  const found: Findings = { env, declarations, described, cache }
  if (!checked && problems.length === 0) return found

  const { entries, files = [], tree } = checked ?? {}
  const pluginFiles = [...files, ...inputs.filter((file) => !app.declarationFiles.includes(file))]
  for (const { module, version } of entries ?? []) {
    if (module) pluginFiles.push(module)
    if (version) pluginFiles.push((version.source as Position).file)
  }
  const plugins = entries
    ? resolved({ file: app.config }, { entries })
    : unavailable(checked ? 'the config has an error' : 'cordis failed to import')
  if (entries) cache.write('plugins', plugins, pluginFiles)

  const source = { command: `${cache.checkCommand} --boot` }
  const lastBoot = boot && resolved(source, { ...boot, ok: !problems.some(isFatal) })
  if (lastBoot) cache.write('lastBoot', lastBoot, [...pluginFiles, ...declaringFiles, ...env.files])
  return { ...found, plugins, lastBoot, tree, treeProblems: problems }
}

/** From a subfolder the `.env` files are found, but not the declarations that name their secrets. */
function withheldInSubfolder(app: App, found: Findings): Findings {
  if (exists(app.config)) return found
  const isFromAbove = Object.values(found.env.variables)
    .flatMap(({ origin, shadowed }) => [origin, ...shadowed])
    .some(({ layer, file }) => layer === 'project' && dirname(file!) !== dirname(app.config))
  if (!isFromAbove) return found
  return { ...found, ...withoutDeclarations(found.env, unavailable('unknown without the config')) }
}
