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
import type { Reporter } from '../report/reporter.ts'
import type { Composition } from './composition.ts'
import { onConfigUpdate } from './cordis/hooks.ts'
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

/** Takes the place of plugin-include, which rewrites the user's file. This one only reads: see `edit/`. */
export class ConfigTree extends EntryTree {
  static inject = ['loader']
  readonly host: TreeHost
  readonly filename: string
  config: IncludeConfig
  /** What the file says of each running entry, and the id of its group. */
  private known = new Map<ConfigEntry, { written: ConfigEntry; parentId: string }>()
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
    onConfigUpdate<IncludeConfig>(ctx, (updated, next) => {
      if (updated.path !== this.config.path) return next()
      this.config = updated
      return this.refresh()
    })
    ctx.inject(['hmr'], (inner) => this.watch(inner.get('hmr') as Hmr))
  }

  async *[Service.init](): AsyncGenerator<() => void> {
    const { entry } = this.ctx.fiber
    if ((entry?.options as ConfigEntry | undefined)?.[AFTER_PRELUDE])
      await startOfThoseAbove(entry!)
    const { composition, reporter } = this.host
    // The service that it has waited for may have written the file.
    const hasWaited = this.fibers().some((fiber) => fiber.entry?.options.inject)
    const { entries, problems } = composition.take(this.inclusion(), hasWaited)
    if (problems.length > 0) throw reporter.error(problems)
    const update = (): Promise<void> => this.follow(false)
    composition.updaters.add(update)
    yield () => void composition.updaters.delete(update)
    yield () => this.root.stop()
    await this.apply(entries)
  }

  /** Mounts the file's entries in the loader's own group, with no entry for the file. */
  mountIn(group: EntryGroup): void {
    this.host.composition.rootTree = this
    this.root = group
    this.store = group.tree.store
    const { composition } = this.host
    composition.updaters.add(() => this.follow(false))
    void this.apply(composition.take(this.inclusion(), false).entries)
  }

  /** The tree of the file that holds an entry, if that is one of the config's files. */
  static of(entry: Entry, root: ConfigTree | undefined): ConfigTree | undefined {
    const { tree } = entry.parent
    if (tree instanceof ConfigTree) return tree.isOfConfig() ? tree : undefined
    return placeOf(entry.options) && root
  }

  /** The file now says this of an entry, or nothing. So a reload has nothing to change. */
  noteSaved(entry: ConfigEntry, written: ConfigEntry | undefined): void {
    const group = this.store[entry.id!]?.parent
    this.added.delete(entry.id!)
    this.removed.delete(entry.id!)
    if (!written || !group) return void this.known.delete(entry)
    this.known.set(entry, { written, parentId: this.idOf(group) })
  }

  /** Brings the tree up to date with the file. */
  refresh(): Promise<void> {
    return this.follow(true)
  }

  /** Until it is saved, a change made at run time outlasts a reload. */
  commit({ id, group, options, legacy, from }: Parameters<EntryTree['commit']>[0]): void {
    if ((!options || from) && !this.added.delete(id)) this.removed.add(id)
    if (options && (!legacy || from)) {
      this.added.set(id, { entry: options as ConfigEntry, parentId: this.idOf(group) })
    }
    this.context.emit('loader/config-update')
  }

  override import(specifier: string, token?: object): Promise<unknown> {
    return this.host.importFor(this, specifier, token)
  }

  private watch(hmr: Hmr): void {
    const { composition } = this.host
    const isRoot = this.outerTrees().length === 0
    const reload = (): Promise<void> => composition.reload()
    hmr.watch?.(this.filename, () =>
      composition.outline.layers.length > 0 ? reload() : this.refresh(),
    )
    for (const file of isRoot ? composition.outline.patchFiles : []) hmr.watch?.(file, reload)
  }

  /** A broken edit is reported, and leaves the tree as it is. */
  private async follow(mayHaveChanged: boolean): Promise<void> {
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
  private fibers(): Fiber[] {
    return [this.ctx.fiber, ...ancestorsOf(this.ctx.fiber)]
  }

  /** The includes that lead here, outermost first. */
  private outerTrees(): ConfigTree[] {
    const entries = this.fibers().flatMap((fiber) => fiber.entry ?? [])
    const trees = new Set(entries.map(({ subtree }) => subtree))
    if (placeOf(entries.at(-1)?.options ?? {})) trees.add(this.host.composition.rootTree)
    return [...trees]
      .filter((tree): tree is ConfigTree => tree instanceof ConfigTree && tree !== this)
      .reverse()
  }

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
      layers: this.isOfConfig() ? outline.layers : [],
      variables: source.variables,
    }
  }

  private apply(entries: ConfigEntry[]): Promise<void> {
    const before = new Map<string, ConfigEntry[]>()
    for (const [entry, { written, parentId }] of this.known) {
      const key = keyOf(written, parentId)
      if (!before.get(key)?.push(entry)) before.set(key, [entry])
    }
    this.known = new Map()
    const given = withMembers(entries).filter(({ id }) => id)
    // The loader would keep the old plugin running under an id whose entry now names another.
    for (const { id, name } of given)
      if (this.store[id!] && this.store[id!]!.options.name !== name)
        this.store[id!]!.parent.remove(id!, true)
    const identified = this.identify(
      entries,
      before,
      new Set(given.map(({ id }) => id)),
      '',
    ) as EntryOptions[]
    return (this.applying = this.applying.then(() => this.root.update(identified)))
  }

  /**
   * An unchanged entry keeps its id and its state, so editing its neighbour does not restart it.
   */
  private identify(
    entries: ConfigEntry[],
    before: Map<string, ConfigEntry[]>,
    taken: Set<unknown>,
    parentId: string,
  ): ConfigEntry[] {
    const written = entries.flatMap((fresh) => {
      const old = before.size > 0 ? before.get(keyOf(fresh, parentId))?.shift() : undefined
      const entry = old && !isGroup(fresh) ? old : fresh
      setPlace(entry, placeOf(fresh)!)
      entry.id ||= old?.id ?? this.newId(taken)
      if (isGroup(entry)) entry.config = this.identify(membersOf(entry), before, taken, entry.id)
      this.known.set(entry, { written: { ...fresh }, parentId })
      // An entry that the edit has changed is wanted again.
      if (!old) this.removed.delete(entry.id)
      if (!old) this.added.delete(entry.id)
      return this.removed.has(entry.id) ? [] : [entry]
    })
    const added = [...this.added.values()].filter((one) => one.parentId === parentId)
    return [...written, ...added.map(({ entry }) => entry)]
  }

  private newId(taken: Set<unknown>): string {
    const id = `~${++this.lastId}`
    return taken.has(id) ? this.newId(taken) : id
  }
}

/** The same for two entries that differ only in the order of their keys, or in an id that we made up. */
function keyOf(entry: ConfigEntry, parentId: string): string {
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
async function startOfThoseAbove({ parent, options }: Entry): Promise<void> {
  for (const { id } of parent.data.slice(0, parent.data.indexOf(options))) {
    const above = parent.tree.store[id]
    await Promise.allSettled([above && pendingImport(above)])
    await Promise.allSettled([above?.fiber?.await()])
  }
}
