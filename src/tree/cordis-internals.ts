// Every use of a private or undocumented member of cordis or its loader.
// test/boot/contract.test.ts pins each of them.
import { createRequire } from 'node:module'
import { types } from 'node:util'
import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Disposable, EffectMeta, Exporter, Fiber, FiberState } from 'cordis'
import { attempt } from '../report/cause.ts'

// FiberState is a const enum, so only its numbers exist for us.
export const PENDING = 0 as FiberState
export const LOADING = 1 as FiberState
export const ACTIVE = 2 as FiberState
export const UNLOADING = 5 as FiberState

/** The private members that a root context must have. A fork of cordis may lack some. */
const NEEDED_MEMBERS = [
  'fiber.provisions',
  'fiber._disposables',
  'fiber._runner',
  'fiber._resolve',
  'reflect._getImpl',
  'events._hooks',
  'events.unregister',
  'logger.exporters',
  'logger.buffer',
]

export function missingMembers(root: object): string[] {
  const has = (path: string): boolean =>
    path.split('.').reduce((at, key) => Object(at)[key], root) !== undefined
  return NEEDED_MEMBERS.filter((path) => !has(path))
}

export function assertUsable(root: Context): void {
  const missing = missingMembers(root)
  if (missing.length > 0) throw new TypeError(`it has no ${missing.join(', ')}`)
}

/** The package that the name `cordis` leads to. */
export function installedCordis(): { name: string; version: string } | undefined {
  return attempt(() => createRequire(import.meta.url)('cordis/package.json'))
}

// Fibers

/** Every plugin instance that has not been disposed, children too. */
export function liveFibers(ctx: Context): Fiber[] {
  return [...ctx.registry.values()].flatMap((runtime) => [...runtime.fibers])
}

/**
 * What its start threw. The public way, `await()`, is asynchronous, and hangs when a disposer does.
 */
export function startError(fiber: Fiber): unknown {
  return (fiber as unknown as { _error?: unknown })._error
}

/** Its start or its clean-up, while that is under way. */
export function pendingWork(fiber: Fiber): Promise<void> | undefined {
  return fiber.inertia
}

export function isDisposed(fiber: Fiber): boolean {
  return fiber.uid === null
}

/** An entry's own fiber, and not a child that its plugin mounted. */
export function isEntryFiber(fiber: Fiber): boolean {
  return fiber.entry !== undefined && fiber.parent.fiber.entry !== fiber.entry
}

/** The fiber of a group or an include. */
export function isGroupFiber(fiber: Fiber): boolean {
  return isEntryFiber(fiber) && fiber.entry!.subgroup !== undefined
}

/** The loader logs what goes wrong with an entry against the group that holds it. */
export function isLoaderFiber(fiber: Fiber): boolean {
  return fiber.runtime?.name === 'Loader' || isGroupFiber(fiber)
}

/** `fiber.name` is inherited from the parent, which would blame the wrong plugin. */
export function ownName(fiber: Fiber): string | undefined {
  return fiber.runtime?.name || undefined
}

export function ancestorsOf(fiber: Fiber): Fiber[] {
  return fiber.runtime ? [fiber.parent.fiber, ...ancestorsOf(fiber.parent.fiber)] : []
}

// Services

/** The service of that name within the fiber's isolation, ready or not. */
export function visibleService(
  fiber: Fiber,
  name: string,
): { ctx: Context; check?: () => boolean } | undefined {
  return fiber.ctx.reflect._getImpl(name, false)
}

/** A fiber that has failed forgets these. */
export function providedServices(fiber: Fiber): string[] {
  return Array.from(fiber.provisions, ({ name }) => name)
}

export function hasDependents(fiber: Fiber): boolean {
  return [...fiber.provisions].some(({ dependents }) => dependents.size > 0)
}

/** Makes the plugins that wait to inject the loader ask it again. */
export function wakeLoaderWaiters(root: Context): void {
  root.reflect.notify(['loader'], (ctx) => ctx.fiber.state === PENDING)
}

// Effects

export interface Effect {
  dispose: Disposable
  /** It ends only when other plugins have stopped. */
  waitsForOthers: boolean
  /** It only takes something off a context, so no code of a plugin's runs when it is undone. */
  isRegistration: boolean
  /** It listens to events of cordis or the loader, and so would see the disposal. */
  watchesFramework: boolean
}

export function effectsOf(fiber: Fiber): Effect[] {
  return Array.from(fiber._disposables, describeEffect)
}

/** Takes the effects from a fiber, newest first. The caller must undo them. */
export function takeEffects(fiber: Fiber): Effect[] {
  return fiber._disposables.clear().map(describeEffect)
}

function describeEffect(dispose: Disposable): Effect {
  const meta = Reflect.get(dispose, Symbol.for('cordis.effect')) as EffectMeta | undefined
  const label = String(meta?.label)
  return {
    dispose,
    waitsForOthers: /^ctx\.(?:plugin|provide)\(/.test(label),
    isRegistration: /^ctx\.(?:plugin|provide|on)\(/.test(label),
    watchesFramework: /^ctx\.on\("(?:internal|loader)\//.test(label),
  }
}

/** cordis undoes this by itself, whether or not the plugin hands it back. */
export function isOwnDisposer(dispose: object): boolean {
  return Symbol.for('cordis.effect') in dispose
}

// A plugin's work. Each of these sets a property on one fiber, and touches no prototype.

/** `constructed` gets the result of a plain function, which cordis calls with `new`. */
export function watchStart(
  fiber: Fiber,
  watcher: { around(run: () => unknown): unknown; constructed(result: unknown): void },
): void {
  const inner = fiber as unknown as { _runner: { execute(): unknown }; _resolve?: unknown }
  const runtime = fiber.runtime!
  const { callback } = runtime
  const run = inner._runner.execute.bind(fiber)
  // A class's `prototype` is read-only, and an arrow function has none.
  const isPlain =
    Object.getOwnPropertyDescriptor(callback, 'prototype')?.writable &&
    !types.isGeneratorFunction(callback)

  // cordis knows a plugin by its callback. It reads that right after it has resolved the config,
  // so the wrapper is there for that moment only.
  function resolveThenWrap(config: unknown): unknown {
    delete inner._resolve
    const resolved = (inner._resolve as (config: unknown) => unknown)(config)
    runtime.callback = function (...args: unknown[]) {
      runtime.callback = callback
      const result: unknown = Reflect.construct(callback, args)
      watcher.constructed(result)
      return result
    }
    return resolved
  }
  inner._runner.execute = () => {
    if (isPlain) inner._resolve = resolveThenWrap
    return watcher.around(run)
  }
}

/** `began` gets the work of each async effect, and a way to ask whether the plugin awaits it. */
export function watchEffects(
  fiber: Fiber,
  watcher: {
    listened(event: string): void
    began(task: Promise<unknown>, isAwaited: () => boolean): void
  },
): void {
  type Effect = (this: Fiber, execute: () => unknown, label?: string) => PromiseLike<unknown>
  const effect = Reflect.get(fiber, 'effect') as Effect
  const watched: Effect = function (execute, label) {
    if (label?.startsWith?.('ctx.on("')) watcher.listened(label.slice('ctx.on("'.length, -2))
    let result: unknown
    const run = function (this: unknown): unknown {
      return (result = execute.call(this))
    }
    const disposer = effect.call(this, run, label)
    const isAsync = types.isPromise(result) || Symbol.asyncIterator in Object(result)
    if (!isAsync) return disposer
    const then = disposer.then.bind(disposer)
    let isAwaited = false
    Reflect.set(disposer, 'then', (...handlers: []) => {
      isAwaited = true
      return then(...handlers)
    })
    const task = Promise.resolve(then())
    // The effect's own promise has what was really thrown.
    const original = types.isPromise(result) ? result : undefined
    watcher.began(Promise.all([original, task]), () => isAwaited)
    return disposer
  }
  Reflect.set(fiber, 'effect', watched)
}

/** Runs around each call of a fiber's `update`. The loader's own calls ask for nothing to be saved. */
export function watchUpdates(
  ctx: Context,
  around: (fiber: Fiber, isSaved: boolean, update: () => unknown) => unknown,
): void {
  function watched(this: Fiber, config: unknown, noSave = false): unknown {
    const { fiber } = this.ctx
    const own = Object.getPrototypeOf(fiber) as Fiber
    return around(fiber, !noSave, () => own.update.call(fiber, config, noSave))
  }
  ctx.on('internal/plugin', (fiber) => void Reflect.set(fiber, 'update', watched))
}

/** cordis 4 constructs such a class, but nobody gets its service and nothing calls `start`. */
export function extendsCordis3Service(plugin: object): boolean {
  return Reflect.get(plugin, 'immediate') === Symbol.for('cordis.immediate')
}

// Entries

/** The import of its plugin, while that is under way. */
export function pendingImport(entry: Entry): Promise<void> | undefined {
  return entry._initTask
}

/** The loader does not say which entry an import is for, but it passes this along. */
export function importToken(entry: Entry): object {
  return entry.getOuterStack
}

/**
 * The loader runs each expression inside `with (ctx)`, so a property of the root hides a global.
 */
export function setExpressionGlobal(root: Context, name: string, value: unknown): void {
  Object.defineProperty(root, name, { value, configurable: true })
}

/** Changes what the loader is about to evaluate. Call it once the loader is mounted. */
export function beforeEvaluation(
  ctx: Context,
  change: { config(fiber: Fiber, config: unknown): unknown; disabled(code: string): string },
): void {
  ctx.on('internal/config', (fiber, next) => change.config(fiber, next()))
  const wrap = (entry: Entry): void => {
    const evaluate = entry.evaluate.bind(entry)
    entry.evaluate = (code) => evaluate(change.disabled(code))
  }
  // First, so that `watchDisabled` sees the code as it is written.
  ctx.on('loader/entry-init', wrap, { prepend: true })
}

/** The loader calls `evaluate` only for `disabled`: the entry's own, or that of one that holds it. */
export function watchDisabled(
  entry: Entry,
  note: (options: object, result: { value: unknown } | { thrown: unknown }) => void,
): void {
  const ownerOf = (at: Entry | undefined, code: string): object | undefined =>
    at && (Object(at.options.disabled).__jsExpr === code ? at.options : ownerOf(holderOf(at), code))
  const evaluate = entry.evaluate.bind(entry)
  entry.evaluate = (code) => {
    const owner = ownerOf(entry, code)
    if (!owner) return evaluate(code)
    try {
      const value: unknown = evaluate(code)
      note(owner, { value })
      return value
    } catch (thrown) {
      note(owner, { thrown })
      throw thrown
    }
  }
}

/** The group or include that holds it. */
export function holderOf(entry: Entry): Entry | undefined {
  return entry.parent.ctx.fiber.entry
}

// Events

export interface TreeObserver {
  stateChanged(fiber: Fiber): void
  /** The root has begun to be disposed. The tree is still whole. */
  rootDisposed(): void
  fiberCreated(fiber: Fiber): void
  fiberDisposed(fiber: Fiber): void
  entryCreated(entry: Entry): void
  /**
   * Called just before a plugin is. `evaluate` runs its `!!js`, and cordis's schema check follows.
   */
  resolveConfig(fiber: Fiber, evaluate: () => unknown): unknown
}

/** Call before the loader mounts, so that `resolveConfig` runs around the loader's own hook. */
export function observe(ctx: Context, observer: TreeObserver): void {
  ctx.on('internal/status', (fiber) =>
    fiber.runtime ? observer.stateChanged(fiber) : observer.rootDisposed(),
  )
  ctx.on('internal/plugin', (fiber) => {
    if (isDisposed(fiber)) observer.fiberDisposed(fiber)
    else observer.fiberCreated(fiber)
  })
  ctx.on('loader/entry-init', (entry) => observer.entryCreated(entry))
  ctx.on('internal/config', (fiber, next) => observer.resolveConfig(fiber, next))
}

/**
 * Tells of each fiber's change of state. Not through `ctx.on`, whose effect is undone as a
 * disposal begins. Returns the function that stops it.
 */
export function onStateChange(ctx: Context, callback: () => void): () => void {
  const { events } = ctx
  ;(events._hooks['internal/status'] ??= []).push({ ctx, callback, global: true })
  return () => void events['unregister']('internal/status', callback)
}

/** Tells of each event that a plugin emits. It slows them all, so it is for the rare case. */
export function onEmit(ctx: Context, listener: (event: string) => void): void {
  ctx.on('internal/dispatch', (_type, event) => listener(String(event)))
}

/** Lets a plugin take a new config without a restart. `next` restarts it after all. */
export function onConfigUpdate<Config>(
  ctx: Context,
  update: (config: Config, next: () => void) => unknown,
): void {
  ctx.on('internal/update', update as never)
}

// The log

/** cordis counts its exporters from 1, and the first is its own buffer. Ours lie below. */
const EXPORTER_KEYS = { errors: -1, logs: 0, buffer: 1 } as const

/** Not through `ctx.logger.exporter`, whose effect is undone before the last disposer has run. */
export function setExporter(ctx: Context, role: 'errors' | 'logs', exporter: Exporter): void {
  ctx.logger.exporters.set(EXPORTER_KEYS[role], exporter)
}

/** The exporters that plugins have added. */
export function mountedExporters(ctx: Context): Exporter[] {
  return [...ctx.logger.exporters].flatMap(([key, exporter]) =>
    key > EXPORTER_KEYS.buffer ? [exporter] : [],
  )
}

/** The errors that were logged against a fiber, as far as the buffer still holds them. */
export function bufferedErrors(fiber: Fiber): unknown[] {
  const { buffer } = fiber.ctx.logger
  return buffer
    .filter((message) => message.type === 'error' && message.fiber?.deref() === fiber)
    .map(({ args }) => args[0])
}
