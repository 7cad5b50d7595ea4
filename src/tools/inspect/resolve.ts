import { dirname } from 'node:path'
import type { App } from '../../app/app.ts'
import type { ComposedEntry } from '../../config/composed.ts'
import { describeDeclarations } from '../../env/declarations/describe.ts'
import { gatherEnv, type LoadedEnv } from '../../env/gather.ts'
import { readingOnce } from '../../env/layers/file-layers.ts'
import { errorsFirst, type Problem } from '../../report/problem.ts'
import { type Mask, maskProblem } from '../../report/secrets/redactor.ts'
import { exists } from '../../system/folders.ts'
import { Cache, outlineKey, treeKey } from './cache.ts'
import { type Entry, NO_PROJECT, type Snapshot, SNAPSHOT_VERSION, unavailable } from './snapshot.ts'
import { appTier } from './tiers/app.ts'
import { cachedDeclarations, placeholderDeclarations } from './tiers/declarations.ts'
import {
  environmentTier,
  type KnownEnv,
  maskerOf,
  withDeclarations,
  withoutDeclarations,
} from './tiers/environment.ts'
import { gitTier } from './tiers/git.ts'
import { projectTiers } from './tiers/project.ts'

/** What a resolution found out for itself. The rest comes from cheap files or from the cache. */
export interface Findings
  extends KnownEnv, Partial<Pick<Snapshot, 'plugins' | 'lastBoot' | 'app'>> {
  /** Given by a full resolution, which reads the config afresh. */
  cache?: Cache
  /** These take the place of the config's static problems and the cached ones. */
  treeProblems?: Problem[]
  moreProblems?: Problem[]
  /** With what each plugin would get. */
  tree?: ComposedEntry[]
}

interface Wanted {
  withTree?: boolean
}

/** The one resolver. The fast, full and live resolutions differ only in `find`. */
export async function resolveSnapshot(
  app: App,
  find: () => Findings | Promise<Findings>,
  { withTree }: Wanted = {},
): Promise<Snapshot> {
  const git = app.isBuiltIn ? NO_PROJECT : gitTier(dirname(app.config), app.launch)
  const found = await find()
  const { env, declarations, cache = new Cache(env.stateDir) } = found
  if (app.bin) cache.checker = app.name
  const lease = found.app ?? appTier(env.stateDir)
  const mask = maskerOf(found)

  const key = treeKey(app)
  const cached = found.cache ? undefined : cache.read('config', outlineKey(app))
  const outline = cached?.value
    ? { config: cached, problems: [] }
    : (await import('./tiers/config.ts')).configTier(app, cache, mask)
  const { plugins = cache.read('plugins', key), lastBoot = cache.read('lastBoot', key) } = found
  const { environment, problems: envProblems } = environmentTier(found, mask)
  const { project, runtime, problems: projectProblems } = projectTiers(app, mask)

  const treeProblems = found.treeProblems ?? [
    ...outline.problems,
    ...(plugins.value?.entries.flatMap((entry) => rememberedProblem(entry, cache.checker)) ?? []),
  ]
  const all = [
    ...(found.moreProblems ?? []),
    ...envProblems,
    ...treeProblems,
    ...projectProblems,
    ...[cache.problem ?? []].flat(),
  ]
  const problems = errorsFirst(all).map((problem) => publicProblem(problem, mask))
  const running = await lease
  const tiers = {
    project,
    git: await git,
    runtime,
    config: outline.config,
    plugins,
    declarations,
    environment,
    lastBoot,
    app: app.isBuiltIn && !running.value ? NO_PROJECT : running,
    ...(withTree && { tree: (await import('./tiers/config.ts')).treeTier(app, mask, found.tree) }),
  }
  return { version: SNAPSHOT_VERSION, ...tiers, problems }
}

/**
 * From a subfolder the `.env` files are found, but not the declarations that name their secrets.
 */
export function withheldFromSubfolder<Found extends KnownEnv>(app: App, found: Found): Found {
  if (exists(app.config)) return found
  const isFromAbove = Object.values(found.env.variables)
    .flatMap(({ origin, shadowed }) => [origin, ...shadowed])
    .some(({ layer, file }) => layer === 'project' && dirname(file!) !== dirname(app.config))
  if (!isFromAbove) return found
  const withheld = withoutDeclarations(found.env, unavailable('unknown without the config'))
  return { ...found, ...withheld, described: undefined }
}

/** The cache keeps a problem's code and place, and none of its text. */
function rememberedProblem({ specifier, source, problem }: Entry, checker: string): Problem[] {
  if (!problem) return []
  const message = `${specifier} had the problem ${problem.code} at the last check`
  return [
    {
      ...problem,
      message,
      hint: `run "${checker} check" for the details`,
      position: source,
      entry: specifier,
    },
  ]
}

/**
 * Only the fields of the stored format. The cause stays for `CORDIS_DEBUG`, where JSON misses it.
 */
function publicProblem(problem: Problem, mask: Mask): Problem {
  const { code, severity, message, hint, position, entry, cause, secrets } = problem
  return maskProblem({ code, severity, message, hint, position, entry, cause, secrets }, mask)
}

/** Runs no project code and writes nothing. `known` is unmasked, for `enter` to export from. */
export async function resolveFast(
  app: App,
  wanted?: Wanted,
): Promise<{ snapshot: Snapshot; known: KnownEnv & { env: LoadedEnv } }> {
  let known!: KnownEnv & { env: LoadedEnv }
  const snapshot = await resolveSnapshot(
    app,
    () => (known = withheldFromSubfolder(app, findFast(app))),
    wanted,
  )
  return { snapshot, known }
}

/**
 * The files say where the cache is, and the cache what is declared. So that takes a second pass.
 */
export function findFast(app: App): KnownEnv & { env: LoadedEnv } {
  const readFile = readingOnce()
  const env = gatherEnv({ ...app, readFile })
  const declarations = cachedDeclarations(app, new Cache(env.stateDir))
  if (declarations.status === 'resolved' && app.declarations)
    return { ...withDeclarations(env, declarations, describeDeclarations(app.declarations)), env }
  if (declarations.status !== 'cached') return withoutDeclarations(env, declarations)
  const placeholders = placeholderDeclarations(declarations.value)
  return withoutDeclarations(
    gatherEnv({ ...app, readFile, declarations: placeholders }),
    declarations,
  )
}
