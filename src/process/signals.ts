import { handover } from '../env/handover.ts'
import { errorCode } from '../report/cause.ts'
import { type Exit, STATUS } from './exit.ts'

/** The same numbers on every system. */
export const SIGNAL_NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 } as const

/** The first signal stops the app cleanly, and a second ends the process at once. */
export function stopOnSignals(proc: Pick<NodeJS.Process, 'on'>, exit: Exit): void {
  let hasBeenSignalled = false
  for (const [signal, number] of Object.entries(SIGNAL_NUMBERS)) {
    proc.on(signal, () => {
      if (hasBeenSignalled) return exit.endNow(128 + number)
      // Ctrl-C reaches a supervised app twice, from the terminal and from the supervisor, which does the counting.
      hasBeenSignalled = !handover()
      if (exit.status === undefined) exit.leave(128 + number)
      else exit.outputs.limitWait()
    })
  }
}

/** A reader that has had enough, as `head` does, is no failure. */
export function stopOnClosedPipe({ stdout, stderr }: Pick<NodeJS.Process, 'stdout' | 'stderr'>, exit: Exit): void {
  for (const [name, stream] of Object.entries({ stdout, stderr })) {
    stream.on('error', (error) => {
      if (errorCode(error) === 'EPIPE' || errorCode(error) === 'ECONNRESET') exit.leave(STATUS.done)
      else exit.fail(error, `cannot write to ${name}`)
    })
  }
}
