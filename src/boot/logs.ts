import { type Exporter, Logger, type Message } from 'cordis'
import { describeThrow } from '../report/cause.ts'
import { formatLine, type Warn } from '../report/problem.ts'
import { EXPORTER_KEYS, isLoaderFiber, within } from './logged-errors.ts'
import type { Tracker } from './tracker.ts'

/** How long early messages wait for an exporter that the config may still be importing. */
const HOLD_MS = 1000

/**
 * Shows what plugins log as a warning or an error, which cordis only keeps in memory, unless another exporter does.
 * Returns the function to call when the boot has ended.
 */
export function showLogs(tracker: Tracker, binName: string, warn: Warn): () => void {
  const { exporters } = tracker.ctx.logger
  const others = (): Exporter[] => [...exporters].flatMap(([key, other]) => key > EXPORTER_KEYS.buffer ? [other] : [])
  let queue: Message[] = []
  let isHolding = true
  const timer = setTimeout(release, HOLD_MS).unref()

  function release(): void {
    isHolding = false
    clearTimeout(timer)
    flush()
  }

  // By now it is known which of them are failures, and those get a problem's line instead.
  function flush(): void {
    const messages = queue
    queue = []
    const wrapped = new Set(messages.flatMap(({ args }) => within(args[0]).slice(1)))
    for (const message of messages) if (!wrapped.has(message.args[0]) && !tracker.logged.isAccounted(message.args[0])) show(message)
  }

  function show(message: Message): void {
    for (const other of others()) if ((other.levels?.[message.name] ?? other.levels?.default ?? Infinity) >= message.level) other.export(message)
    if (others().length === 0) warn(`${formatLine(binName, `${sourceOf(message)}: ${textOf(exporter, message)}`)}\n`)
  }

  const exporter: Exporter = {
    export(message) {
      if ((message.type !== 'warn' && message.type !== 'error') || others().length > 0) return
      // While the tree starts or stops, the records say why an entry did not load.
      if (isFromLoader(message) && (tracker.stirring || tracker.isDisposed)) return
      if (queue.push(message) === 1 && !isHolding) queueMicrotask(flush)
    },
  }
  // Set directly, since an exporter added as an effect is gone before the disposers that may fail have run.
  exporters.set(EXPORTER_KEYS.logs, exporter)
  tracker.listeners.add((change) => (change === 'disposal' || change === 'exit') && release())
  return release
}

function isFromLoader({ type, fiber }: Message): boolean {
  const source = fiber?.deref()
  return type === 'error' && source !== undefined && isLoaderFiber(source)
}

function sourceOf(message: Message): string {
  if (isFromLoader(message)) return 'a change to the config was not applied'
  return `${message.fiber?.deref()?.entry?.options.name ?? message.name} logged ${message.type === 'warn' ? 'a warning' : 'an error'}`
}

function textOf(exporter: Exporter, message: Message): string {
  const args = message.args.map((arg: unknown) => arg instanceof Error ? describeThrow(arg) : arg)
  try {
    return Logger.format(exporter, { ...message, args: message.args[0] instanceof Error ? ['%s', ...args] : args })
  } catch {
    return 'a value that cannot be printed'
  }
}
