// Prints the warnings and errors that plugins log, unless the config mounts a log exporter of its own.
// Messages are buffered at first: that exporter may yet come, and so may a failure, whose line goes first.

import { type Exporter, type Fiber, Logger, type Message } from 'cordis'
import { describeThrow } from '../report/cause.ts'
import type { Reporter } from '../report/reporter.ts'
import { secretsInConfig } from '../report/secrets/data.ts'
import { maskError } from '../report/secrets/mask-error.ts'
import { listenToProcess } from '../system/wait.ts'
import {
  errorChain,
  isCancellation,
  isLoaderFiber,
  mountedExporters,
  setOwnExporter,
  UNLOADING,
} from './cordis/internals.ts'
import type { Tracker } from './tracker.ts'

export type LoggedErrorListener = (log: { message: string; entry?: string }) => void

/** `isExported` says that the config's own exporters have had it. */
type QueuedMessage = Message & { isExported?: boolean }

/** As many as cordis's own buffer keeps. */
const MAX_EARLY_MESSAGES = 1000

export class Logs {
  /** The errors of the disposers that ran in a rollback. Only the log shows those. */
  readonly rollbackErrors = new Map<unknown, Fiber>()
  readonly #tracker: Tracker
  readonly #reporter: Reporter
  readonly #onError?: LoggedErrorListener
  readonly #exporter: Exporter = { export: (message) => this.#receive(message) }
  #queue: QueuedMessage[] = []
  #mode: 'buffering' | 'showing' | 'muted' = 'buffering'

  constructor(tracker: Tracker, reporter: Reporter, onError?: LoggedErrorListener) {
    this.#onError = onError
    this.#tracker = tracker
    this.#reporter = reporter
    setOwnExporter(tracker.ctx, this.#exporter)
    tracker.listeners.add((change) => change === 'disposal' && this.release())
  }

  /** Shows what was buffered, and from now on each message as it comes. */
  release(): void {
    if (this.#mode === 'muted') return
    this.#mode = 'showing'
    this.#flush()
  }

  /** Call before a rollback. What plugins log because of it would only hide the cause. */
  mute(): void {
    if (this.#appExporters().length > 0) this.#flush()
    this.#mode = 'muted'
  }

  /** Shows what was logged before a rollback, once the boot's caller has printed the cause. */
  showAfterCause(): void {
    if (!this.#queue.some(isWarningOrError)) return
    const show = (): void => {
      stopListening()
      this.#flush()
    }
    const stopListening = listenToProcess('exit', show)
    setImmediate(show)
  }

  #appExporters(): Exporter[] {
    return mountedExporters(this.#tracker.ctx)
  }

  #receive(message: Message): void {
    const { isBooting, isDisposed } = this.#tracker
    const isExported = this.#appExporters().length > 0
    if (isExported && this.#queue.some((queued) => !queued.isExported)) this.#flush()
    // The copy keeps the original errors, which `#maskErrors` replaces in place.
    const args = [...message.args]
    if (isExported) this.#maskErrors(message)
    if (this.#mode === 'muted') return this.#noteRollbackError({ ...message, args })
    if (!isWarningOrError(message)) {
      // We print no such message, but an exporter that mounts later in the boot will.
      if (isBooting && !isExported && this.#queue.length < MAX_EARLY_MESSAGES)
        this.#queue.push(message)
      return
    }
    // While the tree starts or stops, the records say why an entry did not load.
    if (isFromLoader(message) && (isBooting || isDisposed)) return
    if (isExported && !this.#onError) return
    this.#queue.push({ ...message, args, isExported })
    // By then it is known which of them are failures, and those get a problem's line instead.
    if (this.#mode === 'showing') queueMicrotask(() => this.#flush())
  }

  #noteRollbackError({ type, fiber: ref, args: [error] }: Message): void {
    const fiber = ref!.deref()!
    const isThrow = type === 'error' && error instanceof Error && !isCancellation(error)
    if (!isThrow || fiber.state !== UNLOADING) return
    for (const part of errorChain(error)) this.rollbackErrors.delete(part)
    this.rollbackErrors.set(error, fiber)
  }

  #flush(): void {
    const { isBooting, reportedErrors } = this.#tracker
    const mayGetExporter = isBooting && this.#appExporters().length === 0
    const messages = this.#queue.filter((message) => isWarningOrError(message) || !mayGetExporter)
    this.#queue = mayGetExporter ? this.#queue.filter((message) => !isWarningOrError(message)) : []
    // cordis logs an error's causes too, and the error's own line already quotes them.
    const wrapped = new Set(messages.flatMap(({ args }) => errorChain(args[0]).slice(1)))
    for (const message of messages)
      if (!wrapped.has(message.args[0]) && !reportedErrors.has(message.args[0])) this.#show(message)
  }

  #show({ isExported, ...message }: QueuedMessage): void {
    const exporters = this.#appExporters()
    const secrets = this.#ownSecrets(message)
    const text = (): string => `${sourceOf(message)}: ${textOf(this.#exporter, message)}`
    if (message.type === 'error' && this.#onError) {
      const entry = message.fiber?.deref()?.entry?.options.name
      this.#onError({
        message: this.#reporter.redactor.masker()(text(), { entry, secrets }),
        entry,
      })
    } else if (isWarningOrError(message) && !isExported && exporters.length === 0) {
      const severity = message.type === 'warn' ? 'warning' : 'error'
      this.#reporter.line(text(), { severity, secrets })
    }
    if (isExported || exporters.length === 0) return
    this.#maskErrors(message)
    for (const exporter of exporters) {
      const maxLevel = exporter.levels?.[message.name] ?? exporter.levels?.default ?? Infinity
      if (message.level <= maxLevel) exporter.export(message)
    }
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

function isWarningOrError({ type }: Message): boolean {
  return type === 'warn' || type === 'error'
}

function isFromLoader({ type, fiber }: Message): boolean {
  const source = fiber?.deref()
  return type === 'error' && source !== undefined && isLoaderFiber(source)
}

function sourceOf(message: Message): string {
  if (isFromLoader(message)) return 'a change to the config was not applied'
  const name = message.fiber?.deref()?.entry?.options.name ?? message.name
  return `${name} logged ${message.type === 'warn' ? 'a warning' : 'an error'}`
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
