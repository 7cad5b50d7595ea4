import { setTimeout as sleep } from 'node:timers/promises'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { changeListenerLimit, now } from '../../system/wait.ts'
import { Family } from './family.ts'

/** Counted from the end of a server's input. A client may kill the agent itself after 1.5 s. */
const DELAYS_MS = { terminate: 300, kill: 900, giveUp: 1100 }
const POLL_MS = 10

/** The SDK's own transport waits 4 s, and then kills only a wrapper such as `npx` or `sh`. */
export class Transport extends StdioClientTransport {
  family: Family | undefined
  #closed: Promise<void> | undefined
  /** For an exit that does not wait, as at a second signal. */
  readonly #kill = (): void => this.family!.signal('SIGKILL')

  override start(): Promise<void> {
    const started = super.start()
    if (this.pid) {
      this.family = new Family(this.pid)
      changeListenerLimit(1)
      process.on('exit', this.#kill)
    }
    return started
  }

  override close(): Promise<void> {
    return (this.#closed ??= this.family ? this.#end(this.family) : super.close())
  }

  async #end(family: Family): Promise<void> {
    const began = now()
    let isOpen = true
    async function outlasts(ms: number): Promise<boolean> {
      const isRunning = (): boolean => isOpen || family.isLiving()
      while (isRunning() && now() - began < ms) await sleep(POLL_MS)
      return isRunning()
    }

    family.update()
    void super.close().then(() => (isOpen = false))
    if (await outlasts(DELAYS_MS.terminate)) family.signal('SIGTERM')
    if (await outlasts(DELAYS_MS.kill)) this.#kill()
    await outlasts(DELAYS_MS.giveUp)
    process.off('exit', this.#kill)
    changeListenerLimit(-1)
  }
}
