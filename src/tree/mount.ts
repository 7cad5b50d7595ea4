// Makes the root context, and mounts the loader and the config on it. Importing this loads cordis.

import { dirname } from 'node:path'
import { fileURLToPath, pathToFileURL } from 'node:url'
import { type EntryOptions, Group, Loader } from '@cordisjs/plugin-loader'
import { Context } from 'cordis'
import { AFTER_PRELUDE } from '../config/boilerplate.ts'
import { ROOT_ID } from '../config/entry.ts'
import type { IncludeConfig } from '../config/include.ts'
import { folderUrl, packageNameOf } from '../config/path.ts'
import { placeOf } from '../config/place.ts'
import { envState } from '../env/state.ts'
import { ENV_PLUGIN } from '../env/tree-facts.ts'
import { describeCause } from '../report/cause.ts'
import { formatPosition } from '../report/line.ts'
import type { Reporter } from '../report/reporter.ts'
import { redactorOf } from '../report/secrets/redactor.ts'
import type { Environment } from '../system/folders.ts'
import { syntaxSite } from '../system/import-error.ts'
import { Composition } from './composition.ts'
import { ConfigTree, type TreeHost } from './config-tree.ts'
import { setExpressionGlobal } from './cordis/hooks.ts'
import { assertUsable } from './cordis/internals.ts'
import { provideEnv } from './expressions.ts'
import { LoaderHold } from './hold.ts'
import {
  type Imported,
  importPlugin,
  INSPECT,
  installsOf,
  type PluginSources,
} from './imports/import-plugin.ts'
import { ImportQueue } from './imports/import-queue.ts'
import { type LoggedErrorListener, Logs } from './logs.ts'
import { Tracker } from './tracker.ts'

export { Composition, installsOf }

export interface MountOptions extends Pick<TreeHost, 'composition' | 'reporter' | 'edits'> {
  /** While it gives true, no plugin is told that the tree is up. */
  isFailing: () => boolean
  prepare?: (ctx: Context) => unknown
  import?: (url: string) => Promise<unknown>
  builtins?: Record<string, unknown>
  resolveFrom?: string | URL | readonly (string | URL)[]
  /** Takes the place of `process.env` in `!!js`. */
  variables?: Environment
  /** What `env` is in `!!js`. */
  typedEnv: object
  /** Times each import. By default, only an app that serves its own status does. */
  isTimed?: boolean
}

/** An empty root context that is being watched. Throws if this cordis lacks what we need. */
export function createRoot(
  reporter: Reporter,
  onLoggedError?: LoggedErrorListener,
): { tracker: Tracker; logs: Logs } {
  const ctx = new Context()
  assertUsable(ctx)
  const tracker = new Tracker(ctx)
  redactorOf(ctx, reporter.redactor).watchConfigs(() => tracker.configs())
  return { tracker, logs: new Logs(tracker, reporter, onLoggedError) }
}

/** Mounts the loader, runs `prepare`, and mounts the config. Its entries then start by themselves. */
export async function mount(tracker: Tracker, options: MountOptions): Promise<void> {
  const { ctx } = tracker
  const { variables, composition, edits } = options
  const configUrl = pathToFileURL(composition.source.config)
  const hold = new LoaderHold(tracker, options.isFailing)
  ctx.baseUrl = new URL('.', configUrl).href
  if (variables)
    setExpressionGlobal(ctx, 'process', Object.create(process, { env: { value: variables } }))

  const { BootLoader, host } = loaderFor(tracker, hold, options)
  edits.watchFibers(ctx)
  await ctx.plugin(BootLoader)
  provideEnv(ctx, options.typedEnv)
  await options.prepare?.(ctx)
  if (tracker.isDisposed) return
  const config = { path: configUrl.href }
  const { root } = ctx.loader
  if (composition.outline.entries.some((entry) => entry.options[AFTER_PRELUDE])) {
    // As under the boilerplate's own launcher, the outermost include is the app's.
    new ConfigTree(root.ctx, config, host).mountIn(root)
  } else {
    await ctx.loader.create({ id: ROOT_ID, name: 'cordis:include', config } as EntryOptions)
  }
  edits.watchTree(root.tree)
  void hold.wakeWaiters()
}

/** The loader, with our builtins and our way of importing. */
function loaderFor(
  tracker: Tracker,
  hold: LoaderHold,
  options: MountOptions,
): { BootLoader: typeof Loader; host: TreeHost } {
  const builtins: Record<string, unknown> = Object.create(null)
  tracker.sources = { builtins, installs: installsOf(options.resolveFrom) }
  const { userPatch } = options.composition.source
  const sources: PluginSources = {
    ...tracker.sources,
    queue: new ImportQueue(options.isTimed ?? showsTimes(options.composition)),
    // A mock of vitest's throws at any export that it lacks, and its copy does not.
    load: options.import && (async (url) => ({ ...Object(await options.import!(url)) })),
  }
  const importFor = importer(tracker, sources, userPatch && dirname(userPatch))
  const host: TreeHost = { ...options, importFor }

  class Include extends ConfigTree {
    constructor(ctx: Context, config: IncludeConfig) {
      super(ctx, config, host)
    }
  }

  class BootLoader extends Loader {
    override builtins = Object.assign(
      builtins,
      { include: Include, group: Group },
      options.builtins,
    )

    // Called through a context, `this.ctx` is the caller's.
    override getTasks(): Promise<void>[] {
      return hold.tasksFor(this.ctx.fiber) ?? super.getTasks()
    }

    override import(specifier: string, token?: object): Promise<unknown> {
      return importFor(this, specifier, token)
    }
  }

  return { BootLoader: Object.defineProperty(BootLoader, 'name', { value: 'Loader' }), host }
}

function showsTimes({ outline }: Composition): boolean {
  return outline.entries.some(
    ({ options: { name, disabled, config } }) =>
      name === INSPECT && disabled !== true && Object(config).routes !== 'health',
  )
}

/** `userFolder` has the user's own packages, which an entry that is created at run time may name. */
function importer(
  tracker: Tracker,
  sources: PluginSources,
  userFolder?: string,
): TreeHost['importFor'] {
  // A tree cannot be disposed while it waits for an import, and an import may never end.
  const unfinished = new Set<(imported: undefined) => void>()
  void tracker.disposal.then(() => unfinished.forEach((giveUp) => giveUp(undefined)))
  const untilDisposal = (importing: Promise<Imported>): Promise<Imported | undefined> =>
    new Promise((resolve) => {
      unfinished.add(resolve)
      void importing.then(resolve).then(() => unfinished.delete(resolve))
    })

  return async (tree, specifier, token) => {
    const entry = tracker.entryFor(token)
    if (entry) tracker.busyEntries?.add(entry)
    const place = entry && placeOf(entry.options)
    if (place?.baseFolder) entry!.ctx.baseUrl = folderUrl(place.baseFolder)
    // It sets only what is unset, so what the one-file `loadEnv` took from its folder must go first.
    if (entry && specifier === ENV_PLUGIN)
      envState.withdraw(fileURLToPath(new URL('.env', entry.ctx.baseUrl)))
    const onResolved = entry && ((url: string) => void tracker.urls.set(entry, url))
    const imported =
      !tracker.isDisposed &&
      (await untilDisposal(
        importPlugin(
          specifier,
          tree.ctx.baseUrl!,
          { ...sources, onResolved },
          place ?? { packageFolder: packageNameOf(specifier) && userFolder },
        ),
      ))
    if (!imported) throw new Error(`${specifier} was not loaded, because the app is stopping`)
    if (entry) tracker.imports.set(entry, imported)
    if (imported.hiddenExport || imported.isCordis3Service) tracker.emit('warning')
    // Wrapped, so that the loader's own choice among exports changes nothing.
    if (!imported.fault) return { default: imported.plugin }

    tracker.emit('failure')
    const error = errorOf(imported)
    if (!entry) throw withSite(error, imported)
    tracker.logged.markExplained(error)
    throw error
  }
}

function errorOf({ specifier, fault }: Imported): Error {
  const cause = fault!.kind === 'threw' ? fault!.thrown : undefined
  return cause instanceof Error ? cause : new Error(`${specifier} gives no plugin`, { cause })
}

/** An import for no entry gets no record. plugin-hmr only logs its error, which names no file. */
function withSite(error: Error, { url }: Imported): Error {
  const site = syntaxSite(url!, error)
  if (!site) return error
  const message = `a plugin failed to import: ${describeCause(error)} (${formatPosition(site)})`
  return Object.assign(new SyntaxError(message), { stack: error.stack })
}
