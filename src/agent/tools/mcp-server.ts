import type { RequestOptions } from '@modelcontextprotocol/client'
import type { Context } from 'cordis'
import { secretsInConfig } from '../../report/secrets/data.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import type { Tool, ToolList } from '../contracts.ts'
import { snapshotModeOf } from '../settings.ts'
import type { McpConnection, McpSettings } from './mcp-connection.ts'

/** Below the 30 s that an agent waits for output once its input has ended. */
export const START_TIMEOUT_MS = 25_000
const LIST_TIMEOUT_MS = 10_000
const MAX_INSTRUCTIONS_LENGTH = 16_000

/**
 * An MCP server that starts in the background. If that fails, the agent goes on without it.
 * If the connection is lost later, the tools stay, and the next call connects again.
 */
export class McpServer {
  readonly #ctx: Context
  readonly #settings: McpSettings
  readonly #warn: (message: string) => void
  /** An earlier one is lost, and ends by itself with its last call. */
  #latest?: McpConnection
  #connecting?: Promise<McpConnection>
  #listing?: Promise<unknown>
  /** A tool stays the same object across listings, because "always allow" is tied to it. */
  #tools = new Map<string, Tool>()
  #instructions: string[] = []
  #isClosed = false

  constructor(ctx: Context, settings: McpSettings, warn: (message: string) => void) {
    this.#ctx = ctx
    this.#settings = settings
    this.#warn = (message) => void (this.#isClosed || warn(message))
    for (const secret of secretsInConfig({ ...settings, name: undefined }))
      redactorOf(ctx).add(secret)
    if (snapshotModeOf(ctx.launcher) !== 'replay')
      this.#listing = this.#connection().catch((error: Error) => this.#warn(error.message))
  }

  /** If a changed list cannot be read, the old one stays. */
  async addToolsTo(list: ToolList): Promise<void> {
    if (this.#latest?.mayHaveNewTools && !this.#latest.isLost && !this.#connecting)
      this.#listing = Promise.allSettled([this.#fetchTools({ timeout: LIST_TIMEOUT_MS })])
    await this.#listing
    for (const tool of this.#tools.values()) list.tools.push(tool)
    list.instructions.push(...this.#instructions)
  }

  async close(): Promise<void> {
    this.#isClosed = true
    await this.#latest?.close()
  }

  async #connection(): Promise<McpConnection> {
    if (this.#latest?.isLost === false && !this.#connecting) return this.#latest
    return (this.#connecting ??= this.#connect().finally(() => (this.#connecting = undefined)))
  }

  async #connect(): Promise<McpConnection> {
    const { name, url, startTimeoutMs } = this.#settings
    // A boot that fails, or is only a check, starts no server.
    await this.#ctx.launcher.ready
    const { McpConnection } = await import('./mcp-connection.ts')
    // The last run of a program may still hold a port or a lock.
    if (!url) await this.#latest?.close()
    if (this.#isClosed) throw new Error(`the MCP server "${name}" has been closed`)
    const connection = (this.#latest = new McpConnection(this.#ctx, this.#settings, this.#warn))
    const timeout = startTimeoutMs ?? START_TIMEOUT_MS
    const signal = AbortSignal.timeout(timeout)
    try {
      await connection.open({ timeout, signal })
      await this.#fetchTools({ timeout, signal })
      connection.watch()
      return connection
    } catch (error) {
      void connection.close()
      const hint = startTimeoutMs ? '; if it is only slow, raise startTimeoutMs' : ''
      const cause = signal.aborted ? `it gave no answer within ${timeout} ms${hint}` : error
      throw new Error(connection.explain('failed to start', cause))
    }
  }

  async #fetchTools(options: RequestOptions): Promise<void> {
    const { client } = this.#latest!
    const server = this.#settings.name
    this.#latest!.mayHaveNewTools = false
    const { tools } = client.getServerCapabilities()?.tools
      ? await client.listTools(undefined, { ...options, cacheMode: 'refresh' })
      : { tools: [] }
    this.#tools = new Map(
      tools.map(({ name, description = '', inputSchema }) => {
        const run: Tool['run'] = (input, { signal }) => this.#call(name, input, signal)
        const tool = { name: `${server}__${name}`, description, inputSchema, run }
        return [name, Object.assign(this.#tools.get(name) ?? {}, tool)]
      }),
    )
    const text = client.getInstructions()?.trim().slice(0, MAX_INSTRUCTIONS_LENGTH)
    this.#instructions = text ? [`The MCP server "${server}" says of its tools:\n${text}`] : []
  }

  /** Only a call that was refused for an unknown session is repeated. Any other may have run. */
  async #call(name: string, input: Record<string, unknown>, signal: AbortSignal): Promise<string> {
    for (let tries = 0; tries < 2; tries++) {
      const text = await (await this.#connection()).call(name, input, signal)
      if (text !== undefined) return text
    }
    throw new Error(`the MCP server "${this.#settings.name}" does not know its own new session`)
  }
}
