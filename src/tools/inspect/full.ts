// Has a worker run the project's code, and caches what it finds.

import { dirname, join } from 'node:path'
import { type App, declaringFilesOf } from '../../app/app.ts'
import { isFatal } from '../../report/problem.ts'
import type { Job, Result } from '../worker/protocol.ts'
import { runWorker, type WorkerOptions } from '../worker/spawn.ts'
import { Cache, declarationsKey, treeKey } from './cache.ts'
import { findInFiles, type Findings, withheldInSubfolder } from './resolve.ts'
import { type Entry, resolved, unavailable } from './snapshot.ts'
import { declarationsTier } from './tiers/declarations.ts'
import { withoutDeclarations } from './tiers/environment.ts'
import { projectManifest } from './tiers/project.ts'

/** An install changes one of these, which saves stamping every file in node_modules. */
const INSTALL_FILES = [
  'package.json',
  'package-lock.json',
  'pnpm-lock.yaml',
  'yarn.lock',
  'node_modules/.package-lock.json',
]

export interface FindOptions extends WorkerOptions, Partial<Pick<Job, 'kind' | 'withTree'>> {
  writesCache?: boolean
}

/** If the worker gives no result, the findings are those of the files alone. */
export async function findInWorker(app: App, options: FindOptions = {}): Promise<Findings> {
  const { kind = 'check', writesCache = true, withTree, output = 'stderr', signal } = options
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
  const { env, declarations, checked, boot, problems } = result
  if (!declarations) {
    const lost = unavailable('the declarations failed to load')
    return { ...withoutDeclarations(env, lost), cache, plugins: lost, workerProblems: problems }
  }

  const root = dirname(projectManifest(app.config) ?? app.config)
  const installFiles = INSTALL_FILES.map((name) => join(root, name))
  const { described, modules } = declarations
  const tier = declarationsTier(app, described)
  const tierInputs = [
    ...app.declarationFiles,
    ...declaringFilesOf(app),
    ...modules,
    ...installFiles,
  ]
  cache.write('declarations', tier, tierInputs, declarationsKey(app))
  const found: Findings = { env, declarations: tier, described, cache }
  if (!checked && problems.length === 0) return found

  found.treeProblems = problems
  if (!checked) return { ...found, plugins: unavailable('cordis failed to import') }
  const { entries, files, tree } = checked
  const pluginInputs = [
    ...files,
    ...inputs.filter((file) => !app.declarationFiles.includes(file)),
    ...(entries ?? []).flatMap(filesOf),
    ...installFiles,
  ]
  const plugins = entries
    ? resolved({ file: app.config }, { entries })
    : unavailable('the config has an error')
  if (entries) cache.write('plugins', plugins, pluginInputs, treeKey(app))
  if (!boot) return { ...found, plugins, tree }

  const source = { command: `${cache.checkCommand} --boot` }
  const lastBoot = resolved(source, { ...boot, ok: !problems.some(isFatal) })
  cache.write('lastBoot', lastBoot, [...pluginInputs, ...tierInputs, ...env.files], treeKey(app))
  return { ...found, plugins, lastBoot }
}

/** Its module, and the package.json that gave its version. */
function filesOf({ module, version }: Entry): string[] {
  const manifest = version?.source as { file: string } | undefined
  return [module, manifest?.file].filter((file) => file !== undefined)
}
