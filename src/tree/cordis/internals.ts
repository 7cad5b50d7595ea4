// What we read of the private or undocumented members of cordis and its loader. The hooks that we
// set are in hooks.ts. test/tree/contract.test.ts pins both.

import { createRequire } from 'node:module'
import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Disposable, EffectMeta, Exporter, Fiber, FiberState } from 'cordis'
import { attempt, errorCode } from '../../report/cause.ts'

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
  'logger.exporters',
  'logger.buffer',
]

export function missingMembers(root: object): string[] {
  const has = (path: string): boolean =>
    path.split('.').reduce((parent, key) => Object(parent)[key], root) !== undefined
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

// Fibers. A fiber is one running instance of a plugin.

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

/** An error that a start gets because it is being stopped, through no fault of its own. */
export function isCancellation(error: unknown): boolean {
  const { name, message } = Object(error) as Error
  return (
    errorCode(error) === 'INACTIVE_EFFECT' ||
    name === 'AbortError' ||
    String(message).endsWith(' in inactive context')
  )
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

/** The names of the services that it provides. cordis clears them when the fiber fails. */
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

/** The group or include that it stands in. */
export function parentEntryOf(entry: Entry): Entry | undefined {
  return entry.parent.ctx.fiber.entry
}

// The log

/** cordis counts its exporters from 1, and the first is its own buffer. */
const BUFFER_KEY = 1

/** Not through `ctx.logger.exporter`, whose effect is undone before the last disposer has run. */
export function setOwnExporter(ctx: Context, exporter: Exporter): void {
  ctx.logger.exporters.set(BUFFER_KEY - 1, exporter)
}

/** The exporters that plugins have added. */
export function mountedExporters(ctx: Context): Exporter[] {
  return [...ctx.logger.exporters].flatMap(([key, exporter]) => (key > BUFFER_KEY ? exporter : []))
}

/** The errors that were logged against a fiber, as far as the buffer still holds them. */
export function bufferedErrors(fiber: Fiber): unknown[] {
  const { buffer } = fiber.ctx.logger
  return buffer
    .filter((message) => message.type === 'error' && message.fiber?.deref() === fiber)
    .map(({ args }) => args[0])
}

/** An error and what it wraps, each of which cordis logs by itself. */
export function errorChain(error: unknown, seen = new Set<unknown>()): unknown[] {
  if (error === undefined || seen.has(error)) return []
  seen.add(error)
  const wrapped =
    error instanceof Error ? [error.cause, (error as AggregateError).errors].flat() : []
  return [error, ...wrapped.flatMap((part) => errorChain(part, seen))]
}
