import type { Context, Fiber, FiberState } from 'cordis'

// FiberState is a const enum, so only its numbers exist for us.
export const PENDING = 0 as FiberState
export const LOADING = 1 as FiberState
export const ACTIVE = 2 as FiberState
export const UNLOADING = 5 as FiberState

/** Every plugin instance that has not been disposed, children too. */
export function liveFibers(ctx: Context): Fiber[] {
  return [...ctx.registry.values()].flatMap((runtime) => [...runtime.fibers])
}

/** What its start threw. The public way, `await()`, is asynchronous, and hangs when a disposer does. */
export function startError(fiber: Fiber): unknown {
  return (fiber as unknown as { _error?: unknown })._error
}

/** An entry's own fiber, and not a child that its plugin mounted. */
export function isEntryFiber(fiber: Fiber): boolean {
  return fiber.entry !== undefined && fiber.parent.fiber.entry !== fiber.entry
}

/** The fiber of a group or an include. */
export function isGroupFiber(fiber: Fiber): boolean {
  return isEntryFiber(fiber) && fiber.entry!.subgroup !== undefined
}

/** The service of that name within the fiber's isolation, ready or not. */
export function visibleService(fiber: Fiber, name: string): { ctx: Context; check?: () => boolean } | undefined {
  return fiber.ctx.reflect._getImpl(name, false)
}

/** `fiber.name` is inherited from the parent, which would blame the wrong plugin. */
export function ownName(fiber: Fiber): string | undefined {
  return fiber.runtime?.name || undefined
}

export function ancestorsOf(fiber: Fiber): Fiber[] {
  return fiber.runtime ? [fiber.parent.fiber, ...ancestorsOf(fiber.parent.fiber)] : []
}
