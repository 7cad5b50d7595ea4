import { Readable } from 'node:stream'
import type { Context } from 'cordis'
import { bootOptionsOf } from '../../bin/app.ts'
import type { App } from '../../bin/app.ts'
import { STATUS } from '../../bin/exit.ts'
import { createLauncher, REHEARSAL } from '../../bin/launcher.ts'
import { SIGNAL_NUMBERS } from '../../bin/signals.ts'
import { boot } from '../../boot.ts'
import { summarize } from '../../diagnose/index.ts'
import type { LoadedEnv } from '../../env/gather.ts'
import { reporterFor } from '../../env/state.ts'
import { oneLine } from '../../report/line.ts'
import type { Problem } from '../../report/problem.ts'
import { maskProblems, redactorOf } from '../../report/redactor.ts'
import { problemsIn } from '../../report/reporter.ts'
import { now } from '../../system/wait.ts'
import { handleOf } from '../../tree/find-boot.ts'
import type { BootHandle } from '../../tree/handle.ts'
import type { Result } from './protocol.ts'

export interface Rehearsal {
  /** Its entries are as they were when the boot ended. */
  boot: NonNullable<Result['boot']>
  problems: Problem[]
}

/** Boots, audits and disposes. The launcher never becomes ready, so nothing is served or stored. */
export async function rehearse(app: App, env: LoadedEnv, timeout: number): Promise<Rehearsal> {
  const at = new Date().toISOString()
  const began = now()
  const elapsed = (): number => Math.ceil(now() - began)
  let ended: Rehearsal['boot'] | undefined
  let handle: BootHandle | undefined
  let askedStatus: number | undefined
  const leaving = new AbortController()
  const leave = (): void => leaving.abort()
  const exit = (status: number): void => {
    askedStatus ??= status
    leave()
  }
  const prepare = (ctx: Context): void => {
    const { launcher } = createLauncher({
      name: app.name,
      ...app.call,
      env: () => env,
      streams: { stdin: Readable.from([]), stdout: process.stdout },
      warn: reporterFor(app.name, undefined, () => redactorOf(ctx).secrets()).line,
      isStopping: () => leaving.signal.aborted,
      exit,
    })
    ctx.provide('launcher', Object.assign(launcher, { [REHEARSAL]: true }))
    handle = handleOf(ctx)!
    // Disposal wipes the states, whether it comes from here, from a failure or from a plugin.
    handle.on(
      'stopping',
      () => (ended ??= { at, ms: elapsed(), entries: handle!.records().map(summarize) }),
    )
  }

  const lines: string[] = []
  let problems: Problem[]
  const signals = Object.keys(SIGNAL_NUMBERS)
  for (const signal of signals) process.on(signal, leave)
  try {
    const warn = (line: string): void => void lines.push(line)
    await boot(app.name, app.config, {
      timeout,
      prepare,
      ...bootOptionsOf(app),
      warn,
      signal: leaving.signal,
    })
    const found = handle!.problems()
    leave()
    problems = maskProblems([...found, ...(await handle!.stop())], handle!.redactor)
  } catch (error) {
    const asked = askedStatus === undefined ? undefined : askedToExit(askedStatus)
    problems = problemsIn(error)!.map((problem) =>
      problem.code === 'aborted' ? (asked ?? problem) : problem,
    )
  }
  for (const signal of signals) process.off(signal, leave)

  // What the plugins logged is passed on. The problems are the parent's to print.
  const texts = problems.map(({ message }) => oneLine(message))
  const isProblem = (line: string): boolean =>
    texts.some((text) => line.includes(text) || line.includes(JSON.stringify(text)))
  for (const line of lines) if (!isProblem(line)) process.stderr.write(line)
  return { boot: ended ?? { at, ms: elapsed(), entries: [] }, problems }
}

function askedToExit(status: number): Problem {
  const message = `a plugin asked to exit with status ${status} before the boot was over`
  return {
    code: 'check-cut-short',
    severity: status === STATUS.done ? 'warning' : 'error',
    message,
  }
}
