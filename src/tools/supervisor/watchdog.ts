import type { Problem } from '../../report/problem.ts'
import type { Child } from './child.ts'

/**
 * Finds a boot whose process never yields. One that does yield keeps its own deadline, and says
 * more about it than we could.
 */
export class Watchdog {
  #lastBeat?: number
  #silentMs = 0
  readonly #child: Child
  readonly #timeout: number
  readonly #graceMs: number

  constructor(child: Child, timeout: number, graceMs: number) {
    this.#child = child
    this.#timeout = timeout
    this.#graceMs = graceMs
  }

  /** Call every `ms`. It reads no clock, so the time that both were suspended does not count. */
  check(ms: number): Problem | undefined {
    const heartbeat = this.#child.heartbeat()
    const isSilent = heartbeat !== undefined && heartbeat.at === this.#lastBeat
    this.#lastBeat = heartbeat?.at
    this.#silentMs = isSilent ? this.#silentMs + ms : 0
    const timeout = heartbeat?.timeout ?? this.#timeout
    if (this.#silentMs <= timeout + this.#graceMs) return
    this.#silentMs = 0
    return {
      code: 'app-blocked',
      severity: 'error',
      message: `the app blocked its process for over ${timeout} ms while it booted, so it was killed`,
      hint: 'look for a loop that never ends, or raise --timeout',
    }
  }
}
