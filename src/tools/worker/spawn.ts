// Starts a worker. Project code runs in a process of its own, so no module is stale, the parent's
// environment stays clean, and code that exits, crashes or never yields becomes a problem.

import { spawn } from 'node:child_process'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import { inputsOf } from '../../diagnose/inputs.ts'
import { WORKER_MARK } from '../../fail-loud.ts'
import { describeCause, throwSite } from '../../report/cause.ts'
import { problem, type ProblemDetails } from '../../report/problem.ts'
import { maskProblem } from '../../report/secrets/redactor.ts'
import { importRemedy } from '../../system/import-error.ts'
import { ownFile } from '../../system/packages.ts'
import { withoutDebugPort } from '../../system/processes.ts'
import { parseJson } from '../../system/state.ts'
import { DEADLINES, LONGEST_TIMER_MS } from '../../system/wait.ts'
import { type Answer, ANSWER_FD, type Job, withCode, type WorkerMessage } from './protocol.ts'

/** Node flags that say what this process is to do, and not how it loads modules. */
const OWN_FLAG =
  /^(?:-e|-p|-pe|-i|--(?:eval|print|interactive|input-type|watch|test|env-file)[\w-]*)(?:=|$)/
/** The debugger is for the app, and never for a worker. */
const DEBUG_FLAG = /^--(?:inspect|debug-port)/
/** Node prints a fatal error as its place, a line of source, and then its message and stack. */
const ERROR_LINE = /^(?:FATAL ERROR|\w*Error(?: \[\w+\])?): (.*)/
const PLACE_LINE = /^(?:file:\/\/|\/|[A-Za-z]:\\).*:\d+$/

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
  return [...flags, ...(bin ?? [ownFile('dist', 'bins', `${role}.js`)])]
}

/** Runs one job in a new process. */
export function runWorker(job: Job, options: WorkerOptions = {}): Promise<Answer> {
  // `spawn` throws for some causes, such as a variable that is too large, and emits for others.
  return askNewProcess(job, options).catch((cause: unknown) =>
    cutShort(job, `the check failed: ${describeCause(cause)}`),
  )
}

async function askNewProcess(job: Job, { output, signal }: WorkerOptions): Promise<Answer> {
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
  let soFar: Answer['result']
  let stderr = ''
  let doing = 'starting'
  let watchdog: NodeJS.Timeout | undefined

  function restartWatchdog(ms: number): void {
    // After a boot the worker also has the tree to stop.
    const stopMs = isBoot ? 2 * (app.settings.stopTimeout ?? app.deadlines.stop) : 0
    const kill = (): void => {
      const what = `project code blocked the process for over ${ms} ms while ${doing}`
      answer ??= cutShort(job, what, { hint: 'look for a loop that never ends' })
      child.kill('SIGKILL')
    }
    clearTimeout(watchdog)
    watchdog = setTimeout(kill, Math.min(ms + app.deadlines.worker + stopMs, LONGEST_TIMER_MS))
  }

  restartWatchdog(Math.max(app.settings.timeout, DEADLINES.worker))
  // A worker that dies before it reads its job is reported when it closes.
  child.stdin!.on('error', () => {}).end(JSON.stringify(withCode(job, {})))
  createInterface({ input: child.stdio[ANSWER_FD] as Readable }).on('line', (line) => {
    // A worker that is killed may leave half a line.
    const message = parseJson(line) as WorkerMessage | undefined
    if (message?.result) {
      soFar = message.result
      // As in the worker, `constructor` and `__proto__` are names like any other.
      for (const byName of [soFar.env.values, soFar.env.variables])
        Object.setPrototypeOf(byName, null)
    }
    if (message?.step) {
      doing = message.step.doing
      restartWatchdog(message.step.ms)
    } else {
      answer ??= message
    }
  })
  child.stderr?.setEncoding('utf8').on('data', (text: string) => {
    stderr = (stderr + text).slice(-KEPT_CHARACTERS)
    if (output) process.stderr.write(text)
  })
  child.on('exit', () => setTimeout(() => child.stderr?.destroy(), STDERR_GRACE_MS).unref())
  child.on('error', ({ message }) => {
    answer ??= cutShort(job, `the check failed (${message}) while ${doing}`)
  })
  await new Promise((resolve) => child.on('close', resolve))
  clearTimeout(watchdog)

  const { exitCode, signalCode } = child
  const what = `the process ended with ${signalCode ?? `status ${exitCode}`} while ${doing}`
  // Node aborts when it has no memory left. Any other signal came from outside, unannounced.
  const wasKilled = signalCode && signalCode !== 'SIGABRT'
  answer ??= cutShort(job, what, wasKilled ? {} : causeOfDeath(stderr))
  return { result: soFar, ...answer }
}

function cutShort(job: Job, what: string, why: Partial<ProblemDetails> = {}): Answer {
  const message = why.message ? `${what}: ${why.message}` : what
  const position = why.position ?? { file: job.app.config }
  const failure = problem('check-cut-short', { ...why, message, position })
  // The cause holds unmasked text from stderr, so it must not be enumerable.
  return { failure: maskProblem(failure, (text) => text), inputs: inputsOf([failure]) }
}

/** Why a worker died, from the end of its stderr. */
function causeOfDeath(stderr: string): ProblemDetails {
  const lines = stderr.trim().split(/\r?\n/)
  const at = lines.findLastIndex((line) => ERROR_LINE.test(line))
  // With no error there, the last line has to do.
  if (at < 0) return { message: lines.at(-1)! }
  const place = lines.slice(Math.max(0, at - 5), at).filter((line) => PLACE_LINE.test(line))
  const [, heading = ''] = ERROR_LINE.exec(lines[at]!)!
  // A message that ends in a colon, as esbuild's does, goes on in the next line.
  const cause = new Error(heading.endsWith(':') ? `${heading}\n${lines[at + 1] ?? ''}` : heading)
  cause.stack = [...place, ...lines.slice(at)].join('\n')
  const position = throwSite(cause)
  return { message: describeCause(cause), position, cause, ...importRemedy(cause) }
}
