export interface Output {
  write(text: string, written?: () => void): unknown
  writableLength?: number
}

/** How long a failing process waits for a reader that does not read. */
const FLUSH_MS = 10_000
/** What is no stream may take a callback and never call it. */
const FAKE_FLUSH_MS = 500

/** `process.exit` drops what a pipe has not taken yet, so writes are counted until they are through. */
export class Outputs {
  /** Set while `process.stdout` leads elsewhere. */
  realStdout?: Output
  private readonly streams: { stderr: Output; stdout?: Output }
  private pending = 0
  private flushed?: () => void
  private timer?: NodeJS.Timeout
  private isOutOfTime = false

  constructor(streams: { stderr: Output; stdout?: Output }) {
    this.streams = streams
  }

  print(line: string): void {
    this.write(this.streams.stderr, line)
  }

  /** Calls `flushed` once everything written so far is through: at once, if it already is. */
  flush(flushed: () => void): void {
    for (const output of [this.realStdout ?? this.streams.stdout, this.streams.stderr]) if (output?.writableLength) this.write(output, '')
    this.flushed = flushed
    this.check()
  }

  limitWait(): void {
    this.timer ??= setTimeout(() => {
      this.isOutOfTime = true
      this.check()
    }, this.streams.stderr.writableLength === undefined ? FAKE_FLUSH_MS : FLUSH_MS)
  }

  private write(output: Output, text: string): void {
    let isThrough = false
    const written = (): void => {
      if (isThrough) return
      isThrough = true
      this.pending--
      this.check()
    }
    this.pending++
    try {
      // A writer that takes no callback has done its work when it returns.
      if (output.write(text, written) !== false && output.write.length < 2 && !output.writableLength) written()
    } catch {
      written()
    }
  }

  private check(): void {
    const { flushed } = this
    if (!flushed || (this.pending > 0 && !this.isOutOfTime)) return
    this.flushed = undefined
    clearTimeout(this.timer)
    flushed()
  }
}
