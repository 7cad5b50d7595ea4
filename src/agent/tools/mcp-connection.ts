// Everything that needs the MCP client. It is large, so import this file lazily.

import { isDeepStrictEqual } from 'node:util'
import {
  type CallToolResult,
  Client,
  type ContentBlock,
  isSpecType,
  type JSONRPCMessage,
  ProtocolError,
  type RequestOptions,
  SdkHttpError,
} from '@modelcontextprotocol/client'
import { DEFAULT_INHERITED_ENV_VARS } from '@modelcontextprotocol/client/stdio'
import { CfWorkerJsonSchemaValidator } from '@modelcontextprotocol/client/validators/cf-worker'
import type { Context } from 'cordis'
import { version } from '../../../package.json'
import type { Launcher } from '../../app/launcher.ts'
import { describeCause, errorCode } from '../../report/cause.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import { parseJson } from '../../system/state.ts'
import { excerpt } from '../text.ts'
import { HttpTransport, ProgramTransport, REPLY_LOST } from './mcp-transports.ts'

/** Node's `fetch` waits no longer than 5 minutes. */
const CALL_TIMEOUT_MS = { program: 600_000, http: 300_000 }
/** For an unknown session the spec asks for 404, but the official servers also say this in a 400. */
const UNKNOWN_SESSION = /Bad Request: (?:No valid session ID|Server not initialized)/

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

/** One run of a program, or one session over HTTP. Once lost, it ends when its calls have. */
export class McpConnection {
  client!: Client
  state: 'starting' | 'open' | 'lost' = 'starting'
  readonly #ctx: Context
  readonly #settings: McpSettings
  readonly #warn: (message: string) => void
  readonly #calls = new Set<Promise<unknown>>()
  readonly #invalidTools = new Set<string>()
  #transport?: ProgramTransport | HttpTransport
  #program?: ProgramTransport

  constructor(ctx: Context, settings: McpSettings, warn: (message: string) => void) {
    this.#ctx = ctx
    this.#settings = settings
    this.#warn = warn
  }

  async open(options: RequestOptions): Promise<void> {
    // Some stdio servers exit or hang at an unknown request, so try the older handshake first.
    try {
      await this.#connect(this.#settings.url ? 'auto' : 'legacy', options)
    } catch (error) {
      await this.#transport?.close()
      if (!(error instanceof ProtocolError) || this.#settings.url || this.state === 'lost')
        throw error
      await this.#connect('auto', options)
    }
    this.#program?.family!.update()
  }

  /** Undefined if the server does not know our session, and so has not run the call. */
  async call(
    name: string,
    input: Record<string, unknown>,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const timeout = this.#program ? CALL_TIMEOUT_MS.program : CALL_TIMEOUT_MS.http
    const call = this.client.callTool({ name, arguments: input }, { signal, timeout })
    this.#calls.add(call)
    try {
      return resultText(await call)
    } catch (error) {
      if (this.#program && this.state === 'lost') throw new Error(this.explain('has stopped'))
      // `fetch` fails with a TypeError.
      const isHttpError = error instanceof SdkHttpError || error instanceof TypeError
      if (!isHttpError && errorCode(error) !== REPLY_LOST) throw error
      this.state = 'lost'
      void Promise.allSettled(this.#calls).then(() => this.close())
      if (this.client.transport?.sessionId && isUnknownSession(error)) return undefined
      throw new Error(this.explain('was disconnected', error))
    } finally {
      this.#calls.delete(call)
      // Now, since a later crash may end the parents of what the call has started.
      this.#program?.family!.update()
    }
  }

  async close(): Promise<void> {
    this.state = 'lost'
    await this.#transport?.close()
  }

  /** A line about this server, with the error that it printed last. */
  explain(what: string, error?: unknown): string {
    const redactor = redactorOf(this.#ctx)
    const lines = (this.#program?.printed ?? '').trim().split('\n')
    const errorLine = lines.findLast((line) => /error:/i.test(line)) ?? lines.at(-1)!
    const printed = excerpt(errorLine, 300, redactor)
    const failure = this.#program?.failure ?? error
    const cause = failure ? `: ${excerpt(describeCause(failure), 300, redactor)}` : ''
    return `the MCP server "${this.#settings.name}" ${what}${cause}${printed && `; it printed: ${printed}`}`
  }

  #connect(mode: 'legacy' | 'auto', options: RequestOptions): Promise<void> {
    const { launcher } = this.#ctx
    const { url, headers, command, args, cwd } = this.#settings
    const env = { ...inheritedVariables(launcher), ...this.#settings.env }
    if (!url) this.#program = new ProgramTransport({ command: command!, args, cwd, env })
    this.#transport = this.#program ?? new HttpTransport(url!, headers)
    // The client calls this before it reads a message itself.
    this.#transport.onmessage = (message) => this.#removeInvalidTools(message)
    this.client = new Client(
      { name: launcher.name, version },
      {
        // The default validator prints warnings about a server's schemas.
        jsonSchemaValidator: new CfWorkerJsonSchemaValidator(),
        versionNegotiation: { mode },
      },
    )
    this.client.onclose = () => {
      if (this.state !== 'open') return
      this.#warn(this.explain('has stopped'))
      void this.close()
    }
    return this.client.connect(this.#transport, options)
  }

  /** For one invalid tool, the client would refuse the whole list. */
  #removeInvalidTools(message: JSONRPCMessage): void {
    if (!('result' in message) || !Array.isArray(message.result.tools)) return
    const isModern = this.client.getProtocolEra() === 'modern'
    message.result.tools = message.result.tools.filter((tool) => {
      // Before 2026-07-28, an output schema has the same rules as an input schema.
      const { name, inputSchema, outputSchema = inputSchema } = Object(tool)
      const hasValidOutput = isModern || isSpecType.Tool({ name, inputSchema: outputSchema })
      if (isSpecType.Tool(tool) && hasValidOutput) return true
      if (!this.#invalidTools.has(name))
        this.#warn(`the tool "${this.#settings.name}__${name}" is left out: its schema is invalid`)
      this.#invalidTools.add(name)
      return false
    })
  }
}

function isUnknownSession(error: unknown): boolean {
  if (!(error instanceof SdkHttpError)) return false
  return error.status === 404 || (error.status === 400 && UNKNOWN_SESSION.test(error.message))
}

/**
 * The few variables, such as PATH, that every stdio server gets. One that it must not get is
 * undefined, or the SDK would take it from `process.env`.
 */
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
  return Object.fromEntries(variables)
}

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`
  if (block.type === 'resource' && 'text' in block.resource) return block.resource.text
  return `[${block.type} content, left out because it is not text]`
}

/** Throws the text of an error. A server should repeat its structured data as text, but need not. */
function resultText({ content, structuredContent: data, isError }: CallToolResult): string {
  const texts = content.map(blockText).filter(Boolean)
  const holdsData = (text: string): boolean =>
    isDeepStrictEqual(parseJson(text), data) ||
    isDeepStrictEqual(Object.values(Object(data)), [text])
  if (data !== undefined && !texts.some(holdsData)) texts.push(JSON.stringify(data))
  if (isError) throw new Error(texts.join('\n'))
  return texts.join('\n')
}
