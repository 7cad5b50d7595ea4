// Everything that needs the MCP client. It is large, so import this file lazily.

import { isDeepStrictEqual } from 'node:util'
import {
  type CallToolResult,
  Client,
  type ContentBlock,
  ProtocolError,
  type Tool as McpTool,
} from '@modelcontextprotocol/client'
import { DEFAULT_INHERITED_ENV_VARS } from '@modelcontextprotocol/client/stdio'
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker'
import { version } from '../../../package.json'
import type { Launcher } from '../../app/launcher.ts'
import { parseJson } from '../../system/state.ts'
import type { ToolList, Tool } from '../contracts.ts'
import { HttpTransport, ProgramTransport } from './mcp-transports.ts'

const CALL_TIMEOUT_MS = 600_000
const LIST_TIMEOUT_MS = 10_000
const MAX_INSTRUCTIONS_LENGTH = 16_000

/** A server has a `url`, or else a `command` and a `cwd`. */
export interface McpSettings {
  name: string
  url?: string
  headers?: Record<string, string>
  command?: string
  args?: string[]
  env?: Record<string, string>
  cwd?: string
  /** Unset for an editor's servers, since ACP has no such setting. */
  startTimeoutMs?: number
}

interface StartOptions {
  timeout: number
  signal: AbortSignal
}

export class McpConnection {
  readonly #settings: McpSettings
  readonly #launcher: Launcher
  /** A tool stays the same object across listings, because "always allow" is tied to it. */
  #tools = new Map<string, Tool>()
  #transport!: ProgramTransport | HttpTransport
  #client!: Client
  #mayHaveNewTools = false
  #listing?: Promise<unknown>
  #isClosed = false

  constructor(settings: McpSettings, launcher: Launcher) {
    this.#settings = settings
    this.#launcher = launcher
  }

  get stderr(): string {
    return this.#program()?.stderr ?? ''
  }

  async open(options: StartOptions, onStop: () => void): Promise<void> {
    // Some stdio servers exit or hang at an unknown request, so try the older handshake first.
    try {
      await this.#connect(this.#settings.url ? 'auto' : 'legacy', options)
    } catch (error) {
      await this.#transport.close()
      if (!(error instanceof ProtocolError) || this.#settings.url || this.#isClosed) throw error
      await this.#connect('auto', options)
    }
    if (this.#client.getServerCapabilities()?.tools) await this.#fetchTools(options)
    this.#client.onclose = onStop
    this.#program()?.noteProcesses()
  }

  /** If a changed list cannot be read, the old one stays. */
  async listTools(): Promise<ToolList> {
    if (this.#mayHaveNewTools)
      this.#listing = Promise.allSettled([this.#fetchTools({ timeout: LIST_TIMEOUT_MS })])
    await this.#listing
    const text = this.#client.getInstructions()?.trim().slice(0, MAX_INSTRUCTIONS_LENGTH)
    const instructions = text
      ? [`The MCP server "${this.#settings.name}" says of its tools:\n${text}`]
      : []
    return { tools: [...this.#tools.values()], instructions }
  }

  close(): Promise<void> {
    this.#isClosed = true
    return this.#transport.close()
  }

  #connect(mode: 'legacy' | 'auto', options: StartOptions): Promise<void> {
    const { url, headers, command, args, cwd, env } = this.#settings
    const variables = { ...inheritedVariables(this.#launcher), ...env }
    this.#transport =
      url === undefined
        ? new ProgramTransport([command!, ...args!], cwd!, variables)
        : new HttpTransport(url, headers!)
    const onChanged = (): void => void (this.#mayHaveNewTools = true)
    this.#client = new Client(
      { name: this.#launcher.name, version },
      {
        // The default validator prints warnings about a server's schemas.
        jsonSchemaValidator: new CfWorkerJsonSchemaValidator(),
        listChanged: { tools: { debounceMs: 0, autoRefresh: false, onChanged } },
        versionNegotiation: { mode },
      },
    )
    return this.#client.connect(this.#transport, options)
  }

  #program(): ProgramTransport | undefined {
    return this.#transport instanceof ProgramTransport ? this.#transport : undefined
  }

  async #fetchTools(options: Partial<StartOptions>): Promise<void> {
    this.#mayHaveNewTools = false
    const { tools } = await this.#client.listTools(undefined, { ...options, cacheMode: 'refresh' })
    this.#tools = new Map(
      tools.map((tool) => [
        tool.name,
        Object.assign(this.#tools.get(tool.name) ?? {}, this.#toTool(tool)),
      ]),
    )
  }

  #toTool({ name, description = '', inputSchema }: McpTool): Tool {
    return {
      name: `${this.#settings.name}__${name}`,
      description,
      inputSchema,
      run: async (input, { signal }) => {
        const result = await this.#client
          .callTool({ name, arguments: input }, { signal, timeout: CALL_TIMEOUT_MS })
          .finally(() => this.#program()?.noteProcesses())
        // A list_changed notification may arrive too late for the next model request.
        this.#mayHaveNewTools ||= this.#client.getServerCapabilities()!.tools!.listChanged === true
        if (result.isError) throw new Error(resultText(result))
        return resultText(result)
      },
    }
  }
}

/** The few variables, such as PATH, that every stdio server gets. */
function inheritedVariables(launcher: Launcher): Record<string, string | undefined> {
  const env = { ...launcher.env }
  const variables = DEFAULT_INHERITED_ENV_VARS.map((name) => {
    // Windows spells PATH as Path.
    const spelling = [name, ...Object.keys(env)].find(
      (one) => env[one] && one.toUpperCase() === name,
    )
    // A project's `.env` file must not choose the program, as it could through PATH or HOME.
    return [name, spelling && !launcher.projectOrigin(spelling) ? env[spelling] : undefined]
  })
  return Object.fromEntries(variables)
}

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`
  if (block.type === 'resource' && 'text' in block.resource) return block.resource.text
  return `[${block.type} content, left out because it is not text]`
}

/** A server should repeat its structured data as text, but need not. */
function resultText({ content, structuredContent: data }: CallToolResult): string {
  const texts = content.map(blockText).filter(Boolean)
  const holdsData = (text: string): boolean =>
    isDeepStrictEqual(parseJson(text), data) ||
    isDeepStrictEqual(Object.values(Object(data)), [text])
  if (data !== undefined && !texts.some(holdsData)) texts.push(JSON.stringify(data))
  return texts.join('\n')
}
