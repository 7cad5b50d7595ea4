import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { createRequire } from 'node:module'
import { dirname, join } from 'node:path'
import type { Readable } from 'node:stream'
import type { Environment } from '../../env/layers.ts'
import { describeCause } from '../../report/cause.ts'
import type { Problem } from '../../report/problem.ts'
import type { EnvRequest } from './child-env.ts'

export type ProbeRequest = { binName: string; config: string; timeout: number } & (
  | EnvRequest & { job: 'declarations' }
  | { job: 'config'; secrets: readonly string[] }
)

/** It holds one or the other. */
export interface ProbeReply<Answer> {
  answer?: Answer
  problems?: readonly Problem[]
}

/** The probe keeps its own deadline, and can then say what it waited for. This is for one that cannot. */
const LATE_MS = 5000

/** The arguments that run one of our built files with this process's Node flags, so that a loader such as tsx still applies. */
export function nodeArguments(file: string, flags = process.execArgv): string[] {
  const isOursAlone = (flag = ''): boolean => /^(?:--(?:inspect|watch|input-type|eval|print)|-(?:e|p|pe)$)/.test(flag)
  const kept = flags.filter((flag, at) => !isOursAlone(flag) && (flag.startsWith('-') || !isOursAlone(flags[at - 1])))
  return [...kept, join(dirname(createRequire(import.meta.url).resolve('cordis-boot/package.json')), 'dist', file)]
}

/** Has the user's code run in a process that lives for this one question. Never rejects. */
export async function probe<Answer>(request: ProbeRequest, env: Environment, signal?: AbortSignal): Promise<ProbeReply<Answer>> {
  let deadline: NodeJS.Timeout | undefined
  let outcome: string | undefined
  try {
    const args = nodeArguments('src/process/supervisor/probe-main.js')
    const child = spawn(process.execPath, args, { env, stdio: ['pipe', 'ignore', 'ignore', 'pipe'], signal, killSignal: 'SIGKILL' })
    deadline = setTimeout(() => {
      outcome = `did not end within ${request.timeout} ms`
      child.kill('SIGKILL')
    }, Math.min(request.timeout + LATE_MS, 2 ** 31 - 1))
    await once(child, 'spawn')
    let text = ''
    const replies = child.stdio[3] as Readable
    replies.setEncoding('utf8').on('data', (chunk) => (text += chunk))
    child.stdin!.on('error', () => {}).end(JSON.stringify(request))
    await once(child, 'close')
    if (text.endsWith('\n')) return JSON.parse(text)
    outcome ??= `ended the process (${child.signalCode ?? `status ${child.exitCode}`})`
  } catch (error) {
    outcome = `could not be tried: ${describeCause(error)}`
  } finally {
    clearTimeout(deadline)
  }
  const subject = request.job === 'config' ? 'importing the plugins' : 'loading the cordis.env file beside the config'
  return { problems: [{ code: 'probe-failed', severity: 'error', message: `${subject} ${outcome}`, position: { file: request.config } }] }
}
