import type { Disposable, EffectMeta, Fiber } from 'cordis'
import type { Problem } from '../report/problem.ts'
import { blame } from './failure.ts'
import { ancestorsOf, isEntryFiber, isGroupFiber, LOADING, ownName } from './fibers.ts'
import { entryPosition } from './records.ts'
import type { Tracker } from './tracker.ts'
import { now, waitFor } from './wait.ts'

/** cordis stops a plugin only once its start has ended. One that is still starting gets this long. */
const START_GRACE_MS = 1000
const SWEEP_MS = 1000
const LAST_CHANCE_MS = 50
/** These two end only when other plugins have stopped. */
const WAITS_FOR_OTHERS = /^ctx\.(?:plugin|provide)\(/

/** Effects that only unregister something from a context, which nobody will miss once the process has ended. */
const BOOKKEEPING = /^ctx\.(?:plugin\(|provide\(|on\("(?!internal\/|loader\/))/

/** Whether disposing the tree would run any code of a plugin's. cordis takes long over a large tree even when not. */
export function hasCleanUp({ ctx, fibers }: Tracker): boolean {
  // The root holds only what we put there, unless a plugin has reached past its own context.
  const hasEffects = (fiber: Fiber, harmless: RegExp): boolean => [...fiber._disposables].some((effect) => !harmless.test(labelOf(effect)))
  const isMachinery = (fiber: Fiber): boolean => isGroupFiber(fiber) || [fiber, fiber.parent.fiber].includes(ctx.loader.root.ctx.fiber)
  return hasEffects(ctx.fiber, /^ctx\.(?:plugin|provide|on)\(/) || [...fibers.keys()].some((fiber) => hasEffects(fiber, BOOKKEEPING) && !isMachinery(fiber))
}

/** Disposes the whole tree within about `ms`, and names each plugin that would not stop. */
export async function disposeTree(tracker: Tracker, ms: number): Promise<Problem[]> {
  const { fiber: root } = tracker.ctx
  const deadline = now() + ms
  const disposed = tracker.isDisposed ? root.await() : root.dispose()
  let end = await waitFor(disposed, Math.min(ms, START_GRACE_MS))
  while (end === 'timeout' && now() < deadline && holdouts(tracker).some(({ state }) => state !== LOADING)) {
    end = await waitFor(disposed, Math.min(deadline - now(), START_GRACE_MS))
  }
  const problems = holdouts(tracker).map((fiber) => wouldNotStop(fiber, fiber.state === LOADING))
  const slow = await sweep(tracker, Math.max(deadline, now() + SWEEP_MS))
  return [...problems, ...slow.map((fiber) => wouldNotStop(fiber, false))]
}

/** The fibers that others are waiting for, and that wait for no other. */
function holdouts(tracker: Tracker): Fiber[] {
  const unfinished = [...tracker.fibers.keys()].filter((fiber) => fiber.inertia)
  const holders = new Set(unfinished.filter((fiber) => fiber.uid === null).flatMap(ancestorsOf))
  const isNeeded = (fiber: Fiber): boolean => [...fiber.provisions].some(({ dependents }) => dependents.size > 0)
  return unfinished.filter((fiber) => !holders.has(fiber) && (fiber.state === LOADING || !isNeeded(fiber)))
}

function wouldNotStop(fiber: Fiber, isStarting: boolean): Problem {
  const { entry } = fiber
  const specifier = entry?.options.name ?? ownName(fiber) ?? 'a plugin with no entry'
  const subject = entry && !isEntryFiber(fiber) ? 'has a child plugin that ' : ''
  const text = `${subject}would not stop: ${isStarting ? 'it is still starting' : 'a disposer did not end'}`
  return blame({ specifier, position: entry && entryPosition(entry), optional: true }, { code: 'stop-unfinished', text })
}

/** A holdout keeps its own effects and its providers' from being undone. This undoes them, newest plugin first. */
async function sweep({ ctx, fibers }: Tracker, deadline: number): Promise<Fiber[]> {
  const slow: Fiber[] = []
  for (const fiber of [ctx.fiber, ...fibers.keys()].reverse()) {
    const undoing = fiber._disposables.clear().flatMap((dispose) => {
      const undone = Promise.resolve().then(dispose).catch((error: unknown) => fiber.ctx.logger.error(error))
      return WAITS_FOR_OTHERS.test(labelOf(dispose)) ? [] : [undone]
    })
    if (undoing.length > 0 && await waitFor(Promise.all(undoing), Math.max(deadline - now(), LAST_CHANCE_MS)) !== 'done') slow.push(fiber)
  }
  return slow
}

function labelOf(dispose: Disposable): string {
  return String((Reflect.get(dispose, Symbol.for('cordis.effect')) as EffectMeta | undefined)?.label)
}
