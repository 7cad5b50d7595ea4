import { pathToFileURL } from 'node:url'
import { Group, Loader } from '@cordisjs/plugin-loader'
import { folderUrl } from '../config/path.ts'
import { placeOf } from '../config/place.ts'
import { ROOT_ID } from '../diagnose/record.ts'
import { throwSite } from '../report/cause.ts'
import { nextTurn } from '../system/wait.ts'
import { ConfigTree, type TreeHost } from './config-tree.ts'
import { type Imported, importPlugin, type PluginSources } from './import-plugin.ts'
import { ImportQueue } from './import-queue.ts'
import type { Tracker } from './tracker.ts'

export interface MountOptions
  extends Pick<TreeHost, 'composition' | 'reporter'>, Pick<PluginSources, 'installs' | 'load'> {
  builtins?: Record<string, unknown>
}

/** Mounts the loader with our builtins and our way of importing. No entry is mounted yet. */
export async function mountLoader(tracker: Tracker, options: MountOptions): Promise<void> {
  const { ctx } = tracker
  const builtins: Record<string, unknown> = Object.create(null)
  const host: TreeHost = {
    ...options,
    stacks: tracker.stacks,
    importFor: importer(tracker, { ...options, builtins, queue: new ImportQueue() }),
  }

  class Include extends ConfigTree {
    readonly host = host
  }

  class BootLoader extends Loader {
    override builtins = Object.assign(
      builtins,
      { include: Include, group: Group },
      options.builtins,
    )

    // The loader asks once for each entry, and its own answer scans every entry.
    override getTasks(): Promise<void>[] {
      return tracker.entryTasks() ?? super.getTasks()
    }

    override import(specifier: string, token?: object): Promise<unknown> {
      return host.importFor(this, specifier, token)
    }
  }

  ctx.baseUrl = new URL('.', pathToFileURL(options.composition.source.config)).href
  await ctx.plugin(Object.defineProperty(BootLoader, 'name', { value: 'Loader' }))
}

export async function mountConfig({ ctx }: Tracker, configFile: string): Promise<void> {
  const entry = {
    id: ROOT_ID,
    name: 'cordis:include',
    config: { path: pathToFileURL(configFile).href },
  }
  await ctx.loader.create(entry)
}

function importer(tracker: Tracker, sources: PluginSources): TreeHost['importFor'] {
  // A tree cannot be disposed while it waits for an import, and an import may never end.
  const unfinished = new Set<(imported: undefined) => void>()
  void tracker.disposal.then(() => unfinished.forEach((giveUp) => giveUp(undefined)))

  return async (tree, specifier, token) => {
    const entry = tracker.entryFor(token)
    if (entry) tracker.busyEntries?.add(entry)
    const place = entry && placeOf(entry.options)
    if (place?.baseFolder) entry!.ctx.baseUrl = folderUrl(place.baseFolder)
    const onResolved = entry && ((url: string) => void tracker.urls.set(entry, url))
    const imported = tracker.isDisposed
      ? undefined
      : await new Promise<Imported | undefined>((resolve) => {
          unfinished.add(resolve)
          void importPlugin(specifier, tree.ctx.baseUrl!, { ...sources, onResolved }, place).then(
            async (result) => {
              // In a turn of its own, no other plugin's code runs while stacks are paused.
              await nextTurn()
              unfinished.delete(resolve)
              resolve(result)
            },
          )
        })
    if (!imported) throw new Error(`${specifier} was not loaded, because the app is stopping`)
    if (entry) tracker.imports.set(entry, imported)
    if (imported.failure) {
      tracker.emit('failure')
      const { cause, text } = imported.failure
      const error = cause instanceof Error ? cause : new Error(`${specifier} ${text}`)
      if (!entry) throw withPlace(error, text)
      tracker.logged.markExplained(error)
      throw error
    }
    if (entry) tracker.stacks.pause()
    // Wrapped, so that the loader's own choice among exports changes nothing.
    return { default: imported.plugin }
  }
}

/**
 * An import for no entry gets no record, and plugin-hmr only logs its error. A module's syntax error
 * does not name its file, as `text` does.
 */
function withPlace(error: Error, text: string): Error {
  if (!(error instanceof SyntaxError) || throwSite(error)) return error
  return Object.assign(new SyntaxError(`a plugin ${text}`), { stack: error.stack })
}
