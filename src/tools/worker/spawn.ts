// Starts a worker. Project code runs in a process of its own, so no module is stale, the parent's
// environment stays clean, and code that exits, crashes or never yields becomes a problem.

import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import type { AppCode } from '../../app/app.ts'
import { inputsOf } from '../../diagnose/inputs.ts'
import { recordOf } from '../../env/layers/layers.ts'
import { WORKER_MARK } from '../../fail-loud.ts'
import { describeCause } from '../../report/cause.ts'
import { problem, type Problem, type ProblemDetails } from '../../report/problem.ts'
import { maskProblem } from '../../report/secrets/redactor.ts'
import { ownFile } from '../../system/packages.ts'
import { withoutDebugPort } from '../../system/processes.ts'
import { parseJson } from '../../system/state.ts'
import { DEADLINES, LONGEST_TIMER_MS } from '../../system/wait.ts'
import { causeOfDeath } from './death.ts'
import {
  type Answer,
  ANSWER_FD,
  type Exiting,
  type Job,
  type Result,
  type Step,
  type WorkerMessage,
} from './protocol.ts'

/** Node flags that say what this process is to do, and not how it loads modules. */
const OWN_FLAG =
  /^(?:-e|-p|-pe|-i|--(?:eval|print|interactive|input-type|watch|test|env-file)[\w-]*)(?:=|$)/
/** The debugger is for the app, and never for a worker. */
const DEBUG_FLAG = /^--(?:inspect|debug-port)/

/** JSON cannot hold these. A bin that has them runs as its own worker, and adds them again. */
const NO_CODE: Record<keyof AppCode, undefined> = {
  declarations: undefined,
  builtins: undefined,
  prepare: undefined,
  patches: undefined,
  commandPatches: undefined,
}
const DESCRIPTORS = { stdout: 1, stderr: 2 }
/** Enough of its stderr for the stack of the error that a worker died of. */
const KEPT_CHARACTERS = 32_000
/** A process that a worker has left behind may hold its stderr open. */
const STDERR_GRACE_MS = 100

export interface WorkerOptions {
  /** Where project code's stdout goes. By default it is dropped, and its stderr too. */
  output?: 'stdout' | 'stderr'
  signal?: AbortSignal
}

/**
 * The arguments that run `bin`, or else ours for that role, with this process's loaders, such as
 * `--import tsx`. `--env-file` is left out: its variables are in the environment already, and the
 * file may be gone.
 */
export function nodeArguments(role: 'cordis-boot' | 'worker', bin?: readonly string[]): string[] {
  const isDropped = (flag: string): boolean =>
    OWN_FLAG.test(flag) || (role === 'worker' && DEBUG_FLAG.test(flag))
  let isKept = true
  // A word that is no flag is the value of the flag before it.
  const flags = process.execArgv.filter((word) => {
    if (word.startsWith('-')) isKept = !isDropped(word)
    return isKept
  })
  if (bin) return [...flags, ...bin]
  return [...flags, ownFile('dist', 'bins', `${role}.js`)]
}

/** Runs one job in a new process. */
export async function runWorker(job: Job, options: WorkerOptions = {}): Promise<Answer> {
  try {
    return await askNewProcess(job, options)
  } catch (cause) {
    // `spawn` throws for some causes, such as a variable that is too large, and emits for others.
    const message = `the check failed: ${describeCause(cause)}`
    return { failure: problem('check-cut-short', { message, position: { file: job.app.config } }) }
  }
}

function askNewProcess(job: Job, { output, signal }: WorkerOptions): Promise<Answer> {
  const { app } = job
  const isBoot = job.kind === 'boot'
  const child = spawn(process.execPath, nodeArguments('worker', app.bin), {
    cwd: app.cwd,
    env: {
      ...app.launch,
      NODE_OPTIONS: withoutDebugPort(app.launch.NODE_OPTIONS),
      [WORKER_MARK]: app.bin && String(process.pid),
    },
    // A tree's disposers may print after this process has ended, so a boot gets no pipe.
    stdio: ['pipe', output ? DESCRIPTORS[output] : 'ignore', isBoot ? 2 : 'pipe', 'pipe'],
    signal,
    // A tree that is booting gets the chance to run its disposers.
    killSignal: isBoot ? 'SIGTERM' : 'SIGKILL',
  })
  let answer: Answer | undefined
  let soFar: Result | undefined
  let exiting: Exiting | undefined
  let stderr = ''
  let doing: string
  let watchdog: NodeJS.Timeout | undefined

  function cutShort(what: string, why?: Partial<ProblemDetails>): Answer {
    const failure = problem('check-cut-short', {
      ...why,
      message: `${what} while ${doing}${why?.message ? `: ${why.message}` : ''}`,
      position: why?.position ?? { file: app.config },
    })
    return { ...revive({ failure }), inputs: [...inputsOf([failure]), ...(exiting?.inputs ?? [])] }
  }

  function ended(status: number | null, killedBy: string | null): Answer {
    const what = `the process ended with ${killedBy ?? `status ${status}`}`
    if (exiting)
      return cutShort(what, { ...exiting.exitCall, message: 'process.exit() was called' })
    // Node aborts when it has no memory left. Any other signal came from outside, unannounced.
    return cutShort(what, killedBy && killedBy !== 'SIGABRT' ? undefined : causeOfDeath(stderr))
  }

  function restartWatchdog(step: Step): void {
    doing = step.doing
    // After a boot the worker also has the tree to stop.
    const grace =
      app.deadlines.worker + (isBoot ? 2 * (app.settings.stopTimeout ?? app.deadlines.stop) : 0)
    clearTimeout(watchdog)
    watchdog = setTimeout(
      () => {
        answer ??= cutShort(`project code blocked the process for over ${step.ms} ms`, {
          hint: 'look for a loop that never ends',
        })
        child.kill('SIGKILL')
      },
      Math.min(step.ms + grace, LONGEST_TIMER_MS),
    )
  }

  restartWatchdog({ doing: 'starting', ms: Math.max(app.settings.timeout, DEADLINES.worker) })
  // A worker that dies before it reads its job is reported when it closes.
  child.stdin!.on('error', () => {}).end(JSON.stringify({ ...job, app: { ...app, ...NO_CODE } }))
  createInterface({ input: child.stdio[ANSWER_FD] as Readable }).on('line', (line) => {
    // A worker that is killed may leave half a line.
    const message = parseJson(line) as WorkerMessage | undefined
    if (!message) return
    if ('exitCall' in message) {
      exiting = message
    } else if ('step' in message) {
      restartWatchdog(message.step)
      soFar = message.result && revive(message).result
    } else {
      answer ??= { ...message, ...revive(message) }
    }
  })
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-KEPT_CHARACTERS)
    if (output) process.stderr.write(text)
  })
  child.on('exit', () => setTimeout(() => child.stderr?.destroy(), STDERR_GRACE_MS).unref())
  return new Promise((resolve) => {
    child.on('error', (error) => (answer ??= cutShort(`the check failed (${error.message})`)))
    child.on('close', (status, killedBy) => {
      clearTimeout(watchdog)
      resolve({ result: soFar, ...(answer ?? ended(status, killedBy)) })
    })
  })
}

/** Restores what JSON has lost: records with no prototype, and causes that are not enumerable. */
function revive({ result, failure }: Answer): Answer {
  const hideCause = (one: Problem): Problem => maskProblem(one, (text) => text)
  if (!result) return { failure: hideCause(failure!) }
  const { values, variables, problems } = result.env
  const env = {
    ...result.env,
    values: recordOf(Object.entries(values)),
    variables: recordOf(Object.entries(variables)),
    problems: problems.map(hideCause),
  }
  return { result: { ...result, env, problems: result.problems.map(hideCause) } }
}
