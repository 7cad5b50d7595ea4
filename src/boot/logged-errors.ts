import type { Context, Fiber, Message } from 'cordis'
import { errorCode } from '../report/cause.ts'
import { isEntryFiber, isGroupFiber, LOADING, startError } from './fibers.ts'

/** cordis counts its exporters from 1, and the first is its own buffer. Ours lie below. */
export const EXPORTER_KEYS = { errors: -1, logs: 0, buffer: 1 } as const

/** The log cannot decide whether a plugin failed, but cordis tells of a few failures nowhere else. */
export class LoggedErrors {
  /** Entries whose start threw while they were being disposed, which cordis does not count as failing. */
  readonly cutStarts = new Map<Fiber, unknown>()
  /** Groups and includes against which the loader logged an error that no import accounts for. */
  readonly troubled = new WeakSet<Fiber>()
  private readonly accounted = new WeakSet<object>()
  private readonly lastLogged = new Map<Fiber, unknown>()
  private readonly isCutShort: (fiber: Fiber) => boolean
  private readonly onCutStart: () => void

  constructor(ctx: Context, isCutShort: (fiber: Fiber) => boolean, onCutStart: () => void) {
    this.isCutShort = isCutShort
    this.onCutStart = onCutStart
    // Set directly, since an exporter added as an effect is gone as soon as the disposal begins.
    ctx.logger.exporters.set(EXPORTER_KEYS.errors, { levels: { default: 0 }, export: (message) => this.note(message) })
  }

  /** Marks an error, with all that it wraps, as one that gets a problem's line, or needs none. */
  account(error: unknown): void {
    for (const part of within(error)) this.accounted.add(Object(part) as object)
  }

  isAccounted(error: unknown): boolean {
    return this.accounted.has(error as object)
  }

  private note({ fiber: ref, args: [error] }: Message): void {
    const fiber = ref!.deref()!
    if (isLoaderFiber(fiber) && !this.isAccounted(error)) this.troubled.add(fiber)
    if (fiber.state !== LOADING) return
    if (this.lastLogged.size === 0) queueMicrotask(() => this.findThrows())
    this.lastLogged.set(fiber, error)
  }

  /** cordis ends a start in the same breath in which it logs its error. A plugin that logged one itself is still starting. */
  private findThrows(): void {
    for (const [fiber, logged] of this.lastLogged) {
      if (fiber.state === LOADING || !(startError(fiber) || this.isCutShort(fiber))) continue
      const error = startError(fiber) ?? logged
      this.account(error)
      if (!this.isCutShort(fiber) || !isEntryFiber(fiber) || isCancellation(error)) continue
      this.cutStarts.set(fiber, error)
      this.onCutStart()
    }
    this.lastLogged.clear()
  }
}

/** The loader logs what goes wrong with an entry against the group that holds it. */
export function isLoaderFiber(fiber: Fiber): boolean {
  return fiber.runtime?.name === 'Loader' || isGroupFiber(fiber)
}

/** An error and what it wraps, each of which cordis logs by itself. */
export function within(error: unknown, seen = new Set<unknown>()): unknown[] {
  if (error === undefined || seen.has(error)) return []
  seen.add(error)
  const wrapped = error instanceof Error ? [error.cause, (error as AggregateError).errors].flat() : []
  return [error, ...wrapped.flatMap((part) => within(part, seen))]
}

/** What a start meets because it is being stopped, and through no fault of its own. */
function isCancellation(error: unknown): boolean {
  const { name, message } = error as Error
  return errorCode(error) === 'INACTIVE_EFFECT' || name === 'AbortError' || String(message).endsWith(' in inactive context')
}
