import { displayPath, formatLine, isFatal, type Problem, type Warn, warnOf, warnOnStderr } from '../../report/problem.ts'
import { STATUS } from '../exit.ts'
import { App } from './app.ts'
import { Child } from './child.ts'
import { Environments } from './environments.ts'
import { writeNote } from './note-file.ts'
import { Requests, type SupervisorProcess } from './requests.ts'
import { hasDoneItsWork, LIMITS, Restarts, type Verdict } from './restarts.ts'
import type { SuperviseOptions } from './supervise.ts'
import { Watcher } from './watcher.ts'

/** Our own bins give up on a plugin after about 6 s. */
const STOP_MS = 10_000
const READY_POLL_MS = 100

export class Supervisor {
  private child?: Child
  private wake = (): void => {}
  private readonly binName: string
  private readonly stopMs: number
  private readonly warn: Warn
  private readonly app: App
  private readonly restarts: Restarts
  private readonly requests: Requests
  private readonly environments: Environments
  private readonly watcher?: Watcher

  constructor(binName: string, options: SuperviseOptions, proc: SupervisorProcess, limits = LIMITS) {
    const { watch = false, stopTimeout = STOP_MS, warn = warnOnStderr } = options
    this.binName = binName
    this.stopMs = stopTimeout
    this.warn = (line) => {
      try {
        warn(line)
      } catch {
        // A broken log is no reason to take the app down.
      }
    }
    this.app = new App(binName, options)
    this.restarts = new Restarts(watch, limits)
    const wake = (): void => this.wake()
    this.requests = new Requests(proc, { wake, forward: (signal) => this.child?.signal(signal), kill: () => this.child?.kill() })
    this.environments = new Environments(this.app, options.timeout, this.requests.stopping.signal)
    if (watch) this.watcher = new Watcher(() => this.app.files(), wake)
  }

  async run(): Promise<number> {
    try {
      for (let reason: string | undefined; ;) {
        const verdict = await this.runOnce(reason)
        if (!verdict || this.requests.stop) return this.requests.stop!.status
        if (verdict.problem) this.tell([verdict.problem])
        if (verdict.next === 'end') return verdict.status
        if (verdict.next === 'await-edit') this.watcher!.add(this.app.pluginFiles())
        await this.until(() => this.isAsked(), verdict.next === 'restart' ? verdict.delay : Infinity)
        if (this.isAsked()) this.restarts.asked()
        reason = verdict.next === 'restart' && !this.isAsked() ? verdict.reason : this.takeRequest()
      }
    } finally {
      this.requests.close()
      this.watcher?.close()
    }
  }

  /** Gives nothing when a signal has stopped the supervisor. */
  private async runOnce(reason: string | undefined): Promise<Verdict | undefined> {
    // This start reads the files itself, so it answers every request so far.
    this.takeRequest()
    const { start, problems } = await this.environments.next()
    if (this.requests.stop) return
    this.tell(problems)
    if (!start) return this.watcher ? this.restarts.failedBoot('the app was not started') : { next: 'end', status: STATUS.failure }
    const changed = start.changed.length > 0 ? `changed variables: ${start.changed.join(', ')}` : 'no variable changed'
    if (reason) this.warn(`${formatLine(this.binName, `restarting (${reason}); ${changed}`)}\n`)
    this.app.noteStart()
    return this.attend(this.child = new Child(this.app.command, start.env, writeNote(start.note), () => this.wake()))
  }

  private async attend(child: Child): Promise<Verdict | undefined> {
    const noteBoot = (hasBooted = child.steps().has('ready')): void => {
      if (!hasBooted) return
      clearInterval(poll)
      this.environments.booted(this.warn)
    }
    const poll = setInterval(noteBoot, READY_POLL_MS)
    const reason = await this.awaitRestart(child)
    const { ending } = child
    if (!ending) await this.stop(child)
    noteBoot(child.steps().has('ready') || hasDoneItsWork(ending))
    clearInterval(poll)
    if (this.requests.stop) return
    const verdict = ending && this.restarts.after(ending)
    if (reason === undefined || (verdict && !verdict.problem)) return verdict
    this.restarts.asked(child.ending)
    return { next: 'restart', reason, delay: 0 }
  }

  private async stop(child: Child): Promise<void> {
    const { signal = 'SIGTERM', mayHaveIt } = this.requests.stop ?? {}
    if (await child.stop(signal, this.stopMs, mayHaveIt)) return
    const message = `the app did not stop within ${this.stopMs} ms, so it was killed`
    this.tell([{ code: 'app-killed', severity: 'warning', message, hint: 'if it is only slow, raise --stop-timeout' }])
  }

  /** Gives the reason for a restart, or nothing if the app has ended or is to stop before one was asked for. */
  private async awaitRestart(child: Child): Promise<string | undefined> {
    for (;;) {
      await this.until(() => this.isAsked() || child.ending !== undefined)
      if (this.requests.stop || child.ending) return
      let reason: string
      let errors: readonly Problem[]
      // The verdict on files that have changed since is worth nothing.
      do {
        reason = this.takeRequest()
        errors = await this.check()
        await this.until(() => this.isAsked() || !this.watcher?.changed().length)
      } while (this.isAsked() && !this.requests.stop)
      if (errors.length === 0 || this.requests.stop || child.ending) return reason
      const message = `not restarting (${reason})`
      this.tell([...errors, { code: 'restart-refused', severity: 'warning', message, hint: 'the app keeps running as it was' }])
      this.watcher?.add([...this.app.files(), ...this.app.pluginFiles()])
    }
  }

  private async check(): Promise<readonly Problem[]> {
    const { reading, problems } = await this.environments.attempt()
    return reading ? this.app.check(reading, this.requests.stopping.signal) : problems.filter(isFatal)
  }

  private isAsked(): boolean {
    return this.requests.wantsRestart || Boolean(this.watcher?.isDue())
  }

  private takeRequest(): string {
    const edits = this.watcher?.changed().map((file) => `${displayPath(file)} changed`) ?? []
    const reason = [...this.requests.wantsRestart ? ['SIGHUP'] : [], ...edits].join(', ')
    this.requests.wantsRestart = false
    this.watcher?.mark()
    return reason
  }

  /** A signal to stop ends every wait. */
  private async until(isMet: () => boolean, ms = Infinity): Promise<void> {
    const deadline = performance.now() + ms
    while (!isMet() && !this.requests.stop && performance.now() < deadline) {
      let timer: NodeJS.Timeout | undefined
      await new Promise<void>((resolve) => {
        this.wake = resolve
        timer = setTimeout(resolve, Math.min(deadline - performance.now(), 1000))
      })
      clearTimeout(timer)
    }
  }

  private tell(problems: readonly Problem[]): void {
    warnOf(this.binName, problems, this.warn)
  }
}
