// Mounts the entries of one config file, and updates them when the file changes. It takes the place of
// plugin-include, which rewrites the user's file. This one only reads: edit/ does the writing.

import { fileURLToPath, pathToFileURL } from 'node:url'
import { type Entry, type EntryGroup, type EntryOptions, EntryTree } from '@cordisjs/plugin-loader'
import { type Context, type Fiber, Service } from 'cordis'
import { AFTER_PRELUDE } from '../config/boilerplate.ts'
import {
  type ConfigEntry,
  isGroup,
  isMap,
  membersOf,
  ROOT_ID,
  withMembers,
} from '../config/entry.ts'
import type { IncludeConfig, Inclusion } from '../config/include.ts'
import { findFile } from '../config/path.ts'
import { placeOf, setPlace } from '../config/place.ts'
import { groupBy } from '../report/collections.ts'
import type { Reporter } from '../report/reporter.ts'
import type { Composition } from './composition.ts'
import { ancestorsOf, pendingImport } from './cordis/internals.ts'

/** What the trees of one boot share. */
export interface TreeHost {
  reporter: Reporter
  composition: Composition
  edits: { watchTree(tree: EntryTree): void; watchFibers(ctx: Context): void }
  importFor(tree: EntryTree, specifier: string, token?: object): Promise<unknown>
}

interface Hmr {
  watch?(file: string, onChange: () => unknown): unknown
}

export class ConfigTree extends EntryTree {
  static inject = ['loader']
  readonly host: TreeHost
  readonly filename: string
  config: IncludeConfig
  /** The file's running entries, each with the id of its group. */
  private parentIds = new Map<ConfigEntry, string>()
  /** What was created or moved at run time, with the id of its group. An edit keeps these. */
  private readonly added = new Map<string, { entry: ConfigEntry; parentId: string }>()
  /** The ids of the file's entries that were removed or moved at run time. */
  private readonly removed = new Set<string>()
  private lastId = 0
  private applying = Promise.resolve()

  constructor(ctx: Context, config: IncludeConfig, host: TreeHost) {
    super(ctx)
    this.host = host
    host.edits.watchTree(this)
    if (typeof config?.path !== 'string') throw new TypeError('its "path" is not text')
    this.config = config
    this.enableLogs = config.enableLogs ?? ctx.fiber.entry?.parent.tree.enableLogs
    this.filename = findFile(config.path, [fileURLToPath(this.ctx.baseUrl!)])
    this.ctx.baseUrl = new URL('.', pathToFileURL(this.filename)).href
    // `next` would restart the include. A new config for the same file needs only a refresh.
    ctx.on('internal/update', (updated: IncludeConfig, next) => {
      if (updated.path !== this.config.path) return next()
      this.config = updated
      return this.refresh()
    })
    ctx.inject(['hmr'], (inner) => this.watch(inner.get('hmr') as Hmr))
  }

  async *[Service.init](): AsyncGenerator<() => void> {
    const { entry } = this.ctx.fiber
    if ((entry?.options as ConfigEntry | undefined)?.[AFTER_PRELUDE])
      await awaitEarlierSiblings(entry!)
    const { composition, reporter } = this.host
    // If it has waited for a service, that service may have written the file meanwhile.
    const hasWaited = this.fiberChain().some((fiber) => fiber.entry?.options.inject)
    const { entries, problems } = composition.take(this.inclusion(), hasWaited)
    if (problems.length > 0) throw reporter.error(problems)
    const update = (): Promise<void> => this.reapply(false)
    composition.updaters.add(update)
    yield () => void composition.updaters.delete(update)
    yield () => this.root.stop()
    await this.apply(entries)
  }

  /** Mounts the file's entries in the loader's own group, with no entry for the file. */
  mountIn(group: EntryGroup): void {
    const { composition } = this.host
    composition.rootTree = this
    this.root = group
    this.store = group.tree.store
    composition.updaters.add(() => this.reapply(false))
    void this.apply(composition.take(this.inclusion(), false).entries)
  }

  /** The tree of the file that holds an entry, if that is one of the config's files. */
  static of(entry: Entry, { rootTree }: Composition): ConfigTree | undefined {
    const { tree } = entry.parent
    if (tree instanceof ConfigTree) return tree.isOfConfig() ? tree : undefined
    // In the loader's own group, only the entries that `mountIn` read from the config have a place.
    return placeOf(entry.options) ? (rootTree as ConfigTree | undefined) : undefined
  }

  /** Call once the file agrees with the running tree on where this entry is, or that it is gone. */
  noteSaved(entry: ConfigEntry): void {
    this.added.delete(entry.id!)
    this.removed.delete(entry.id!)
    for (const one of withMembers([entry])) {
      const group = this.store[one.id!]?.parent
      if (group) this.parentIds.set(one, this.idOf(group))
      else this.parentIds.delete(one)
    }
  }

  /** Brings the tree up to date with the file. */
  refresh(): Promise<void> {
    return this.reapply(true)
  }

  /** The loader calls this for each change at run time. Until that is saved, it outlasts a reload. */
  commit(change: Parameters<EntryTree['commit']>[0]): void {
    const { id, group, options, legacy: oldOptions, from: oldGroup } = change
    // Only a move has an old group. It is a removal from that one, and an addition to another.
    const isRemoval = !options || oldGroup
    const isAddition = options && (!oldOptions || oldGroup)
    if (isRemoval && !this.added.delete(id)) this.removed.add(id)
    if (isAddition)
      this.added.set(id, { entry: options as ConfigEntry, parentId: this.idOf(group) })
    this.context.emit('loader/config-update')
  }

  override import(specifier: string, token?: object): Promise<unknown> {
    return this.host.importFor(this, specifier, token)
  }

  private watch(hmr: Hmr): void {
    const { composition } = this.host
    const isRoot = this.outerTrees().length === 0
    const reload = (): Promise<void> => composition.reload()
    // With patches, an edit of this file can change which entry a patch means in another.
    hmr.watch?.(this.filename, () =>
      composition.outline.patches.length > 0 ? reload() : this.refresh(),
    )
    for (const file of isRoot ? composition.outline.patchFiles : []) hmr.watch?.(file, reload)
  }

  /** A broken edit is reported, and leaves the tree as it is. */
  private async reapply(mayHaveChanged: boolean): Promise<void> {
    const { entries, problems } = this.host.composition.take(this.inclusion(), mayHaveChanged)
    if (problems.length > 0) return this.host.reporter.problems(problems)
    await this.apply(entries)
  }

  private idOf(group: EntryGroup): string {
    return group === this.root ? '' : group.ctx.fiber.entry!.options.id
  }

  /** An include that a plugin mounts by itself is no part of the config's tree. */
  private isOfConfig(): boolean {
    const [outermost = this] = this.outerTrees()
    return (
      outermost === this.host.composition.rootTree ||
      outermost.ctx.fiber.entry?.options.id === ROOT_ID
    )
  }

  /** Its own fiber, and those above it. */
  private fiberChain(): Fiber[] {
    return [this.ctx.fiber, ...ancestorsOf(this.ctx.fiber)]
  }

  /** The includes that lead here, outermost first. */
  private outerTrees(): ConfigTree[] {
    const entries = this.fiberChain().flatMap((fiber) => fiber.entry ?? [])
    const trees = new Set(entries.map(({ subtree }) => subtree))
    if (placeOf(entries.at(-1)?.options ?? {})) trees.add(this.host.composition.rootTree)
    return [...trees]
      .filter((tree): tree is ConfigTree => tree instanceof ConfigTree && tree !== this)
      .reverse()
  }

  /** Describes this include, for the composition to give its entries. */
  private inclusion(): Inclusion {
    const { fiber } = this.ctx
    const { outline, source } = this.host.composition
    const outer = this.outerTrees()
    const ids = [...outer, this].map((tree) => tree.ctx.fiber.entry?.options.id ?? '')
    return {
      file: this.filename,
      patches: this.config.patches,
      initial: this.config.initial,
      written: fiber.config,
      through: outer.map(({ filename }) => filename),
      place: fiber.entry && placeOf(fiber.entry.options),
      // Neither the root's id nor one that we made up is part of a full id.
      scope: ids.slice(1).map((id) => (id.startsWith('~') ? '' : id)),
      treePatches: this.isOfConfig() ? outline.patches : [],
      variables: source.variables,
    }
  }

  /** Gives the loader the file's entries. Updates run one after another. */
  private apply(entries: ConfigEntry[]): Promise<void> {
    const { loaded } = this.host.composition
    const previous = groupBy(this.parentIds.keys(), (entry) =>
      contentKey(loaded.get(entry) ?? entry, this.parentIds.get(entry)!),
    )
    this.parentIds = new Map()
    const withIds = withMembers(entries).filter(({ id }) => id)
    for (const { id, name } of withIds) {
      const running = this.store[id!]
      // The loader would keep the old plugin running under an id whose entry now names another.
      if (running && running.options.name !== name) running.parent.remove(id!, true)
    }
    const usedIds = new Set(withIds.map(({ id }) => id))
    const identified = this.assignIds(entries, previous, usedIds, '') as EntryOptions[]
    this.applying = this.applying.then(() => this.root.update(identified))
    return this.applying
  }

  /** An unchanged entry keeps its id and its state, so editing its neighbour does not restart it. */
  private assignIds(
    entries: ConfigEntry[],
    previous: Map<string, ConfigEntry[]>,
    usedIds: Set<unknown>,
    parentId: string,
  ): ConfigEntry[] {
    const kept = entries.flatMap((fresh) => {
      const unchanged =
        previous.size > 0 ? previous.get(contentKey(fresh, parentId))?.shift() : undefined
      const entry = unchanged && !isGroup(fresh) ? unchanged : fresh
      setPlace(entry, placeOf(fresh)!)
      entry.id ||= unchanged?.id ?? this.newId(usedIds)
      if (isGroup(entry))
        entry.config = this.assignIds(membersOf(entry), previous, usedIds, entry.id)
      this.parentIds.set(entry, parentId)
      this.host.composition.loaded.set(entry, { ...fresh })
      // A change in the file overrides a change that was made at run time.
      if (!unchanged) {
        this.removed.delete(entry.id)
        this.added.delete(entry.id)
      }
      return this.removed.has(entry.id) ? [] : [entry]
    })
    const added = [...this.added.values()].filter((one) => one.parentId === parentId)
    return [...kept, ...added.map(({ entry }) => entry)]
  }

  /** The ids that we make up begin with `~`. */
  private newId(usedIds: Set<unknown>): string {
    const id = `~${++this.lastId}`
    return usedIds.has(id) ? this.newId(usedIds) : id
  }
}

/** The same for two entries that differ only in the order of their keys, or in an id that we made up. */
function contentKey(entry: ConfigEntry, parentId: string): string {
  const id = entry.id?.startsWith('~') ? undefined : entry.id
  const keys = {
    ...entry,
    id,
    disabled: entry.disabled || undefined,
    ...(isGroup(entry) && { config: [] }),
  }
  const sorted = (_key: string, value: unknown): unknown =>
    isMap(value)
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => a.localeCompare(b)))
      : value
  return parentId + JSON.stringify(keys, sorted)
}

/** Resolves once each entry that stands above this one has started, failed or begun to wait. */
async function awaitEarlierSiblings({ parent, options }: Entry): Promise<void> {
  for (const { id } of parent.data.slice(0, parent.data.indexOf(options))) {
    const sibling = parent.tree.store[id]
    await Promise.allSettled([sibling && pendingImport(sibling)])
    await Promise.allSettled([sibling?.fiber?.await()])
  }
}
