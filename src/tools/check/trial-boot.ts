// `check --boot` starts the tree and stops it again. Its launcher never becomes ready, so nothing is
// served or stored.

import { Readable } from 'node:stream'
import type { Context } from 'cordis'
import { type App, bootOptionsOf } from '../../app/app.ts'
import { createLauncher, TRIAL_BOOT } from '../../app/launcher.ts'
import { SIGNAL_NUMBERS } from '../../app/signals.ts'
import { type BootHandle, handleOf } from '../../boot/handle.ts'
import { start } from '../../boot/start.ts'
import type { EntryRecord } from '../../diagnose/records/record.ts'
import type { LoadedEnv } from '../../env/loaded.ts'
import { reporterFor } from '../../env/state.ts'
import { distinct, errorsFirst, problem, type Problem } from '../../report/problem.ts'
import { problemsIn } from '../../report/reporter.ts'
import { maskProblems, redactorOf } from '../../report/secrets/redactor.ts'
import { now } from '../../system/wait.ts'

export interface TrialBoot {
  at: string
  ms: number
  /** As they were when the boot ended. */
  records: EntryRecord[]
  problems: Problem[]
}

export async function trialBoot(app: App, env: LoadedEnv, timeout: number): Promise<TrialBoot> {
  const at = new Date().toISOString()
  const began = now()
  const problems: Problem[] = []
  let atEnd: { time: number; records: EntryRecord[] } | undefined
  let handle: BootHandle
  let exitStatus: number | undefined
  const stopping = new AbortController()
  const stop = (): void => stopping.abort()

  function setUp(ctx: Context): void {
    handle = handleOf(ctx)!
    // Disposal wipes the states, whether it comes from here, from a failure or from a plugin.
    handle.on('stopping', () => (atEnd ??= { time: now(), records: handle.records() }))
    provideIdleLauncher(ctx, app, env, {
      isStopping: () => stopping.signal.aborted,
      exit(status) {
        exitStatus ??= status
        stop()
      },
    })
  }

  let hasBooted = false
  const signals = Object.keys(SIGNAL_NUMBERS)
  for (const signal of signals) process.on(signal, stop)
  try {
    const options = bootOptionsOf(app, env, setUp, {
      // Nothing is saved, and that needs no warning.
      saveEdits: async () => undefined,
      isTimed: true,
      onProblems: (found) => problems.push(...found),
      // Working plugins log errors too. But only the log shows that a disposer has thrown.
      onLoggedError({ message, entry }) {
        const text = hasBooted ? `as the app stopped, ${message}` : message
        problems.push(problem(hasBooted ? 'stop-failed' : 'error-logged', { message: text, entry }))
      },
    })
    await start(app.name, app.config, { ...options, timeout, signal: stopping.signal })
    const atBoot = handle!.problems()
    handle!.parts.logs.release()
    hasBooted = true
    stop()
    const unstopped = await handle!.stop()
    handle!.parts.logs.release()
    const found = [...atBoot, ...handle!.failures(), ...unstopped]
    problems.push(...maskProblems(found, handle!.parts.reporter.redactor))
    // A disposer may ask for the status 0, which a stop gives anyway.
    if (exitStatus) problems.push(askedToExit(exitStatus))
  } catch (error) {
    const withReason = (found: Problem): Problem =>
      found.code === 'aborted' && exitStatus !== undefined ? askedToExit(exitStatus) : found
    problems.unshift(...problemsIn(error)!.map(withReason))
  }
  for (const signal of signals) process.off(signal, stop)
  const { time = now(), records = [] } = atEnd ?? {}
  return { at, ms: Math.ceil(time - began), records, problems: errorsFirst(distinct(problems)) }
}

/** It never becomes ready. */
export function provideIdleLauncher(
  ctx: Context,
  app: App,
  env: LoadedEnv,
  stopping = { isStopping: (): boolean => false, exit: (_status: number): void => {} },
): void {
  const stdin = Readable.from([])
  const { launcher } = createLauncher(app, {
    ...stopping,
    env: () => env,
    stdin: () => stdin,
    stdout: process.stdout,
    warn: reporterFor(app.name, undefined, () => redactorOf(ctx).secrets()).line,
  })
  ctx.provide('launcher', Object.assign(launcher, { [TRIAL_BOOT]: true }))
}

function askedToExit(status: number): Problem {
  return problem('check-cut-short', {
    severity: status === 0 ? 'warning' : 'error',
    message: `a plugin asked to exit with status ${status} before the check was over`,
  })
}
