import { spawn } from 'node:child_process'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import { createInterface } from 'node:readline'
import type { Readable } from 'node:stream'
import type { Problem } from '../../report/problem.ts'
import { findFast } from '../fast.ts'
import { parseJson } from '../json.ts'
import { resolveSnapshot } from '../resolve.ts'
import type { Snapshot } from '../snapshot.ts'
import { ANSWER_FD, type Job, type Message, type Step } from './job.ts'

/** On top of a step's own deadline: time to start, to roll a boot back and to answer. */
const GRACE_MS = 15_000
/** Node flags that say what this process is to do, and not how it loads modules. */
const OWN_FLAG = /^(?:-e|-p|-pe|-i|--(?:eval|print|interactive|input-type|inspect|debug-port|watch|test|env-file)[\w-]*)(?:=|$)/

export interface SpawnOptions {
  /** Project code may print on stdout. Otherwise that goes to stderr. */
  sharesStdout?: boolean
  signal?: AbortSignal
  graceMs?: number
}

/**
 * Resolves in full, in a process of its own. So no module is stale, the caller's environment and stdout stay clean, and
 * code that exits, crashes or never yields becomes a problem in a fast snapshot.
 */
export async function resolveFull(job: Job, options: SpawnOptions = {}): Promise<Snapshot> {
  const answer = await ask(job, options)
  if ('version' in answer) return answer
  return resolveSnapshot(job, () => ({ ...findFast(job), moreProblems: [answer] }))
}

function ask(job: Job, { sharesStdout, signal, graceMs = GRACE_MS }: SpawnOptions): Promise<Snapshot | Problem> {
  const script = join(dirname(createRequire(import.meta.url).resolve('cordis-boot/inspect')), 'child.js')
  const child = spawn(process.execPath, [...loaderFlags(process.execArgv), script], {
    cwd: job.cwd,
    env: job.launch,
    stdio: ['pipe', sharesStdout ? 1 : 2, 2, 'pipe'],
    signal,
  })
  let answer: Snapshot | Problem | undefined
  let doing = 'starting'
  let watchdog: NodeJS.Timeout | undefined
  const cutShort = (what: string, hint?: string): Problem => {
    return { code: 'check-cut-short', severity: 'error', message: `${what} while ${doing}`, hint, position: { file: job.config } }
  }
  const watch = (step: Step): void => {
    doing = step.doing
    clearTimeout(watchdog)
    watchdog = setTimeout(() => {
      answer ??= cutShort(`project code blocked the process for over ${step.ms} ms`, 'look for a loop that never ends')
      child.kill('SIGKILL')
    }, Math.min(step.ms + graceMs, 2 ** 31 - 1))
  }

  // A child that dies before it reads its job is reported when it closes.
  child.stdin!.on('error', () => {}).end(JSON.stringify({ ...job, bin: process.argv[1] }))
  createInterface({ input: child.stdio[ANSWER_FD] as Readable }).on('line', (line) => {
    // A child that is killed may leave half a line.
    const message = parseJson(line) as Message | undefined
    if (!message) return
    if ('step' in message) watch(message.step)
    else answer ??= 'uncaught' in message ? { code: 'uncaught', severity: 'error', message: message.uncaught } : withStacks(message)
  })
  return new Promise((resolve) => {
    child.on('error', (error) => (answer ??= cutShort(`the check failed (${error.message})`)))
    child.on('close', (status, killedBy) => {
      clearTimeout(watchdog)
      resolve(answer ?? cutShort(`the process ended with ${killedBy ?? `status ${status}`}`, 'look for a call of process.exit()'))
    })
  })
}

/** Keeps such as `--import tsx`. A word that is no flag is the value of the flag before it. */
export function loaderFlags(execArgv: readonly string[]): string[] {
  let isKept = true
  return execArgv.filter((word) => word.startsWith('-') ? (isKept = !OWN_FLAG.test(word)) : isKept)
}

function withStacks({ snapshot, stacks }: Extract<Message, { stacks: unknown }>): Snapshot {
  snapshot.problems.forEach((problem, at) => Object.defineProperty(problem, 'cause', { value: { stack: stacks[at] } }))
  return snapshot
}
