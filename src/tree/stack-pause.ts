/**
 * cordis captures about a dozen stacks for each entry that it mounts, in case its own code throws.
 * They are a tenth of a large boot. So capture is paused between the end of an import and the first
 * line of the plugin's code.
 */
export class StackPause {
  #usualLimit = 0

  /** Lasts until `resume`, and at most until the promise callbacks that are now due have run. */
  pause(): void {
    this.#usualLimit ||= Error.stackTraceLimit
    Reflect.set(Error, 'stackTraceLimit', 0)
    process.nextTick(() => this.resume())
  }

  resume(): void {
    if (this.#usualLimit) Reflect.set(Error, 'stackTraceLimit', this.#usualLimit)
    this.#usualLimit = 0
  }

  during<T>(work: () => T): T {
    this.pause()
    try {
      return work()
    } finally {
      this.resume()
    }
  }
}
