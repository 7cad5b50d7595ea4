import { type Exit, STATUS } from '../boot/exit.ts'
import { errorCode } from '../report/cause.ts'
import { now } from '../system/wait.ts'

/** The same numbers on every system. */
export const SIGNAL_NUMBERS = { SIGHUP: 1, SIGINT: 2, SIGTERM: 15 } as const
/** Sooner than a finger can press Ctrl-C twice. */
const RELAY_MS = 100

/** The first signal stops the app cleanly, and a second ends the process at once. */
export function stopOnSignals(proc: NodeJS.Process, exit: Exit, isSupervised = false): void {
  let firstAt: number | undefined
  const stop = (signal: string, number: number): void => {
    // One Ctrl-C can arrive twice: from the terminal, and from npm or a supervisor.
    // A supervisor counts the signals itself.
    const isRelayed = signal === 'SIGINT' && proc.stderr.isTTY && now() - firstAt! < RELAY_MS
    if (firstAt !== undefined && !isRelayed && !isSupervised) return proc.exit(128 + number)
    firstAt ??= now()
    ignoreRaising(proc, signal, number)
    if (exit.status === undefined) exit.leave(128 + number)
    else exit.outputs.limitWait(exit.deadlines.flush)
  }
  for (const [signal, number] of Object.entries(SIGNAL_NUMBERS))
    proc.prependListener(signal as NodeJS.Signals, () => stop(signal, number))
  // nodemon sends this one. A plugin may have another use for it.
  proc.prependListener('SIGUSR2', () => {
    if (proc.listenerCount('SIGUSR2') - signalExitListeners() === 1)
      stop('SIGUSR2', process.getBuiltinModule('node:os').constants.signals.SIGUSR2)
  })
}

/**
 * Libraries clean up, and then raise the signal again. That must not count as a second one, and a
 * handler is not told who sent a signal. So a process that is stopping drops these calls.
 */
function ignoreRaising(proc: NodeJS.Process, signal: string, number: number): void {
  const kill = proc.kill?.bind(proc)
  proc.kill = (pid, sent = 'SIGTERM') =>
    (pid === proc.pid && (sent === signal || sent === number)) || kill(pid, sent)
}

/** The signal-exit package listens for every signal, and acts only when nobody else does. */
function signalExitListeners(): number {
  const emitters = [
    Reflect.get(globalThis, Symbol.for('signal-exit emitter')),
    Reflect.get(process, '__signal_exit_emitter__'),
  ] as ({ count: number } | undefined)[]
  return emitters.reduce((sum, emitter) => sum + (emitter?.count ?? 0), 0)
}

/** A reader that has had enough, as `head` does, is no failure. */
export function stopOnClosedPipe(proc: NodeJS.Process, exit: Exit): void {
  for (const name of ['stdout', 'stderr'] as const) {
    proc[name].on('error', (error) => {
      if (errorCode(error) !== 'EPIPE' && errorCode(error) !== 'ECONNRESET')
        return exit.fail(error, `cannot write to ${name}`)
      // A boot goes on to its verdict, or a failing tree would end with status 0.
      void Promise.resolve(exit.booted).then(() => exit.leave(STATUS.done))
    })
  }
}
