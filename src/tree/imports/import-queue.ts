// Keeps a tree's imports within the limit of open files. Node opens the files of all imports at
// once, and never retries a module for which it had no descriptor left.

import { openFileLimit } from '../../system/processes.ts'
import { nextTurn, now } from '../../system/wait.ts'

/** A module's own imports are opened all at once. */
const FILES_PER_IMPORT = 16
/** Where the system does not show its limit. It is the default of macOS. */
const ASSUMED_LIMIT = 256
/** If no import ends for this long, more are let in. */
const STALL_MS = 20

/** When an import had its turn, and when it ended. */
export interface ImportSpan {
  began?: number
  ended?: number
}

export class ImportQueue {
  #running = 0
  #stallTimer?: NodeJS.Timeout
  readonly #waiting: (() => void)[] = []
  #limit?: number
  /** Timed imports run one by one. Side by side, each would seem as slow as the slowest. */
  readonly isTimed: boolean

  constructor(isTimed = false) {
    this.isTimed = isTimed
  }

  /** The system is asked only when imports overlap. */
  get #concurrency(): number {
    if (this.isTimed) return 1
    return (this.#limit ??= Math.ceil((openFileLimit() ?? ASSUMED_LIMIT) / FILES_PER_IMPORT))
  }

  async run<T>(load: () => Promise<T>, span: ImportSpan = {}): Promise<T> {
    if (this.#running === 0 || this.#running < this.#concurrency) this.#running++
    else await this.#waitForTurn()
    // The plugin that was imported last starts first, so that its time is not counted here.
    if (this.isTimed) await nextTurn()
    span.began = now()
    try {
      return await load()
    } finally {
      span.ended = now()
      this.#running--
      if (this.#waiting.length > 0) this.#admit(this.#concurrency - this.#running)
    }
  }

  #waitForTurn(): Promise<void> {
    const turn = new Promise<void>((resolve) => this.#waiting.push(resolve))
    if (!this.#stallTimer) this.#watchForStall()
    return turn
  }

  /** Lets `count` waiting imports begin. */
  #admit(count: number): void {
    for (const begin of this.#waiting.splice(0, Math.max(count, 0))) {
      this.#running++
      begin()
    }
    clearTimeout(this.#stallTimer)
    this.#stallTimer = undefined
    if (this.#waiting.length > 0) this.#watchForStall()
  }

  /** A top-level await holds no file open, and may wait for a module that is still in the queue. */
  #watchForStall(): void {
    const idleBefore = this.isTimed ? performance.nodeTiming.idleTime : 0
    this.#stallTimer = setTimeout(() => {
      // A timed import that keeps the CPU busy is only slow, and must go on alone.
      const isBusy = this.isTimed && performance.nodeTiming.idleTime - idleBefore < STALL_MS / 2
      this.#admit(isBusy ? 0 : this.#concurrency)
    }, STALL_MS)
  }
}
