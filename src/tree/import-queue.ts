import { openFileLimit } from '../system/processes.ts'

/** A module's own imports are opened all at once. */
const FILES_PER_IMPORT = 16
/** Where the system does not show its limit. It is the default of macOS. */
const ASSUMED_LIMIT = 256
const STALL_MS = 20

/**
 * Keeps a tree's imports within the limit of open files. Node opens the files of all imports at
 * once, and never retries a module for which it had no descriptor left.
 */
export class ImportQueue {
  #running = 0
  #stall?: NodeJS.Timeout
  readonly #waiting: (() => void)[] = []
  readonly #batch = Math.ceil((openFileLimit() ?? ASSUMED_LIMIT) / FILES_PER_IMPORT)

  async run<T>(load: () => Promise<T>): Promise<T> {
    if (this.#running < this.#batch) this.#running++
    else await this.#turn()
    try {
      return await load()
    } finally {
      this.#running--
      this.#admit(this.#batch - this.#running)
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
      this.#waiting.length > 0 ? setTimeout(() => this.#admit(this.#batch), STALL_MS) : undefined
  }
}
