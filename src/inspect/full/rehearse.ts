import { Readable } from 'node:stream'
import type { Context } from 'cordis'
import { boot } from '../../boot/boot.ts'
import { type EntryRecord, readRecords } from '../../boot/records.ts'
import { findProblems } from '../../boot/rules.ts'
import { type RunningTree, runningTreeOf } from '../../boot/running.ts'
import type { LoadedEnv } from '../../env/gather.ts'
import { projectOrigin } from '../../env/project-origin.ts'
import type { Launcher } from '../../launcher.ts'
import type { BootError } from '../../report/boot-error.ts'
import { formatLine, formatProblem, type Problem, warnOnStderr } from '../../report/problem.ts'
import { REHEARSAL } from '../serve/rehearsal.ts'
import type { Job } from './job.ts'

const STOP_MS = 5000
const RESTART_STATUS = 75
const SIGNALS = ['SIGHUP', 'SIGINT', 'SIGTERM'] as const

export interface Rehearsal {
  at: string
  ms: number
  /** As they were when the boot ended. */
  records: EntryRecord[]
  problems: Problem[]
}

/** Boots, audits and disposes. The launcher never becomes ready, so nothing is served and no checksum is stored. */
export async function rehearse({ binName, config }: Job, env: LoadedEnv, timeout: number): Promise<Rehearsal> {
  const at = new Date().toISOString()
  const began = performance.now()
  const elapsed = (): number => Math.ceil(performance.now() - began)
  let end: Pick<Rehearsal, 'ms' | 'records'> | undefined
  let tree: RunningTree | undefined
  let askedStatus: number | undefined
  const leaving = new AbortController()
  const leave = (): void => leaving.abort()
  const launcher = launcherFor(binName, env, leaving.signal, (status) => {
    askedStatus ??= status
    leave()
  })
  const prepare = (ctx: Context): void => {
    tree = runningTreeOf(ctx)!
    ctx.provide('launcher', launcher)
    // Disposal wipes the states, whether it comes from here, from a failure or from a plugin.
    tree.tracker.listeners.add((change) => {
      if (change === 'disposal') end ??= { ms: elapsed(), records: readRecords(ctx) }
    })
  }

  const lines: string[] = []
  let problems: Problem[]
  for (const signal of SIGNALS) process.on(signal, leave)
  try {
    const ctx = await boot(binName, config, { timeout, prepare, signal: leaving.signal, warn: (line) => void lines.push(line) })
    const found = tree!.tracker.isDisposed ? tree!.failures() : findProblems(readRecords(ctx))
    leave()
    problems = [...found, ...await tree!.stop(STOP_MS)]
  } catch (error) {
    const asked = askedStatus === undefined ? undefined : askedToEnd(askedStatus)
    problems = (error as BootError).problems.map((problem) => problem.code === 'aborted' ? asked ?? problem : problem)
  }
  for (const signal of SIGNALS) process.off(signal, leave)

  // What the plugins logged is passed on. The problems are the caller's to print.
  const told = new Set(problems.map((problem) => `${formatProblem(binName, problem)}\n`))
  for (const line of lines) if (!told.has(line)) warnOnStderr(line)
  return { at, ...end ?? { ms: elapsed(), records: [] }, problems }
}

function launcherFor(name: string, env: LoadedEnv, leaving: AbortSignal, exit: (status: number) => void): Launcher & { [REHEARSAL]: true } {
  return {
    [REHEARSAL]: true,
    name,
    get state() {
      return leaving.aborted ? 'stopping' : 'starting'
    },
    ready: new Promise(() => {}),
    stdin: Readable.from([]),
    stdout: process.stdout,
    warn: (message) => warnOnStderr(`${formatLine(name, message)}\n`),
    projectOrigin: (variable) => projectOrigin(env, variable),
    hold() {},
    exit: (status = 0) => exit(status),
    restart: () => exit(RESTART_STATUS),
  }
}

function askedToEnd(status: number): Problem {
  const message = `a plugin asked to exit with status ${status} before the boot was over`
  return { code: 'check-cut-short', severity: status === 0 ? 'warning' : 'error', message }
}
