import type { Context } from 'cordis'
import { snapshotModeOf } from '../../app/plugin-settings.ts'
import { secretsInConfig } from '../../report/secrets/data.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import type { Tool, ToolList } from '../contracts.ts'
import type { McpConnection, McpSettings } from './mcp-connection.ts'

/** Below the 30 s that an agent waits for output once its input has ended. */
export const START_TIMEOUT_MS = 25_000
const LIST_TIMEOUT_MS = 10_000
const MAX_INSTRUCTIONS_LENGTH = 16_000

/**
 * Starts an MCP server in the background. If that fails, the agent goes on without it.
 * If the connection is lost later, the tools stay, and the next call connects again.
 */
export function startMcpServer(
  ctx: Context,
  settings: McpSettings,
  onWarning: (message: string) => void,
): { addToolsTo(list: ToolList): Promise<void>; close(): Promise<void> } {
  const { name: server, url, startTimeoutMs } = settings
  /** An earlier one is lost, and ends by itself with its last call. */
  let latest: McpConnection | undefined
  let connecting: Promise<void> | undefined
  let listing: Promise<unknown> | undefined
  /** A tool stays the same object across listings, because "always allow" is tied to it. */
  let tools = new Map<string, Tool>()
  let instructions: string | undefined
  let isClosed = false
  const warn = (message: string): void => void (isClosed || onWarning(message))

  for (const secret of secretsInConfig({ ...settings, name: undefined }))
    redactorOf(ctx).add(secret)
  if (snapshotModeOf(ctx.launcher) !== 'replay')
    listing = connect().catch((error: Error) => warn(error.message))

  async function connect(): Promise<void> {
    // A boot that fails, or is only a check, starts no server.
    await ctx.launcher.ready
    const { McpConnection } = await import('./mcp-connection.ts')
    // The last run of a program may still hold a port or a lock.
    if (!url) await latest?.close()
    if (isClosed) throw new Error(`the MCP server "${server}" has been closed`)
    latest = new McpConnection(ctx, settings, warn)
    const timeout = startTimeoutMs ?? START_TIMEOUT_MS
    const signal = AbortSignal.timeout(timeout)
    try {
      await latest.open({ timeout, signal })
      await fetchTools(timeout, signal)
      latest.state = 'open'
    } catch (error) {
      void latest.close()
      const hint = startTimeoutMs ? '; if it is only slow, raise startTimeoutMs' : ''
      const cause = signal.aborted ? `it gave no answer within ${timeout} ms${hint}` : error
      throw new Error(latest.explain(url ? 'did not connect' : 'failed to start', cause))
    }
  }

  async function fetchTools(timeout: number, signal?: AbortSignal): Promise<void> {
    const { client } = latest!
    const listed = client.getServerCapabilities()?.tools
      ? await client.listTools(undefined, { timeout, signal, cacheMode: 'refresh' })
      : { tools: [] }
    tools = new Map(
      listed.tools.map(({ name, description = '', inputSchema }) => {
        const run: Tool['run'] = (input, { signal }) => call(name, input, signal)
        const tool = { name: `${server}__${name}`, description, inputSchema, run }
        return [name, Object.assign(tools.get(name) ?? {}, tool)]
      }),
    )
    instructions = client.getInstructions()?.trim().slice(0, MAX_INSTRUCTIONS_LENGTH)
  }

  /** Only a call that was refused for an unknown session is repeated. Any other may have run. */
  async function call(...request: Parameters<McpConnection['call']>): Promise<string> {
    for (let tries = 0; tries < 2; tries++) {
      if (latest!.state !== 'open')
        await (connecting ??= connect().finally(() => (connecting = undefined)))
      const text = await latest!.call(...request)
      if (text !== undefined) return text
    }
    throw new Error(`the MCP server "${server}" does not know its own new session`)
  }

  return {
    async addToolsTo(list) {
      // A notice of a changed list may come too late, so ask. If that fails, the old list stays.
      if (latest?.state === 'open' && latest.client.getServerCapabilities()?.tools?.listChanged)
        listing = Promise.allSettled([fetchTools(LIST_TIMEOUT_MS)])
      await listing
      for (const tool of tools.values()) list.tools.push(tool)
      if (instructions)
        list.instructions.push(`The MCP server "${server}" says of its tools:\n${instructions}`)
    },
    async close() {
      isClosed = true
      await latest?.close()
    },
  }
}
