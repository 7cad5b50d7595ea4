import { openFileLimit } from '../../system/processes.ts'
import { nextTurn, now } from '../../system/wait.ts'

/** A module's own imports are opened all at once. */
const FILES_PER_IMPORT = 16
/** Where the system does not show its limit. It is the default of macOS. */
const ASSUMED_LIMIT = 256
const STALL_MS = 20

/** When an import had its turn, and when it ended. */
export interface ImportSpan {
  began?: number
  ended?: number
}

/**
 * Keeps a tree's imports within the limit of open files. Node opens the files of all imports at
 * once, and never retries a module for which it had no descriptor left.
 */
export class ImportQueue {
  #running = 0
  #stall?: NodeJS.Timeout
  readonly #waiting: (() => void)[] = []
  readonly #batch: number
  /** Imports then run one by one, since those that share the thread all take the longest's time. */
  readonly isTimed: boolean

  constructor(isTimed = false) {
    this.isTimed = isTimed
    this.#batch = isTimed ? 1 : Math.ceil((openFileLimit() ?? ASSUMED_LIMIT) / FILES_PER_IMPORT)
  }

  async run<T>(load: () => Promise<T>, span: ImportSpan = {}): Promise<T> {
    if (this.#running < this.#batch) this.#running++
    else await this.#turn()
    // The plugin that was imported last starts first, so that its time is not counted here.
    if (this.isTimed) await nextTurn()
    span.began = now()
    try {
      return await load()
    } finally {
      span.ended = now()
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
    clearTimeout(this.#stall)
    this.#stall = undefined
    if (this.#waiting.length === 0) return
    // A top-level await holds no file open, and may wait for a module that is still in the queue.
    const idleBefore = this.isTimed && performance.nodeTiming.idleTime
    this.#stall = setTimeout(() => {
      const isWorking =
        idleBefore !== false && performance.nodeTiming.idleTime - idleBefore < STALL_MS / 2
      this.#admit(isWorking ? 0 : this.#batch)
    }, STALL_MS)
  }
}
