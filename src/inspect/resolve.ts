import { existsSync } from 'node:fs'
import { dirname } from 'node:path'
import type { Environment } from '../env/layers.ts'
import { isFatal, type Problem } from '../report/problem.ts'
import { Cache } from './cache.ts'
import { type Entry, type Snapshot, SNAPSHOT_VERSION, unavailable } from './snapshot.ts'
import { appTier } from './tiers/app.ts'
import { environmentTier, type KnownEnv, maskerOf } from './tiers/environment.ts'
import { gitTier } from './tiers/git.ts'
import { projectTiers } from './tiers/project.ts'

/** Which app, and how it would be launched. */
export interface Target {
  binName: string
  /** An absolute path. */
  config: string
  launch: Environment
  cwd?: string
  mode?: string
  overrides?: Environment
}

/** What a resolution found out for itself. Whatever it leaves out comes from cheap files or from the cache. */
export interface Findings extends KnownEnv, Partial<Pick<Snapshot, 'plugins' | 'lastBoot' | 'app'>> {
  /** Given by a full resolution, which reads the config afresh. */
  cache?: Cache
  /** These take the place of the config's static problems and the cached ones. */
  treeProblems?: Problem[]
  moreProblems?: Problem[]
}

/** The one resolver. The fast, full and live resolutions differ only in `find`. */
export async function resolveSnapshot(target: Pick<Target, 'config' | 'launch'>, find: () => Findings | Promise<Findings>): Promise<Snapshot> {
  const git = gitTier(dirname(target.config), target.launch)
  const found = withoutGuessedDeclarations(target.config, await find())
  const { env, declarations, cache = new Cache(env.stateDir) } = found
  const app = found.app ?? appTier(env.stateDir)
  const mask = maskerOf(found)

  const cached = found.cache ? undefined : cache.read('config')
  const outline = cached?.value ? { config: cached, problems: [] } : (await import('./tiers/config.ts')).configTier(target.config, cache, mask)
  const { plugins = cache.read('plugins', env.mode), lastBoot = cache.read('lastBoot', env.mode) } = found
  const { environment, problems: envProblems } = environmentTier(found, mask)
  const { project, runtime, problems: projectProblems } = projectTiers(target.config, mask)

  const treeProblems = found.treeProblems ?? [...outline.problems, ...plugins.value?.entries.flatMap(rememberedProblem) ?? []]
  const all = [...found.moreProblems ?? [], ...envProblems, ...treeProblems, ...projectProblems, ...[cache.problem ?? []].flat()]
  const problems = [...all.filter(isFatal), ...all.filter((problem) => !isFatal(problem))].map((problem) => masked(problem, mask))
  const tiers = { project, git: await git, runtime, config: outline.config, plugins, declarations, environment, lastBoot, app: await app }
  return { version: SNAPSHOT_VERSION, ...tiers, problems }
}

/** From a subfolder the search finds the project's `.env` files, but not the config, beside which their secrets are declared. */
function withoutGuessedDeclarations(config: string, found: Findings): Findings {
  if (found.isApplied || existsSync(config)) return found
  const origins = Object.values(found.env.variables).flatMap(({ origin, shadowed }) => [origin, ...shadowed])
  const isAstray = origins.some(({ layer, file }) => layer === 'project' && dirname(file!) !== dirname(config))
  return isAstray ? { ...found, declarations: unavailable('unknown without the config'), fields: undefined } : found
}

/** The cache keeps a problem's code and place, and none of its text. */
function rememberedProblem({ specifier, source, problem }: Entry): Problem[] {
  if (!problem) return []
  const message = `${specifier} had the problem ${problem.code} at the last check`
  return [{ ...problem, message, hint: 'run "cordis-boot check" for the details', position: source, entry: specifier }]
}

/** The cause stays for `CORDIS_DEBUG`, where JSON does not see it. */
function masked({ code, severity, message, hint, position, entry, cause }: Problem, mask: (text: string) => string): Problem {
  const problem = { code, severity, message: mask(message), hint: hint && mask(hint), position, entry: entry && mask(entry) }
  return Object.defineProperty(problem, 'cause', { value: cause })
}
