import { describeCause, errorCode } from '../../report/cause.ts'
import type { Problem } from '../../report/problem.ts'
import { STATUS } from '../exit.ts'
import { SIGNAL_NUMBERS } from '../signals.ts'
import type { Ending } from './child.ts'

export const LIMITS = {
  /** A program that says nothing of its boot has booted once it has run this long. */
  startedMs: 1000,
  /** A run this long is no part of a crash loop. */
  steadyMs: 10_000,
  shortRuns: 8,
  firstDelayMs: 100,
}

export type Verdict =
  | { next: 'end'; status: number; problem?: Problem }
  | { next: 'await-edit'; problem: Problem }
  | { next: 'restart'; reason: string; delay: number; problem?: Problem }

const INTERRUPTED = 128 + SIGNAL_NUMBERS.SIGINT

/** Decides what follows each end of the app. */
export class Restarts {
  private shortRuns = 0
  /** Nothing has booted since the supervisor began or, where it can wait for an edit, since the last one. */
  private isUnproven = true
  private readonly watches: boolean
  private readonly limits: typeof LIMITS

  constructor(watches: boolean, limits = LIMITS) {
    this.watches = watches
    this.limits = limits
  }

  /** A restart that a person asked for starts the count again. */
  asked(stopped?: Ending): void {
    this.shortRuns = 0
    this.isUnproven = this.watches || (this.isUnproven && !(stopped && this.hasBooted(stopped)))
  }

  after(ending: Ending): Verdict {
    const { status, signal, uptime } = ending
    if (status === STATUS.done || status === STATUS.usage) return { next: 'end', status }
    // A chat reads Ctrl-C as a key, so the supervisor gets no signal.
    if (status === INTERRUPTED || signal === 'SIGINT') return { next: 'end', status: INTERRUPTED }

    const hasBooted = this.hasBooted(ending)
    const how = describeEnding(ending)
    this.isUnproven &&= !hasBooted
    this.shortRuns = hasBooted && uptime >= this.limits.steadyMs ? 1 : this.shortRuns + 1
    if (this.isUnproven && status !== STATUS.restart) return this.failedBoot(`the app ${how}`)
    if (this.shortRuns >= this.limits.shortRuns) {
      const message = `crash loop: the app ended ${this.shortRuns} times in quick succession, and the last time it ${how}`
      if (this.watches && !hasBooted) return this.failedBoot(message)
      return { next: 'end', status: STATUS.failure, problem: { code: 'crash-loop', severity: 'error', message, hint: 'giving up' } }
    }
    if (status === STATUS.restart) return { next: 'restart', reason: 'the app asked for it', delay: 0 }
    const delay = this.limits.firstDelayMs * 2 ** (this.shortRuns - 1)
    const problem: Problem = { code: 'app-crashed', severity: 'warning', message: `the app ${how}`, hint: `next start in ${delay} ms` }
    return { next: 'restart', reason: 'the app crashed', delay, problem }
  }

  failedBoot(message: string): Verdict {
    const hint = this.watches ? 'waiting for an edit' : 'a first boot that fails is not retried'
    const problem: Problem = { code: 'app-not-started', severity: 'error', message, hint }
    return this.watches ? { next: 'await-edit', problem } : { next: 'end', status: STATUS.failure, problem }
  }

  private hasBooted({ steps, status, uptime, error }: Ending): boolean {
    if (steps.has('booting')) return steps.has('ready')
    return !error && (status === STATUS.restart || uptime >= this.limits.startedMs)
  }
}

/** A program that says nothing of its boot shows success only by how it chooses to exit. */
export function hasDoneItsWork(ending: Ending | undefined): boolean {
  return ending?.steps.size === 0 && (ending.status === STATUS.done || ending.status === STATUS.restart)
}

function describeEnding({ status, signal, error }: Ending): string {
  if (!error) return signal ? `was killed by ${signal}` : `ended with status ${status}`
  const { path } = error as NodeJS.ErrnoException
  return `could not be started: ${errorCode(error) === 'ENOENT' ? `"${path}" was not found` : describeCause(error)}`
}
