// Makes the root context, and mounts the loader and the config on it. Importing this loads cordis.

import { dirname } from 'node:path'
import { pathToFileURL } from 'node:url'
import { type Entry, type EntryOptions, Group, Loader } from '@cordisjs/plugin-loader'
import { Context } from 'cordis'
import { AFTER_PRELUDE } from '../config/boilerplate.ts'
import { ROOT_ID } from '../config/entry.ts'
import type { IncludeConfig } from '../config/include.ts'
import { folderUrl } from '../config/path.ts'
import { placeOf } from '../config/place.ts'
import { describeCause } from '../report/cause.ts'
import { formatPosition } from '../report/line.ts'
import type { Reporter } from '../report/reporter.ts'
import { redactorOf } from '../report/secrets/redactor.ts'
import { packageNameOf } from '../system/folders.ts'
import { syntaxSite } from '../system/import-error.ts'
import type { Deadlines } from '../system/wait.ts'
import { Composition } from './composition.ts'
import { ConfigTree, type TreeHost } from './config-tree.ts'
import { setExpressionGlobal } from './cordis/hooks.ts'
import { assertUsable } from './cordis/internals.ts'
import { provideEnv } from './expressions.ts'
import { fallbackUrlsOf, type Imported, importPlugin } from './imports/import-plugin.ts'
import { ImportQueue } from './imports/import-queue.ts'
import { LoaderGate } from './loader-gate.ts'
import { type LoggedErrorListener, Logs } from './logs.ts'
import { watchPluginWork } from './plugin-work.ts'
import { Tracker } from './tracker.ts'

export { Composition, fallbackUrlsOf }

/** What makes up one boot. */
export interface BootParts {
  tracker: Tracker
  logs: Logs
  reporter: Reporter
  composition: Composition
  deadlines: Deadlines
  /** Milliseconds for the whole tree to start. */
  timeout: number
  strict: boolean
}

interface MountOptions extends Pick<TreeHost, 'edits'> {
  /** While it returns true, `loader.await()` keeps waiting. */
  isFailing: () => boolean
  /** Called before an entry's plugin is imported. */
  beforeImport: (entry: Entry) => void
  prepare?: (ctx: Context) => unknown
  import?: (url: string) => Promise<unknown>
  builtins?: Record<string, unknown>
  resolveFrom?: string | URL | readonly (string | URL)[]
  /** What `env` is in `!!js`. */
  typedEnv: object
  /** Times each import. */
  isTimed?: boolean
}

/** An empty root context that is being watched. Throws if this cordis lacks what we need. */
export function createRoot(
  reporter: Reporter,
  onLoggedError?: LoggedErrorListener,
): Pick<BootParts, 'tracker' | 'logs'> {
  const ctx = new Context()
  assertUsable(ctx)
  const tracker = new Tracker(ctx)
  watchPluginWork(tracker)
  redactorOf(ctx, reporter.redactor).watchConfigs(() => tracker.configs())
  return { tracker, logs: new Logs(tracker, reporter, onLoggedError) }
}

/** Mounts the loader, runs `prepare`, and mounts the config. Its entries then start by themselves. */
export async function mount(parts: BootParts, options: MountOptions): Promise<void> {
  const { tracker, composition, deadlines } = parts
  const { ctx } = tracker
  const { edits } = options
  const { variables, config: configFile } = composition.source
  const configUrl = pathToFileURL(configFile)
  const gate = new LoaderGate(tracker, options.isFailing, deadlines.children)
  const builtins: Record<string, unknown> = Object.create(null)
  const host: TreeHost = { ...parts, edits, importFor: createImporter(parts, builtins, options) }

  class Include extends ConfigTree {
    constructor(parent: Context, config: IncludeConfig) {
      super(parent, config, host)
    }
  }
  Object.assign(builtins, { include: Include, group: Group }, options.builtins)

  class BootLoader extends Loader {
    override builtins = builtins

    // Called through a context, `this.ctx` is the caller's.
    override getTasks(): Promise<void>[] {
      return tracker.isBooting ? gate.tasksFor(this.ctx.fiber) : super.getTasks()
    }

    override import(specifier: string, token?: object): Promise<unknown> {
      return host.importFor(this, specifier, token)
    }
  }

  ctx.baseUrl = new URL('.', configUrl).href
  if (variables)
    setExpressionGlobal(ctx, 'process', Object.create(process, { env: { value: variables } }))
  edits.watchFibers(ctx)
  await ctx.plugin(Object.defineProperty(BootLoader, 'name', { value: 'Loader' }))
  provideEnv(ctx, options.typedEnv)
  await options.prepare?.(ctx)
  if (tracker.isDisposed) return
  const config = { path: configUrl.href }
  const { root } = ctx.loader
  if (composition.outline.entries.some((entry) => entry.options[AFTER_PRELUDE])) {
    // The config of cordis's boilerplate includes the app's file, and its web UI edits the outermost
    // include. That must be the app's file, so we put no include of our own around it.
    new ConfigTree(root.ctx, config, host).mountIn(root)
  } else {
    await ctx.loader.create({ id: ROOT_ID, name: 'cordis:include', config } as EntryOptions)
  }
  edits.watchTree(root.tree)
  void gate.wakeWaitersWhenOpen()
}

/** The loader's `import`, which notes each result in the tracker. */
function createImporter(
  { tracker, composition }: BootParts,
  builtins: Record<string, unknown>,
  options: MountOptions,
): TreeHost['importFor'] {
  const { userPatch } = composition.source
  const sources = {
    builtins,
    fallbackUrls: fallbackUrlsOf(options.resolveFrom),
    queue: new ImportQueue(options.isTimed),
    // A module that vitest mocks throws when a missing export is read, so we read a plain copy.
    load: options.import && (async (url: string) => ({ ...Object(await options.import!(url)) })),
  }

  async function load(specifier: string, baseUrl: string, entry?: Entry): Promise<Imported> {
    const place = entry && placeOf(entry.options)
    if (entry) {
      tracker.noteChanged(entry)
      if (place?.baseFolder) entry.ctx.baseUrl = folderUrl(place.baseFolder)
      options.beforeImport(entry)
    }
    const onResolved = entry && ((url: string) => void tracker.urls.set(entry, url))
    // An entry that is created at run time may name a package that the user has installed.
    const packageFolder = packageNameOf(specifier) && userPatch && dirname(userPatch)
    return importPlugin(specifier, baseUrl, { ...sources, onResolved }, place ?? { packageFolder })
  }

  return async (tree, specifier, token) => {
    const entry = tracker.entryFor(token)
    // A tree cannot be disposed while it waits for an import, and an import may never end.
    const imported =
      !tracker.isDisposed &&
      (await Promise.race([load(specifier, tree.ctx.baseUrl!, entry), tracker.disposal]))
    if (!imported) throw new Error(`${specifier} was not loaded, because the app is stopping`)
    if (entry) tracker.imports.set(entry, imported)
    if (imported.hiddenExport || imported.isCordis3Service) tracker.emit('warning')
    // Wrapped, so that the loader's own choice among exports changes nothing.
    if (!imported.fault) return { default: imported.plugin }

    tracker.emit('failure')
    const cause = imported.fault.kind === 'threw' ? imported.fault.thrown : undefined
    const error =
      cause instanceof Error ? cause : new Error(`${specifier} gives no plugin`, { cause })
    if (!entry) throw withSite(error, imported)
    tracker.hideFromLog(error)
    throw error
  }
}

/** An import for no entry gets no record. plugin-hmr only logs its error, which names no file. */
function withSite(error: Error, { url }: Imported): Error {
  const site = syntaxSite(url!, error)
  if (!site) return error
  const message = `a plugin failed to import: ${describeCause(error)} (${formatPosition(site)})`
  return Object.assign(new SyntaxError(message), { stack: error.stack })
}
