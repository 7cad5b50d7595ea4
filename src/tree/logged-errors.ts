import type { Context, Fiber, Message } from 'cordis'
import { isCancellation } from './cordis/errors.ts'
import { isEntryFiber, LOADING, setExporter, startError } from './cordis/internals.ts'

/** The log cannot decide whether a plugin failed, but a few failures show nowhere else. */
export class LoggedErrors {
  /** Entries whose start threw while they were being disposed. cordis counts no failure then. */
  readonly interruptedStarts = new Map<Fiber, unknown>()
  readonly #explained = new WeakSet<object>()
  readonly #lastLogged = new Map<Fiber, unknown>()
  readonly #isInterrupted: (fiber: Fiber) => boolean
  readonly #onInterruptedStart: () => void

  constructor(
    ctx: Context,
    isInterrupted: (fiber: Fiber) => boolean,
    onInterruptedStart: () => void,
  ) {
    this.#isInterrupted = isInterrupted
    this.#onInterruptedStart = onInterruptedStart
    setExporter(ctx, 'errors', { levels: { default: 0 }, export: (message) => this.#note(message) })
  }

  /** Marks an error, with all that it wraps, as one that gets a problem's line, or needs none. */
  markExplained(error: unknown): void {
    for (const part of errorChain(error)) this.#explained.add(Object(part) as object)
  }

  isExplained(error: unknown): boolean {
    return this.#explained.has(error as object)
  }

  #note({ fiber: ref, args: [error] }: Message): void {
    const fiber = ref!.deref()!
    if (fiber.state !== LOADING) return
    if (this.#lastLogged.size === 0) queueMicrotask(() => this.#findThrows())
    this.#lastLogged.set(fiber, error)
  }

  /** cordis logs the error and changes the state in one tick. A plugin that only logs goes on. */
  #findThrows(): void {
    for (const [fiber, logged] of this.#lastLogged) {
      if (fiber.state === LOADING || !(startError(fiber) || this.#isInterrupted(fiber))) continue
      const error = startError(fiber) ?? logged
      this.markExplained(error)
      if (!this.#isInterrupted(fiber) || !isEntryFiber(fiber) || isCancellation(error)) continue
      this.interruptedStarts.set(fiber, error)
      this.#onInterruptedStart()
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
