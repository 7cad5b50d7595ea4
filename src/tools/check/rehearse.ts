import { Readable } from 'node:stream'
import type { Context } from 'cordis'
import { type App, bootOptionsOf, extrasOf } from '../../app/app.ts'
import { createLauncher, REHEARSAL } from '../../app/launcher.ts'
import { SIGNAL_NUMBERS } from '../../app/signals.ts'
import { handleOf } from '../../boot/handle.ts'
import type { BootHandle } from '../../boot/handle.ts'
import { start } from '../../boot/start.ts'
import { summarize } from '../../diagnose/index.ts'
import { askedToExit, loggedError } from '../../diagnose/rehearsal.ts'
import type { LoadedEnv } from '../../env/gather.ts'
import { reporterFor } from '../../env/state.ts'
import { distinct, errorsFirst, type Problem } from '../../report/problem.ts'
import { problemsIn } from '../../report/reporter.ts'
import { maskProblems, redactorOf } from '../../report/secrets/redactor.ts'
import { now } from '../../system/wait.ts'
import type { Result } from '../worker/protocol.ts'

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

  const problems: Problem[] = []
  let isStoppingAfterBoot = false
  const signals = Object.keys(SIGNAL_NUMBERS)
  for (const signal of signals) process.on(signal, leave)
  try {
    const options = { ...bootOptionsOf(app), env, timeout, prepare, signal: leaving.signal }
    await start(app.name, app.config, options, {
      ...extrasOf(app),
      // Nothing is saved, and that needs no warning.
      saveEdit: async () => {},
      isTimed: true,
      onProblems: (found) => problems.push(...found),
      onLoggedError: (log) => problems.push(loggedError(log, isStoppingAfterBoot)),
    })
    const atBoot = handle!.problems()
    handle!.flushLogs()
    isStoppingAfterBoot = true
    leave()
    const unstopped = await handle!.stop()
    handle!.flushLogs()
    problems.push(
      ...maskProblems([...atBoot, ...handle!.failures(), ...unstopped], handle!.redactor),
    )
    // A disposer may ask for the status 0, which a stop gives anyway.
    if (askedStatus) problems.push(askedToExit(askedStatus))
  } catch (error) {
    const asked = askedStatus === undefined ? undefined : askedToExit(askedStatus)
    problems.unshift(...problemsIn(error)!.map((one) => (one.code === 'aborted' && asked) || one))
  }
  for (const signal of signals) process.off(signal, leave)
  return {
    boot: ended ?? { at, ms: elapsed(), entries: [] },
    problems: errorsFirst(distinct(problems)),
  }
}
