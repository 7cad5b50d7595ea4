import { statSync } from 'node:fs'
import type { Context } from 'cordis'
import { attempt, describeCause } from '../../report/cause.ts'
import { secretsInConfig } from '../../report/secrets/data.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import type { Offer } from '../contracts.ts'
import { snapshotModeOf } from '../settings.ts'
import { excerpt } from '../text.ts'
import type { McpConnection, McpSettings } from './mcp-connection.ts'

/** Below the 30 s that an agent waits for output once its input has ended. */
export const START_TIMEOUT_MS = 25_000

/** An MCP server that starts in the background. One that fails is reported and unused. */
export class McpServer {
  readonly #ctx: Context
  readonly #settings: McpSettings
  readonly #report: (message: string) => void
  readonly #started: Promise<void> | undefined
  #connection: McpConnection | undefined
  #isOver = false

  constructor(ctx: Context, settings: McpSettings, report: (message: string) => void) {
    this.#ctx = ctx
    this.#settings = settings
    this.#report = report
    for (const secret of secretsInConfig({ ...settings, name: undefined }))
      redactorOf(ctx).add(secret)
    if (snapshotModeOf(ctx.launcher) !== 'replay')
      this.#started = this.#start().catch((error) => this.#fail('failed to start', error))
  }

  async addTo(offer: Offer): Promise<void> {
    await this.#started
    if (!this.#connection || this.#isOver) return
    const { tools, instructions } = await this.#connection.offer()
    for (const tool of tools) offer.tools.push(tool)
    offer.instructions.push(...instructions)
  }

  async close(): Promise<void> {
    this.#isOver = true
    await this.#connection?.close()
  }

  async #start(): Promise<void> {
    const { launcher } = this.#ctx
    const settings = this.#settings
    const { startTimeoutMs } = settings
    // A boot that fails, or is only a check, starts no server.
    await launcher.ready
    const { McpConnection } = await import('./mcp-connection.ts')
    if (this.#isOver) return
    // Node would say that the command is missing.
    if (settings.url === undefined && !isFolder(settings.cwd))
      throw new Error(`${settings.cwd} is not a folder`)
    this.#connection = new McpConnection(this.#settings, launcher)
    const timeout = startTimeoutMs ?? START_TIMEOUT_MS
    const signal = AbortSignal.timeout(timeout)
    try {
      await this.#connection.open({ timeout, signal }, () => this.#fail('has stopped'))
    } catch (error) {
      const hint = startTimeoutMs ? '; if it is only slow, raise startTimeoutMs' : ''
      throw signal.aborted ? new Error(`it gave no answer within ${timeout} ms${hint}`) : error
    }
  }

  #fail(what: string, error?: unknown): void {
    if (this.#isOver) return
    void this.close()
    const redactor = redactorOf(this.#ctx)
    const lines = (this.#connection?.stderr ?? '').trim().split('\n')
    const printed = excerpt(
      lines.findLast((line) => /error:/i.test(line)) ?? lines.at(-1)!,
      300,
      redactor,
    )
    const cause = error ? `: ${excerpt(describeCause(error), 300, redactor)}` : ''
    this.#report(
      `the MCP server "${this.#settings.name}" ${what}${cause}${printed && `; it printed: ${printed}`}`,
    )
  }
}

export function isFolder(path: string): boolean {
  return attempt(() => statSync(path).isDirectory()) ?? false
}
