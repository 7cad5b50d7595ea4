import type { Fiber } from 'cordis'
import type { Deadlines } from '../system/deadlines.ts'
import { now, type WaitEnd, waitFor } from '../system/wait.ts'
import {
  ancestorsOf,
  effectsOf,
  hasDependents,
  isDisposed,
  isEntryFiber,
  isGroupFiber,
  LOADING,
  pendingWork,
  takeEffects,
} from './cordis/internals.ts'
import type { Tracker } from './tracker.ts'

/** Each plugin's blocked disposers get this long, even when the deadline has passed. */
const LAST_CHANCE_MS = 50

/** A plugin that was not disposed by the deadline. */
export interface Stuck {
  fiber: Fiber
  isChild: boolean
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
export async function disposeTree(
  tracker: Tracker,
  ms: number,
  deadlines: Deadlines,
): Promise<Stuck[]> {
  const { fiber: root } = tracker.ctx
  const deadline = now() + ms
  const disposed = tracker.isDisposed ? root.await() : root.dispose()
  const wait = (): Promise<WaitEnd> =>
    waitFor(disposed, Math.min(deadline - now(), deadlines.interruptedStart))
  const hasSlowDisposer = (): boolean =>
    blockingFibers(tracker).some(({ state }) => state !== LOADING)
  let end = await wait()
  while (end === 'timeout' && now() < deadline && hasSlowDisposer()) end = await wait()

  const stuck = blockingFibers(tracker).map((fiber) => stuckAs(fiber, fiber.state === LOADING))
  const slow = await undoBlockedEffects(
    tracker,
    Math.max(deadline, now() + deadlines.blockedDisposers),
  )
  return [...stuck, ...slow.map((fiber) => stuckAs(fiber, false))]
}

/** The fibers that others are waiting for, and that wait for no other and not for us. */
function blockingFibers(tracker: Tracker): Fiber[] {
  const unfinished = [...tracker.fibers.keys()].filter((fiber) => pendingWork(fiber))
  const holders = new Set(unfinished.filter(isDisposed).flatMap(ancestorsOf))
  return unfinished.filter(
    (fiber) =>
      !holders.has(fiber) &&
      !tracker.heldFibers.has(fiber) &&
      (fiber.state === LOADING || !hasDependents(fiber)),
  )
}

function stuckAs(fiber: Fiber, isStarting: boolean): Stuck {
  const isChild = fiber.entry !== undefined && !isEntryFiber(fiber)
  return { fiber, isChild, isStarting }
}

/**
 * A stuck plugin blocks its own effects and its providers'. Gives the fibers that were too slow.
 */
async function undoBlockedEffects(
  { ctx, fibers, heldFibers }: Tracker,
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
    if (end !== 'done' && !heldFibers.has(fiber)) slow.push(fiber)
  }
  return slow
}
