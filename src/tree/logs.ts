import { inspect } from 'node:util'
import { type Exporter, Logger, type Message } from 'cordis'
import { attempt, describeCause, describeThrow } from '../report/cause.ts'
import type { Reporter } from '../report/reporter.ts'
import { secretsInConfig } from '../report/secrets.ts'
import { isLoaderFiber, mountedExporters, setExporter } from './cordis-internals.ts'
import { errorChain } from './logged-errors.ts'
import type { Tracker } from './tracker.ts'

/** As many as cordis's own buffer keeps. */
const MOST_EARLY_MESSAGES = 1000

/**
 * Prints the warnings and errors that plugins log, unless the config mounts an exporter. Early ones
 * wait up to `holdMs` for such an exporter, and early info messages for the whole boot. Returns the
 * function that ends that wait.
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
    const mayGetExporter = others().length === 0 && tracker.busyEntries
    const messages = queue.filter((message) => isTrouble(message) || !mayGetExporter)
    queue = mayGetExporter ? queue.filter((message) => !isTrouble(message)) : []
    const wrapped = new Set(messages.flatMap(({ args }) => errorChain(args[0]).slice(1)))
    for (const message of messages)
      if (!wrapped.has(message.args[0]) && !tracker.logged.isExplained(message.args[0]))
        show(message)
  }

  function show(message: Message): void {
    if (others().length > 0) maskErrors(message)
    else if (isTrouble(message))
      reporter.line(`${sourceOf(message)}: ${textOf(exporter, message)}`, {
        severity: message.type === 'warn' ? 'warning' : 'error',
      })
    for (const other of others())
      if ((other.levels?.[message.name] ?? other.levels?.default ?? Infinity) >= message.level)
        other.export(message)
  }

  /** Every exporter gets the same `args`, and ours comes before those that plugins mount. */
  function maskErrors({ args, fiber }: Message): void {
    for (const [index, arg] of args.entries()) {
      if (!(arg instanceof Error)) continue
      const secrets = secretsInConfig(tracker.fibers.get(fiber!.deref()!)?.config)
      const mask = reporter.redactor.masker()
      args[index] = maskedError(arg, (text) => mask(text, { secrets }))
    }
  }

  const exporter: Exporter = {
    export(message) {
      if (others().length > 0) {
        if (queue.length > 0) flush()
        return maskErrors(message)
      }
      if (!isTrouble(message)) {
        if (tracker.busyEntries && queue.length < MOST_EARLY_MESSAGES) queue.push(message)
        return
      }
      // While the tree starts or stops, the records say why an entry did not load.
      if (isFromLoader(message) && (tracker.busyEntries || tracker.isDisposed)) return
      queue.push(message)
      if (!isHolding) queueMicrotask(flush)
    },
  }
  setExporter(tracker.ctx, 'logs', exporter)
  tracker.listeners.add((change) => change === 'disposal' && release())
  return release
}

/** The error itself if it holds no secret, since an exporter may want its other fields. */
function maskedError(error: Error, mask: (text: string) => string): Error {
  const whole = attempt(() => `${inspect(error, { showHidden: true, depth: 5 })} ${error.message}`)
  if (whole !== undefined && mask(whole) === whole) return error
  const masked = new Error(mask(describeCause(error)))
  return Object.assign(masked, { name: error.name, stack: mask(String(error.stack)) })
}

function isTrouble({ type }: Message): boolean {
  return type === 'warn' || type === 'error'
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
