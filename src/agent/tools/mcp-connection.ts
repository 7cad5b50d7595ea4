// Everything that needs the MCP client. It is large, so import this file lazily.

import type { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import { Client, type ContentBlock, type Tool as McpTool } from '@modelcontextprotocol/client'
import {
  DEFAULT_INHERITED_ENV_VARS,
  StdioClientTransport,
} from '@modelcontextprotocol/client/stdio'
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker'
import { version } from '../../../package.json'
import type { Launcher } from '../../bin/launcher.ts'
import { Family } from '../../system/processes.ts'
import { listenToProcess, now } from '../../system/wait.ts'
import type { Tool } from '../contracts.ts'

const CALL_TIMEOUT_MS = 600_000
const KEPT_STDERR_LENGTH = 1 << 14
/** Counted from the end of a server's input. A client may kill the agent itself after 1.5 s. */
const DELAYS_MS = { terminate: 300, kill: 900, giveUp: 1100 }
const POLL_MS = 10

export interface McpSettings {
  name: string
  command: string
  args: string[]
  env: Record<string, string>
  cwd: string
  /** An editor has no way to give one for its servers. */
  startTimeoutMs?: number
}

export class McpConnection {
  tools: Tool[] = []
  /** The end of what the server wrote there. Passed on, it could hold secrets or escape codes. */
  stderr = ''
  readonly #settings: McpSettings
  readonly #transport: Transport
  readonly #client: Client

  constructor(settings: McpSettings, launcher: Launcher) {
    const { command, args, cwd } = settings
    this.#settings = settings
    const env = { ...inheritedVariables(launcher), ...settings.env }
    this.#transport = new Transport({ command, args, cwd, env, stderr: 'pipe' })
    const stderr = this.#transport.stderr as Readable
    stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-KEPT_STDERR_LENGTH)
    })
    this.#client = new Client(
      { name: launcher.name, version },
      {
        // The default validator prints warnings about a server's schemas.
        jsonSchemaValidator: new CfWorkerJsonSchemaValidator(),
        listChanged: {
          tools: { debounceMs: 0, onChanged: (_, tools) => tools && this.#setTools(tools) },
        },
      },
    )
  }

  async open(options: { timeout: number; signal: AbortSignal }, onStop: () => void): Promise<void> {
    await this.#client.connect(this.#transport, options)
    if (this.#client.getServerCapabilities()?.tools)
      this.#setTools((await this.#client.listTools(undefined, options)).tools)
    this.#client.onclose = onStop
    this.#noteProcesses()
  }

  close(): Promise<void> {
    return this.#transport.close()
  }

  /** Now, since a crash or a signal to the agent's group may end their parents before we do. */
  #noteProcesses(): void {
    this.#transport.family!.update()
  }

  #setTools(tools: McpTool[]): void {
    this.tools = tools.map(({ name, description = '', inputSchema }) => ({
      name: `${this.#settings.name}__${name}`,
      description,
      inputSchema,
      run: async (input, { signal }) => {
        const { content, structuredContent, isError } = await this.#client
          .callTool({ name, arguments: input }, { signal, timeout: CALL_TIMEOUT_MS })
          .finally(() => this.#noteProcesses())
        const text = content.map(blockText).join('\n') || JSON.stringify(structuredContent)
        if (isError) throw new Error(text)
        return text
      },
    }))
  }
}

/** The SDK's own transport waits 4 s, and then kills only a wrapper such as `npx` or `sh`. */
class Transport extends StdioClientTransport {
  family: Family | undefined
  #closed: Promise<void> | undefined
  #stopListening: (() => void) | undefined

  override start(): Promise<void> {
    const started = super.start()
    if (this.pid) {
      const family = (this.family = new Family(this.pid))
      // For an exit that does not wait, as at a second signal.
      this.#stopListening = listenToProcess('exit', () => family.signal('SIGKILL'))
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
    if (await outlasts(DELAYS_MS.kill)) family.signal('SIGKILL')
    await outlasts(DELAYS_MS.giveUp)
    this.#stopListening!()
  }
}

/** The few that every server gets. Each is named, or the SDK would take the process's own. */
function inheritedVariables(launcher: Launcher): Record<string, string> {
  const env = { ...launcher.env }
  const variables = DEFAULT_INHERITED_ENV_VARS.map((name) => {
    // Windows spells PATH as Path.
    const spelling = [name, ...Object.keys(env)].find(
      (one) => env[one] && one.toUpperCase() === name,
    )
    // A project's `.env` file must not choose the program, as it could through PATH or HOME.
    return [name, spelling && !launcher.projectOrigin(spelling) ? env[spelling] : undefined]
  })
  return Object.fromEntries(variables) as Record<string, string>
}

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`
  if (block.type === 'resource' && 'text' in block.resource) return block.resource.text
  return `[${block.type} content, left out because it is not text]`
}
