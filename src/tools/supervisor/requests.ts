import { constants } from 'node:os'
import { isatty } from 'node:tty'

export type SupervisorProcess = Pick<NodeJS.Process, 'on' | 'off'>

interface Handlers {
  /** A signal has asked for something. */
  wake(): void
  forward(signal: NodeJS.Signals): void
  kill(): void
}

/** A wrapper such as npx repeats a Ctrl-C that the terminal has sent to both of us. */
const RELAY_MS = 250

/** What signals ask of a supervisor. */
export class Requests {
  wantsRestart = false
  /** `terminalSentIt`: the app has probably had this signal from the terminal too. */
  stop?: { signal: NodeJS.Signals; status: number; terminalSentIt: boolean; at: number }
  readonly stopping = new AbortController()
  readonly close: () => void

  constructor(proc: SupervisorProcess, handlers: Handlers) {
    const hadTerminal = hasTerminal()
    const stop = (signal: NodeJS.Signals): void => {
      const terminalSentIt = hadTerminal && signal !== 'SIGTERM'
      if (this.stop)
        return terminalSentIt && performance.now() - this.stop.at < RELAY_MS
          ? undefined
          : handlers.kill()
      this.stop = {
        signal,
        status: 128 + constants.signals[signal],
        terminalSentIt,
        at: performance.now(),
      }
      this.stopping.abort()
      handlers.wake()
    }
    const listeners = Object.entries({
      SIGINT: () => stop('SIGINT'),
      SIGTERM: () => stop('SIGTERM'),
      SIGQUIT: () => stop('SIGQUIT'),
      SIGUSR2: () => handlers.forward('SIGUSR2'),
      SIGHUP: () => {
        // A closed terminal says it too, often twice, and wants no new app.
        if (hadTerminal && !hasTerminal()) return this.stop ?? stop('SIGHUP')
        this.wantsRestart = true
        handlers.wake()
      },
      // Whatever else ends this process must not leave the app behind.
      exit: () => handlers.forward('SIGTERM'),
    })
    for (const [event, listener] of listeners) proc.on(event, listener)
    this.close = () => {
      for (const [event, listener] of listeners) proc.off(event, listener)
    }
  }
}

function hasTerminal(): boolean {
  return [0, 1, 2].some(isatty)
}
