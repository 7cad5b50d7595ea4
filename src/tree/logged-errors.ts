// Finds the start failures that show only in cordis's log, and remembers which errors need no log line.

import type { Context, Fiber, Message } from 'cordis'
import {
  isCancellation,
  isDisposed,
  isEntryFiber,
  LOADING,
  setExporter,
  startError,
} from './cordis/internals.ts'

interface Tracker {
  ctx: Context
  isDisposed: boolean
  emit(change: 'failure'): void
}

export class LoggedErrors {
  /** Entries whose start threw while they were being disposed. cordis counts no failure then. */
  readonly interruptedStarts = new Map<Fiber, unknown>()
  readonly #hidden = new WeakSet<object>()
  /** The last error that each starting plugin has logged in this tick. */
  readonly #lastLogged = new Map<Fiber, unknown>()
  readonly #tracker: Tracker

  constructor(tracker: Tracker) {
    this.#tracker = tracker
    const exporter = { levels: { default: 0 }, export: (message: Message) => this.#note(message) }
    setExporter(tracker.ctx, 'errors', exporter)
  }

  /** Keeps an error and all that it wraps out of the printed log, since a problem reports it. */
  hide(error: unknown): void {
    for (const part of errorChain(error)) this.#hidden.add(Object(part) as object)
  }

  isHidden(error: unknown): boolean {
    return this.#hidden.has(error as object)
  }

  #note({ fiber: ref, args: [error] }: Message): void {
    const fiber = ref!.deref()!
    if (fiber.state !== LOADING) return
    if (this.#lastLogged.size === 0) queueMicrotask(() => this.#findFailedStarts())
    this.#lastLogged.set(fiber, error)
  }

  #findFailedStarts(): void {
    for (const [fiber, logged] of this.#lastLogged) {
      const isInterrupted = this.#tracker.isDisposed || isDisposed(fiber)
      // cordis logs a throw and changes the state in one tick. A plugin that only logs goes on.
      const hasThrown = fiber.state !== LOADING && (isInterrupted || startError(fiber))
      if (!hasThrown) continue
      const error = startError(fiber) ?? logged
      this.hide(error)
      if (isInterrupted && isEntryFiber(fiber) && !isCancellation(error)) {
        this.interruptedStarts.set(fiber, error)
        this.#tracker.emit('failure')
      }
    }
    this.#lastLogged.clear()
  }
}

/** An error and what it wraps, each of which cordis logs by itself. */
export function errorChain(error: unknown, seen = new Set<unknown>()): unknown[] {
  if (error === undefined || seen.has(error)) return []
  seen.add(error)
  const wrapped =
    error instanceof Error ? [error.cause, (error as AggregateError).errors].flat() : []
  return [error, ...wrapped.flatMap((part) => errorChain(part, seen))]
}
