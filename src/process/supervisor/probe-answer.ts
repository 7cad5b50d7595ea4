import { readFileSync, writeFileSync } from 'node:fs'
import { isBootError, maskProblem } from '../../report/boot-error.ts'
import { describeThrow, errorCode } from '../../report/cause.ts'
import type { Problem } from '../../report/problem.ts'
import { declareSecret } from '../../report/secrets.ts'
import { declarationsWithin } from '../app-options.ts'
import type { ProbeReply, ProbeRequest } from './probe.ts'
import { type EnvReading, readEnv } from './read-env.ts'

export interface ConfigVerdict {
  problems: Problem[]
  /** The config and its includes, also those that an expression names. */
  files: string[]
}

/** Reads one request from the descriptor `input`, writes the reply to `output`, and ends the process. */
export async function serveProbe(proc: Pick<NodeJS.Process, 'on' | 'exit'>, input: number, output: number): Promise<void> {
  const request: ProbeRequest = JSON.parse(readFileSync(input, 'utf8'))
  const reply = await new Promise<ProbeReply<unknown>>((resolve) => {
    const fail = (thrown: unknown): void => {
      const message = `uncaught exception during the check: ${describeThrow(thrown)}`
      resolve({ problems: isBootError(thrown) ? thrown.problems : [maskProblem({ code: 'probe-failed', severity: 'error', message })] })
    }
    // A module that listens as it is imported finds its port taken by the app that is still running.
    proc.on('uncaughtException', (error) => errorCode(error) === 'EADDRINUSE' || fail(error))
    answerTo(request).then((answer) => resolve({ answer }), fail)
  })
  writeFileSync(output, `${JSON.stringify(reply)}\n`)
  proc.exit(0)
}

async function answerTo(request: ProbeRequest): Promise<EnvReading | ConfigVerdict> {
  const { binName, config, timeout } = request
  if (request.job === 'declarations') {
    const reading = readEnv({ ...request, declarations: await declarationsWithin(binName, config, timeout) })
    return { ...reading, problems: reading.problems.map(maskProblem) }
  }
  for (const name of request.secrets) declareSecret(name)
  const { previewBoot } = await import('../../boot/preview.ts')
  const { outline, problems } = await previewBoot(config, timeout)
  return { problems: problems.map(maskProblem), files: [...outline.documents.keys()] }
}
