import { constants } from 'node:os'
import { isatty } from 'node:tty'

export type SupervisorProcess = Pick<NodeJS.Process, 'on' | 'off'>

export interface StopRequest {
  signal: NodeJS.Signals
  /** The supervisor's exit status. */
  status: number
  /** The terminal has probably sent this signal to the app too. */
  isFromTerminal: boolean
}

interface SignalHandlers {
  stop(request: StopRequest): void
  restart(): void
  forward(signal: NodeJS.Signals): void
  kill(): void
}

/** A wrapper such as npx repeats a Ctrl-C that the terminal has sent to both of us. */
const RELAY_MS = 250

/** Turns the supervisor's signals into calls. Returns the function that removes the listeners. */
export function handleSignals(proc: SupervisorProcess, handlers: SignalHandlers): () => void {
  const hadTerminal = hasTerminal()
  let stoppedAt: number | undefined

  function stop(signal: NodeJS.Signals): void {
    const isFromTerminal = hadTerminal && signal !== 'SIGTERM'
    if (stoppedAt === undefined) {
      stoppedAt = performance.now()
      return handlers.stop({ signal, status: 128 + constants.signals[signal], isFromTerminal })
    }
    const isRelayed = isFromTerminal && performance.now() - stoppedAt < RELAY_MS
    if (!isRelayed) handlers.kill()
  }

  const listeners = Object.entries({
    SIGINT: () => stop('SIGINT'),
    SIGTERM: () => stop('SIGTERM'),
    SIGQUIT: () => stop('SIGQUIT'),
    SIGUSR2: () => handlers.forward('SIGUSR2'),
    SIGHUP: () => {
      // A terminal that closes sends SIGHUP too, often twice.
      if (!hadTerminal || hasTerminal()) handlers.restart()
      else if (stoppedAt === undefined) stop('SIGHUP')
    },
    // Whatever else ends this process must not leave the app behind.
    exit: () => handlers.forward('SIGTERM'),
  })
  for (const [event, listener] of listeners) proc.on(event, listener)
  return () => {
    for (const [event, listener] of listeners) proc.off(event, listener)
  }
}

function hasTerminal(): boolean {
  return [0, 1, 2].some(isatty)
}
