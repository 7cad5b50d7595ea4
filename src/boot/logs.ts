import { type Exporter, Logger, type Message } from 'cordis'
import { describeThrow } from '../problems/cause.ts'
import type { Reporter } from '../problems/reporter.ts'
import { isLoaderFiber, mountedExporters, setExporter } from './cordis-internals.ts'
import { errorChain } from './logged-errors.ts'
import type { Tracker } from './tracker.ts'

/**
 * Prints the warnings and errors that plugins log, unless the config mounts an exporter. Early ones
 * wait up to `holdMs` for such an exporter. Returns the function that ends that wait.
 */
export function showLogs(tracker: Tracker, reporter: Reporter, holdMs: number): () => void {
  const others = (): Exporter[] => mountedExporters(tracker.ctx)
  let queue: Message[] = []
  let isHolding = true
  const timer = setTimeout(release, holdMs).unref()

  function release(): void {
    isHolding = false
    clearTimeout(timer)
    flush()
  }

  // By now it is known which of them are failures, and those get a problem's line instead.
  function flush(): void {
    const messages = queue
    queue = []
    const wrapped = new Set(messages.flatMap(({ args }) => errorChain(args[0]).slice(1)))
    for (const message of messages)
      if (!wrapped.has(message.args[0]) && !tracker.logged.isExplained(message.args[0]))
        show(message)
  }

  function show(message: Message): void {
    for (const other of others())
      if ((other.levels?.[message.name] ?? other.levels?.default ?? Infinity) >= message.level)
        other.export(message)
    if (others().length === 0) reporter.line(`${sourceOf(message)}: ${textOf(exporter, message)}`)
  }

  const exporter: Exporter = {
    export(message) {
      if ((message.type !== 'warn' && message.type !== 'error') || others().length > 0) return
      // While the tree starts or stops, the records say why an entry did not load.
      if (isFromLoader(message) && (tracker.busyEntries || tracker.isDisposed)) return
      if (queue.push(message) === 1 && !isHolding) queueMicrotask(flush)
    },
  }
  setExporter(tracker.ctx, 'logs', exporter)
  tracker.listeners.add((change) => change === 'disposal' && release())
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
  const args = message.args.map((arg: unknown) => (arg instanceof Error ? describeThrow(arg) : arg))
  try {
    return Logger.format(exporter, {
      ...message,
      args: message.args[0] instanceof Error ? ['%s', ...args] : args,
    })
  } catch {
    return 'a value that cannot be printed'
  }
}
