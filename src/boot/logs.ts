import { type Exporter, type Fiber, Logger, type Message } from 'cordis'
import { describeThrow } from '../report/cause.ts'
import { formatLine, type Warn } from '../report/problem.ts'
import { isGroupFiber, startError } from './fibers.ts'
import type { Tracker } from './tracker.ts'

/** cordis counts its exporters from 1, and the first is its own buffer. */
const OUR_KEY = 0
const BUFFER_KEY = 1
/** How long early messages wait for an exporter that the config may still be importing. */
const HOLD_MS = 1000

/**
 * Shows what plugins log as a warning or an error, which cordis only keeps in memory, unless another exporter does.
 * Returns the function to call when the boot has ended.
 */
export function showLogs(tracker: Tracker, binName: string, warn: Warn): () => void {
  const { exporters } = tracker.ctx.logger
  const others = (): Exporter[] => [...exporters].flatMap(([key, other]) => key === OUR_KEY || key === BUFFER_KEY ? [] : [other])
  let batch: Message[] = []
  let held: Message[] | undefined = []
  const timer = setTimeout(release, HOLD_MS).unref()

  function show(message: Message): void {
    if (held) return void held.push(message)
    for (const other of others()) if ((other.levels?.[message.name] ?? other.levels?.default ?? Infinity) >= message.level) other.export(message)
    if (others().length > 0) return
    const source = message.fiber?.deref()?.entry?.options.name ?? message.name
    const text = textOf(exporter, message)
    warn(`${formatLine(binName, `${source} logged ${message.type === 'warn' ? 'a warning' : 'an error'}: ${text}`)}\n`)
  }

  function release(): void {
    const early = held ?? []
    held = undefined
    clearTimeout(timer)
    early.forEach(show)
  }

  // A moment later it is known which of them are failures, and those get a problem's line instead.
  function sift(): void {
    const messages = batch
    batch = []
    const told = new Set(messages.flatMap(({ args, fiber }) => [...within(args[0]).slice(1), ...within(errorOf(fiber?.deref()))]))
    for (const message of messages) if (!told.has(message.args[0]) && !isLoadError(message)) show(message)
  }

  const exporter: Exporter = {
    export(message) {
      if ((message.type !== 'warn' && message.type !== 'error') || others().length > 0) return
      if (batch.push(message) === 1) queueMicrotask(sift)
    },
  }
  // Set directly, since an exporter added as an effect is gone before the disposers that may fail have run.
  exporters.set(OUR_KEY, exporter)
  tracker.listeners.add((change) => change === 'disposal' && release())
  return release
}

function errorOf(fiber: Fiber | undefined): unknown {
  return fiber && startError(fiber)
}

/** The loader logs an entry that it could not load against the group that holds it. */
function isLoadError(message: Message): boolean {
  const fiber = message.type === 'error' ? message.fiber?.deref() : undefined
  return fiber !== undefined && (fiber.runtime?.name === 'Loader' || isGroupFiber(fiber))
}

/** An error and what it wraps, each of which cordis logs by itself. */
function within(error: unknown): unknown[] {
  if (!(error instanceof Error)) return error ? [error] : []
  return [error, ...(error.cause ? [error.cause] : [(error as AggregateError).errors].flat()).flatMap(within)]
}

function textOf(exporter: Exporter, message: Message): string {
  const args = message.args.map((arg: unknown) => arg instanceof Error ? describeThrow(arg) : arg)
  try {
    return Logger.format(exporter, { ...message, args: message.args[0] instanceof Error ? ['%s', ...args] : args })
  } catch {
    return 'a value that cannot be printed'
  }
}
