import { dirname, join } from 'node:path'
import { type App, declaringFilesOf } from '../../app/app.ts'
import { isFatal } from '../../report/problem.ts'
import type { Job, Result } from '../worker/protocol.ts'
import { runWorker, type WorkerOptions } from '../worker/spawn.ts'
import { Cache, declarationsKey, treeKey } from './cache.ts'
import { findFast, type Findings, resolveSnapshot, withheldFromSubfolder } from './resolve.ts'
import { type Entry, resolved, type Snapshot, unavailable, UNREADABLE } from './snapshot.ts'
import { declarationsTier } from './tiers/declarations.ts'
import { entryDescriber } from './tiers/entries.ts'
import { maskerOf, withDeclarations, withoutDeclarations } from './tiers/environment.ts'
import { projectManifest } from './tiers/project.ts'

/** An install changes one of these, which saves stamping every file in node_modules. */
const INSTALL_FILES = [
  'package.json',
  'package-lock.json',
  'pnpm-lock.yaml',
  'yarn.lock',
  'node_modules/.package-lock.json',
]

export interface FullOptions extends WorkerOptions {
  kind: Job['kind']
  writesCache: boolean
  withTree?: boolean
}

/** Has a worker run the project's code. If the worker fails, the snapshot is a fast one. */
export function resolveFull(
  app: App,
  { kind, writesCache, withTree, output = 'stderr', signal }: FullOptions,
): Promise<Snapshot> {
  async function find(): Promise<Findings> {
    // Rounded up, since a file's times have fractions. The worker reads nothing that soon.
    const began = Date.now() + 1
    const job = { kind, app, listsModules: writesCache, withTree }
    const { result, failure } = await runWorker(job, { output, signal })
    if (!result) return { ...findFast(app), moreProblems: [failure!] }
    const cache = new Cache(result.env.stateDir, writesCache ? began : undefined)
    return {
      ...findingsOf(app, result, cache),
      ...(failure && { moreProblems: [failure] }),
      tree: result.preview?.tree,
    }
  }

  return resolveSnapshot(app, async () => withheldFromSubfolder(app, await find()), { withTree })
}

/** Turns a worker's result into tiers, and caches each with the files that it depends on. */
function findingsOf(app: App, result: Result, cache: Cache): Findings {
  const { config } = app
  const { env, declarations, preview, boot, problems } = result
  if (!declarations) {
    const lost = unavailable('the declarations failed to load')
    return { ...withoutDeclarations(env, lost), cache, plugins: lost, moreProblems: problems }
  }

  const root = dirname(projectManifest(config) ?? config)
  const installFiles = INSTALL_FILES.map((name) => join(root, name))
  const declarationInputs = [
    ...app.declarationFiles,
    ...declaringFilesOf(app),
    ...declarations.modules,
  ]
  const { described } = declarations
  const found = { ...withDeclarations(env, declarationsTier(app, described), described), cache }
  cache.write(
    'declarations',
    found.declarations,
    [...declarationInputs, ...installFiles],
    declarationsKey(app),
  )
  if (!preview) {
    return problems.length > 0
      ? { ...found, plugins: unavailable('cordis failed to import'), treeProblems: problems }
      : found
  }

  const entriesOf = entryDescriber(maskerOf(found))
  const entries = entriesOf(preview.entries)
  const modules = preview.modules.filter((file) => !app.declarationFiles.includes(file))
  const pluginInputs = [...preview.files, ...modules, ...entries.flatMap(filesOf), ...installFiles]
  const plugins = preview.isReadable ? resolved({ file: config }, { entries }) : UNREADABLE
  if (plugins.value) cache.write('plugins', plugins, pluginInputs, treeKey(app))
  if (!boot) return { ...found, plugins, treeProblems: problems }

  const lastBoot = resolved(
    { command: `${app.bin ? app.name : 'cordis-boot'} check --boot` },
    { at: boot.at, ok: !problems.some(isFatal), ms: boot.ms, entries: entriesOf(boot.entries) },
  )
  cache.write(
    'lastBoot',
    lastBoot,
    [...pluginInputs, ...declarationInputs, ...env.files],
    treeKey(app),
  )
  return { ...found, plugins, lastBoot, treeProblems: problems }
}

function filesOf({ module, version }: Entry): string[] {
  return [module, (version?.source as { file?: string } | undefined)?.file].filter(
    (file) => file !== undefined,
  )
}
