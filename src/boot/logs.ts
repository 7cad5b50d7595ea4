import type { Exporter, Fiber, Message } from 'cordis'
import { describeThrow } from '../report/cause.ts'
import { formatLine, type Warn } from '../report/problem.ts'
import { isEntryFiber, startError } from './fibers.ts'
import type { Tracker } from './tracker.ts'

type Format = (exporter: Exporter, message: Message) => string

/** cordis counts its exporters from 1. */
const OUR_KEY = 0
/** cordis's own buffer, and ours. */
const USUAL_EXPORTERS = 2

/** Shows what plugins log as a warning or an error, which cordis only keeps in memory, unless another exporter does. */
export function showLogs(tracker: Tracker, binName: string, warn: Warn, format: Format): void {
  const { exporters } = tracker.ctx.logger
  let batch: Message[] = []

  // A moment later it is known which of them are failures, and those get a problem's line instead.
  function flush(): void {
    const messages = batch
    batch = []
    const told = new Set(messages.flatMap(({ args, fiber }) => [...within(args[0]).slice(1), ...within(errorOf(fiber?.deref()))]))
    for (const message of messages) {
      const fiber = message.fiber?.deref()
      if (told.has(message.args[0]) || isLoadError(message, fiber)) continue
      const level = message.type === 'warn' ? 'a warning' : 'an error'
      warn(`${formatLine(binName, `${fiber?.entry?.options.name ?? message.name} logged ${level}: ${textOf(message, (plain) => format(exporter, plain))}`)}\n`)
    }
  }

  const exporter: Exporter = {
    export(message) {
      if (exporters.size > USUAL_EXPORTERS || (message.type !== 'warn' && message.type !== 'error')) return
      if (batch.push(message) === 1) queueMicrotask(flush)
    },
  }
  // Set directly, since an exporter added as an effect is gone before the disposers that may fail have run.
  exporters.set(OUR_KEY, exporter)
}

function errorOf(fiber: Fiber | undefined): unknown {
  return fiber && startError(fiber)
}

/** The loader logs an entry that it could not load against the group that holds it. */
function isLoadError({ type }: Message, fiber: Fiber | undefined): boolean {
  return type === 'error' && fiber !== undefined && (fiber.runtime?.name === 'Loader' || (isEntryFiber(fiber) && fiber.entry!.subgroup !== undefined))
}

/** An error and what it wraps, each of which cordis logs by itself. */
function within(error: unknown): unknown[] {
  if (!(error instanceof Error)) return error ? [error] : []
  return [error, ...(error.cause ? [error.cause] : [(error as AggregateError).errors].flat()).flatMap(within)]
}

function textOf(message: Message, format: (message: Message) => string): string {
  const args = message.args.map((arg: unknown) => arg instanceof Error ? describeThrow(arg) : arg)
  try {
    return format({ ...message, args: message.args[0] instanceof Error ? ['%s', ...args] : args })
  } catch {
    return 'a value that cannot be printed'
  }
}
