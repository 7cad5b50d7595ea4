import { type Exporter, Logger, type Message } from 'cordis'
import { describeThrow } from '../report/cause.ts'
import type { Reporter } from '../report/reporter.ts'
import { secretsInConfig } from '../report/secrets/data.ts'
import { maskError } from '../report/secrets/mask-error.ts'
import { listenToProcess } from '../system/wait.ts'
import { isLoaderFiber, mountedExporters, setExporter } from './cordis/internals.ts'
import { errorChain } from './logged-errors.ts'
import type { Tracker } from './tracker.ts'

export type LoggedErrorListener = (log: { message: string; entry?: string }) => void

/** `isExported` says that the config's own exporters have had it. */
type Queued = Message & { isExported?: boolean }

/** As many as cordis's own buffer keeps. */
const MOST_EARLY_MESSAGES = 1000

/**
 * Prints the warnings and errors that plugins log, unless the config mounts an exporter. They are
 * held back at first: such an exporter may yet come, and so may a failure, whose line goes first.
 */
export class Logs {
  readonly #tracker: Tracker
  readonly #reporter: Reporter
  readonly #onError?: LoggedErrorListener
  readonly #exporter: Exporter = { export: (message) => this.#take(message) }
  #queue: Queued[] = []
  #mode: 'holding' | 'showing' | 'muted' = 'holding'

  constructor(tracker: Tracker, reporter: Reporter, onError?: LoggedErrorListener) {
    this.#onError = onError
    this.#tracker = tracker
    this.#reporter = reporter
    setExporter(tracker.ctx, 'logs', this.#exporter)
    tracker.listeners.add((change) => change === 'disposal' && this.release())
  }

  /** Shows what was held back, and from now on each message as it comes. */
  release(): void {
    if (this.#mode === 'muted') return
    this.#mode = 'showing'
    this.#flush()
  }

  /** Call before a rollback. What plugins log because of it would only hide the cause. */
  mute(): void {
    if (this.#others().length > 0) this.#flush()
    this.#mode = 'muted'
  }

  /** Shows what was logged before a rollback, once the boot's caller has printed the cause. */
  showAfterCause(): void {
    if (!this.#queue.some(isTrouble)) return
    const show = (): void => {
      stopListening()
      this.#flush()
    }
    const stopListening = listenToProcess('exit', show)
    setImmediate(show)
  }

  #others(): Exporter[] {
    return mountedExporters(this.#tracker.ctx)
  }

  #take(message: Message): void {
    const { busyEntries: isBooting, isDisposed } = this.#tracker
    const isExported = this.#others().length > 0
    if (isExported && this.#queue.some((held) => !held.isExported)) this.#flush()
    const args = [...message.args]
    if (isExported) this.#maskErrors(message)
    if (this.#mode === 'muted') return
    if (!isTrouble(message)) {
      const mayBeWanted = isBooting && !isExported && this.#queue.length < MOST_EARLY_MESSAGES
      return void (mayBeWanted && this.#queue.push(message))
    }
    // While the tree starts or stops, the records say why an entry did not load.
    if (isFromLoader(message) && (isBooting || isDisposed)) return
    if (isExported && !this.#onError) return
    this.#queue.push({ ...message, args, isExported })
    // By then it is known which of them are failures, and those get a problem's line instead.
    if (this.#mode === 'showing') queueMicrotask(() => this.#flush())
  }

  #flush(): void {
    const { busyEntries: isBooting, logged } = this.#tracker
    const mayGetExporter = isBooting && this.#others().length === 0
    const messages = this.#queue.filter((message) => isTrouble(message) || !mayGetExporter)
    this.#queue = mayGetExporter ? this.#queue.filter((message) => !isTrouble(message)) : []
    const wrapped = new Set(messages.flatMap(({ args }) => errorChain(args[0]).slice(1)))
    for (const message of messages)
      if (!wrapped.has(message.args[0]) && !logged.isExplained(message.args[0])) this.#show(message)
  }

  #show({ isExported, ...message }: Queued): void {
    const others = this.#others()
    const secrets = this.#ownSecrets(message)
    const text = (): string => `${sourceOf(message)}: ${textOf(this.#exporter, message)}`
    if (message.type === 'error' && this.#onError) {
      const entry = message.fiber?.deref()?.entry?.options.name
      this.#onError({
        message: this.#reporter.redactor.masker()(text(), { entry, secrets }),
        entry,
      })
    } else if (isTrouble(message) && !isExported && others.length === 0) {
      const severity = message.type === 'warn' ? 'warning' : 'error'
      this.#reporter.line(text(), { severity, secrets })
    }
    if (isExported || others.length === 0) return
    this.#maskErrors(message)
    for (const other of others)
      if ((other.levels?.[message.name] ?? other.levels?.default ?? Infinity) >= message.level)
        other.export(message)
  }

  /** Every exporter gets the same `args`, and ours comes before those that plugins mount. */
  #maskErrors(message: Message): void {
    for (const [index, arg] of message.args.entries()) {
      if (!(arg instanceof Error)) continue
      const mask = this.#reporter.redactor.masker()
      const secrets = this.#ownSecrets(message)
      message.args[index] = maskError(arg, (text) => mask(text, { secrets }))
    }
  }

  /** On a plugin's own lines, even the short secrets of its config are masked. */
  #ownSecrets(message: Message): string[] {
    const fiber = message.fiber!.deref()!
    const { fibers, starts } = this.#tracker
    return [fibers.get(fiber), starts.get(Object(fiber).entry)].flatMap((notes) =>
      secretsInConfig(notes?.config, notes?.schema),
    )
  }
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
