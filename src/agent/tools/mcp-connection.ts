// Everything that needs the MCP client. It is large, so import this file lazily.

import type { Readable } from 'node:stream'
import { Client, type ContentBlock, type Tool as McpTool } from '@modelcontextprotocol/client'
import { getDefaultEnvironment } from '@modelcontextprotocol/client/stdio'
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker'
import { version } from '../../../package.json'
import type { Launcher } from '../../bin/launcher.ts'
import { Transport } from './mcp-transport.ts'
import type { Tool } from './tool.ts'

const CALL_TIMEOUT_MS = 600_000
const KEPT_STDERR_LENGTH = 1 << 14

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
    // A project's `.env` file must not choose the program, as it could through PATH or HOME.
    const withheld = Object.keys(getDefaultEnvironment())
      .filter((name) => launcher.projectOrigin(name))
      .map((name) => [name, undefined])
    const env = { ...Object.fromEntries(withheld), ...settings.env }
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

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`
  if (block.type === 'resource' && 'text' in block.resource) return block.resource.text
  return `[${block.type} content, left out because it is not text]`
}
