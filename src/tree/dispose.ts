// Disposes a tree within a deadline, even when one of its plugins hangs.

import type { Fiber } from 'cordis'
import { now, type WaitEnd, waitFor } from '../system/wait.ts'
import {
  ancestorsOf,
  effectsOf,
  hasDependents,
  isDisposed,
  isGroupFiber,
  LOADING,
  pendingWork,
  takeEffects,
} from './cordis/internals.ts'
import type { BootParts } from './mount.ts'
import type { Tracker } from './tracker.ts'

/** Each plugin's blocked disposers get this long, even when the deadline has passed. */
const LAST_CHANCE_MS = 50

/** A plugin that was not disposed by the deadline. */
export interface StuckPlugin {
  fiber: Fiber
  isStarting: boolean
}

/** Whether disposing the tree would run any plugin's code. A large tree is slow to dispose. */
export function hasDisposers({ ctx, fibers }: Tracker): boolean {
  const loader = ctx.loader.root.ctx.fiber
  const isFramework = (fiber: Fiber): boolean =>
    isGroupFiber(fiber) || fiber === loader || fiber.parent.fiber === loader
  const runsCode = (fiber: Fiber): boolean =>
    effectsOf(fiber).some((effect) => !effect.isRegistration || effect.watchesFramework)
  // The root holds only what we put there, unless a plugin has reached past its own context.
  if (effectsOf(ctx.fiber).some((effect) => !effect.isRegistration)) return true
  return [...fibers.keys()].some((fiber) => runsCode(fiber) && !isFramework(fiber))
}

/** Disposes the whole tree within about `ms`, and gives each plugin that would not stop. */
export async function disposeTree(parts: BootParts, ms: number): Promise<StuckPlugin[]> {
  const { tracker, deadlines } = parts
  const { fiber: root } = tracker.ctx
  const deadline = now() + ms
  const disposed = tracker.isDisposed ? root.await() : root.dispose()
  // A plugin that is still starting gets one short wait. A slow disposer gets until the deadline.
  const wait = (): Promise<WaitEnd> =>
    waitFor(disposed, Math.min(deadline - now(), deadlines.interruptedStart))
  const hasSlowDisposer = (): boolean =>
    blockingFibers(tracker).some(({ state }) => state !== LOADING)
  let end = await wait()
  while (end === 'timeout' && now() < deadline && hasSlowDisposer()) end = await wait()

  const stuck = blockingFibers(tracker).map((fiber) => ({
    fiber,
    isStarting: fiber.state === LOADING,
  }))
  const lastDeadline = Math.max(deadline, now() + deadlines.blockedDisposers)
  const slow = await undoBlockedEffects(tracker, lastDeadline)
  return [...stuck, ...slow.map((fiber) => ({ fiber, isStarting: false }))]
}

/** The unfinished fibers that are at fault: they wait for no child, no dependent and no loader. */
function blockingFibers(tracker: Tracker): Fiber[] {
  const unfinished = [...tracker.fibers.keys()].filter((fiber) => pendingWork(fiber))
  const parents = new Set(unfinished.filter(isDisposed).flatMap(ancestorsOf))
  return unfinished.filter(
    (fiber) =>
      !parents.has(fiber) &&
      !tracker.loaderWaiters.has(fiber) &&
      (fiber.state === LOADING || !hasDependents(fiber)),
  )
}

/**
 * cordis never undoes the effects of a stuck plugin or of its providers, so this does, newest first.
 * Returns the fibers whose disposers did not end in time.
 */
async function undoBlockedEffects(
  { ctx, fibers, loaderWaiters }: Tracker,
  deadline: number,
): Promise<Fiber[]> {
  const slow: Fiber[] = []
  for (const fiber of [ctx.fiber, ...fibers.keys()].reverse()) {
    const undoing = takeEffects(fiber).flatMap(({ dispose, waitsForOthers }) => {
      const undone = Promise.resolve()
        .then(dispose)
        .catch((error: unknown) => fiber.ctx.logger.error(error))
      return waitsForOthers ? [] : [undone]
    })
    if (undoing.length === 0) continue
    const end = await waitFor(Promise.all(undoing), Math.max(deadline - now(), LAST_CHANCE_MS))
    if (end !== 'done' && !loaderWaiters.has(fiber)) slow.push(fiber)
  }
  return slow
}
