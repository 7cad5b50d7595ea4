import { EventEmitter } from 'node:events'
import { PassThrough, Writable } from 'node:stream'
import { onTestFinished } from 'vitest'
import { envState } from '../../src/env/state.ts'
import { installFailLoud } from '../../src/fail-loud.ts'
import { binPath } from './spawn.ts'

/** A fake `process` with `installFailLoud` installed. Restores `process.env` after the test. */
export function fakeProcess(args = [], binName = 'cordis-boot', file = binPath(binName)) {
  const output = { stdout: '', stderr: '' }
  const sink = (name) =>
    new Writable({
      write(chunk, _encoding, written) {
        output[name] += chunk
        written()
      },
    })
  let exit
  const exited = new Promise<{ status: number; stdout: string; stderr: string }>(
    (resolve) => (exit = (status) => resolve({ status, ...output })),
  )
  const proc = Object.assign(new EventEmitter(), {
    argv: [process.execPath, file, ...args],
    stdin: new PassThrough(),
    stdout: sink('stdout'),
    stderr: sink('stderr'),
    exit,
  })
  const environment = { ...process.env }
  onTestFinished(installFailLoud(binName, proc))
  onTestFinished(() => {
    for (const name of Object.keys(process.env))
      if (!(name in environment)) delete process.env[name]
    Object.assign(process.env, environment)
    Object.assign(envState, { settings: undefined, flagSecrets: [] })
  })
  return { proc, output, exited }
}
