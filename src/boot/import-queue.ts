/** More at once is no faster, and each may open many files. */
const BATCH = 16
const STALL_MS = 20

/**
 * Lets a tree's imports begin a few at a time. Node opens the files of all imports at once, and
 * never retries a module for which it had no descriptor left.
 */
export class ImportQueue {
  #running = 0
  #stall?: NodeJS.Timeout
  readonly #waiting: (() => void)[] = []

  async run<T>(load: () => Promise<T>): Promise<T> {
    if (this.#running < BATCH) this.#running++
    else await this.#turn()
    try {
      return await load()
    } finally {
      this.#running--
      this.#admit(BATCH - this.#running)
    }
  }

  #turn(): Promise<void> {
    const turn = new Promise<void>((resolve) => this.#waiting.push(resolve))
    if (!this.#stall) this.#admit(0)
    return turn
  }

  #admit(count: number): void {
    for (const begin of this.#waiting.splice(0, Math.max(count, 0))) {
      this.#running++
      begin()
    }
    // A top-level await holds no file open, and may wait for a module that is still in the queue.
    clearTimeout(this.#stall)
    this.#stall =
      this.#waiting.length > 0 ? setTimeout(() => this.#admit(BATCH), STALL_MS) : undefined
  }
}
