import { statSync } from 'node:fs'
import type { Context } from 'cordis'
import { attempt, describeCause } from '../../report/cause.ts'
import { secretsInConfig } from '../../report/secrets/data.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import type { ToolList } from '../contracts.ts'
import { snapshotModeOf } from '../settings.ts'
import { excerpt } from '../text.ts'
import type { McpConnection, McpSettings } from './mcp-connection.ts'

/** Below the 30 s that an agent waits for output once its input has ended. */
export const START_TIMEOUT_MS = 25_000

/** An MCP server that starts in the background. If it fails, the agent goes on without it. */
export class McpServer {
  readonly #ctx: Context
  readonly #settings: McpSettings
  readonly #report: (message: string) => void
  readonly #started: Promise<void> | undefined
  #connection: McpConnection | undefined
  #isClosed = false

  constructor(ctx: Context, settings: McpSettings, report: (message: string) => void) {
    this.#ctx = ctx
    this.#settings = settings
    this.#report = report
    for (const secret of secretsInConfig({ ...settings, name: undefined }))
      redactorOf(ctx).add(secret)
    if (snapshotModeOf(ctx.launcher) !== 'replay')
      this.#started = this.#start().catch((error) => this.#fail('failed to start', error))
  }

  async addToolsTo(list: ToolList): Promise<void> {
    await this.#started
    if (!this.#connection || this.#isClosed) return
    const { tools, instructions } = await this.#connection.listTools()
    for (const tool of tools) list.tools.push(tool)
    list.instructions.push(...instructions)
  }

  async close(): Promise<void> {
    this.#isClosed = true
    await this.#connection?.close()
  }

  async #start(): Promise<void> {
    const { launcher } = this.#ctx
    const { url, cwd, startTimeoutMs } = this.#settings
    // A boot that fails, or is only a check, starts no server.
    await launcher.ready
    const { McpConnection } = await import('./mcp-connection.ts')
    if (this.#isClosed) return
    // For a missing cwd, spawn's own error would blame the command.
    if (url === undefined && !isFolder(cwd!)) throw new Error(`${cwd} is not a folder`)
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
    if (this.#isClosed) return
    void this.close()
    const redactor = redactorOf(this.#ctx)
    const lines = (this.#connection?.stderr ?? '').trim().split('\n')
    const errorLine = lines.findLast((line) => /error:/i.test(line)) ?? lines.at(-1)!
    const printed = excerpt(errorLine, 300, redactor)
    const cause = error ? `: ${excerpt(describeCause(error), 300, redactor)}` : ''
    this.#report(
      `the MCP server "${this.#settings.name}" ${what}${cause}${printed && `; it printed: ${printed}`}`,
    )
  }
}

export function isFolder(path: string): boolean {
  return attempt(() => statSync(path).isDirectory()) ?? false
}
