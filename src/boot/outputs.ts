export interface Output {
  write(text: string, written?: () => void): unknown
  writableLength?: number
  errored?: unknown
}

/** A writer that is no stream may take a callback and never call it. */
const NON_STREAM_FLUSH_MS = 500

/**
 * `process.exit` drops what a pipe has not taken yet, so writes are counted until they are done.
 */
export class Outputs {
  /** Set while `process.stdout` leads elsewhere. */
  realStdout?: Output
  readonly #streams: { stderr: Output; stdout?: Output }
  /** The callbacks of the writes that are not done yet. */
  readonly #pending = new Set<() => void>()
  #onFlushed?: () => void
  #timer?: NodeJS.Timeout
  #isOutOfTime = false

  constructor(streams: { stderr: Output; stdout?: Output }) {
    this.#streams = streams
  }

  print(line: string): void {
    this.#write(this.#streams.stderr, line)
  }

  /** Calls `flushed` once everything written so far is out: at once, if it already is. */
  flush(flushed: () => void): void {
    for (const output of [this.realStdout ?? this.#streams.stdout, this.#streams.stderr]) {
      // A write that failed emits its error a moment later, and that changes the exit status.
      if (output?.errored) setImmediate(this.#countWrite())
      else if (output?.writableLength) this.#write(output, '')
    }
    this.#onFlushed = flushed
    this.#finishFlush()
  }

  /** From now on, `flush` waits no longer than `ms`. */
  limitWait(ms: number): void {
    const isStream = this.#streams.stderr.writableLength !== undefined
    const giveUp = (): void => {
      this.#isOutOfTime = true
      this.#finishFlush()
    }
    this.#timer ??= setTimeout(giveUp, isStream ? ms : NON_STREAM_FLUSH_MS)
  }

  /** Counts one write. Gives the function to call when it is done. */
  #countWrite(): () => void {
    const written = (): void => {
      if (this.#pending.delete(written)) this.#finishFlush()
    }
    this.#pending.add(written)
    return written
  }

  #write(output: Output, text: string): void {
    const written = this.#countWrite()
    try {
      const isAccepted = output.write(text, written) !== false
      // A writer that takes no callback has done its work when it returns.
      const takesCallback = output.write.length >= 2
      if (isAccepted && !takesCallback && !output.writableLength) written()
    } catch {
      written()
    }
  }

  #finishFlush(): void {
    const flushed = this.#onFlushed
    if (!flushed || (this.#pending.size > 0 && !this.#isOutOfTime)) return
    this.#onFlushed = undefined
    clearTimeout(this.#timer)
    flushed()
  }
}
