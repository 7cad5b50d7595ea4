import { isUtf8 } from 'node:buffer'
import {
  type AgentRequestContext,
  type ContentBlock,
  type EmbeddedResource,
  type NewSessionRequest,
  type PermissionOption,
  type PromptRequest,
  RequestError,
  type SessionUpdate,
  type ToolCall,
} from '@agentclientprotocol/sdk'
import type { Context } from 'cordis'
import { describeCause } from '../../report/cause.ts'
import { oneLine } from '../../report/line.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import type { Frontend, Permission, ShownCall, Update } from '../contracts.ts'
import type { Conversation } from '../conversation.ts'
import type { McpSettings } from '../tools/mcp-connection.ts'
import { McpServer } from '../tools/mcp-server.ts'
import type { TurnStop } from '../turn.ts'
import type { SavedTurn, SessionStore } from './store.ts'

type Client = AgentRequestContext<PromptRequest>['client']

export type SessionRequest = Pick<NewSessionRequest, 'cwd' | 'systemPrompt'> &
  Partial<NewSessionRequest>

const OPTIONS: (PermissionOption & { optionId: Permission })[] = [
  { optionId: 'once', kind: 'allow_once', name: 'Allow' },
  { optionId: 'always', kind: 'allow_always', name: 'Allow this tool for the session' },
  { optionId: 'refused', kind: 'reject_once', name: 'Refuse' },
]

/** A conversation with its own MCP servers, shown to an ACP client. */
export class Session {
  readonly #ctx: Context
  readonly #conversation: Conversation
  readonly #showsNotices: boolean
  readonly #cwd: string
  readonly #store?: SessionStore
  #hasWarnedOfStore = false
  readonly #servers: McpServer[] = []
  /** Held for a prompt: before `session/new` is answered, the client does not know the session. */
  readonly #notices: string[] = []
  /** Aborts the running turn and those that wait behind it. */
  #cancel = new AbortController()

  constructor(
    ctx: Context,
    conversation: Conversation,
    { cwd, mcpServers = [] }: SessionRequest,
    { showsNotices, store }: { showsNotices: boolean; store?: SessionStore },
  ) {
    this.#cwd = cwd
    this.#store = store
    this.#ctx = ctx
    this.#conversation = conversation
    this.#showsNotices = showsNotices
    const byName = (pairs: { name: string; value: string }[]): Record<string, string> =>
      Object.fromEntries(pairs.map(({ name, value }) => [name, value]))
    const start = (settings: McpSettings): number =>
      this.#servers.push(new McpServer(ctx, settings, (message) => this.#warn(message)))
    for (const server of mcpServers) {
      const { name } = server
      if ('command' in server) start({ ...server, env: byName(server.env), cwd })
      else if (server.type === 'http')
        start({ name, url: server.url, headers: byName(server.headers) })
      else
        this.#warn(
          `the MCP server "${name}" is unused, since it is neither a stdio nor an HTTP server`,
        )
    }
  }

  /** With no turn, it saves only that the session is there. */
  save(turn?: SavedTurn): void {
    try {
      this.#store?.add(this.#conversation.id, this.#cwd, turn)
    } catch (error) {
      if (!this.#hasWarnedOfStore)
        this.#warn(`this session is not saved in full: ${describeCause(error)}`)
      this.#hasWarnedOfStore = true
    }
  }

  /** Shows the turns of an earlier run again. */
  async replay(turns: readonly SavedTurn[], client: Client): Promise<void> {
    const sessionId = this.#conversation.id
    for (const { prompt, updates } of turns) {
      const asked: SessionUpdate = {
        sessionUpdate: 'user_message_chunk',
        content: { type: 'text', text: prompt },
      }
      for (const update of [asked, ...updates.map(toSessionUpdate)])
        await client.notify('session/update', { sessionId, update })
    }
  }

  prompt(request: AgentRequestContext<PromptRequest>, disposed: AbortSignal): Promise<TurnStop> {
    const { params, client, signal } = request
    const aborted = AbortSignal.any([this.#cancel.signal, signal, disposed])
    const frontend = this.#frontend(client, aborted)
    return this.#conversation.ask(promptText(params.prompt), aborted, frontend, (turn) =>
      this.save(turn),
    )
  }

  cancel(): void {
    this.#cancel.abort()
    this.#cancel = new AbortController()
  }

  async close(): Promise<void> {
    this.cancel()
    await Promise.all([this.#conversation, ...this.#servers].map((part) => part.close()))
  }

  #warn(message: string): void {
    this.#ctx.launcher.warn(`warning: ${message}`)
    this.#notices.push(oneLine(redactorOf(this.#ctx).mask(`Warning: ${message}`)))
  }

  #frontend(client: Client, aborted: AbortSignal): Frontend {
    const sessionId = this.#conversation.id
    let followsText = false
    const send = (update: SessionUpdate): Promise<void> =>
      client.notify('session/update', { sessionId, update })
    const sendNotices = async (): Promise<void> => {
      while (this.#notices.length > 0 && !aborted.aborted) {
        const title = this.#notices.shift()!
        await send(
          this.#showsNotices
            ? { sessionUpdate: 'notice', severity: 'warning', title }
            : toSessionUpdate({
                type: 'text',
                text: followsText ? `\n\n${title}` : `${title}\n\n`,
              }),
        )
      }
    }

    return {
      show(update) {
        followsText = update.type === 'text'
        return send(toSessionUpdate(update))
      },
      warn: (message) => {
        this.#warn(message)
        return sendNotices()
      },
      notify: (message) => {
        this.#notices.push(`Warning: ${message}`)
        return sendNotices()
      },
      async askPermission(call, cancellationSignal) {
        const reply = await client.request(
          'session/request_permission',
          { sessionId, toolCall: toToolCall(call), options: OPTIONS },
          { cancellationSignal },
        )
        // The SDK does not check a reply, so it may be null.
        const outcome = reply?.outcome
        const chosen = outcome?.outcome === 'selected' && outcome.optionId
        return chosen === 'once' || chosen === 'always' ? chosen : 'refused'
      },
      offer: async (offer) => {
        offer.instructions.push(`The user's working folder is ${JSON.stringify(this.#cwd)}.`)
        // In turn, so that the order is the same in each request. They have started side by side.
        for (const server of this.#servers) await server.addTo(offer)
        await sendNotices()
      },
    }
  }
}

/** The kind is always `other`. Clients allow calls by kind, and a server's word is no proof. */
function toToolCall({ id, name, input }: ShownCall): ToolCall {
  return { toolCallId: id, title: oneLine(name), kind: 'other', status: 'pending', rawInput: input }
}

function toSessionUpdate(update: Update): SessionUpdate {
  if (update.type === 'call') return { sessionUpdate: 'tool_call', ...toToolCall(update) }
  if (update.type === 'status') {
    const { id, status, output } = update
    return {
      sessionUpdate: 'tool_call_update',
      toolCallId: id,
      status,
      ...(output && { content: [{ type: 'content', content: { type: 'text', text: output } }] }),
    }
  }
  const sessionUpdate = update.type === 'text' ? 'agent_message_chunk' : 'agent_thought_chunk'
  return { sessionUpdate, content: { type: 'text', text: update.text } }
}

/** A prompt's blocks as the one text that a model takes. A link is passed on, and never opened. */
function promptText(blocks: readonly ContentBlock[]): string {
  const text = blocks.map(blockText).join('\n')
  if (!text.trim()) throw RequestError.invalidParams(undefined, 'the prompt is empty')
  return text
}

function blockText(block: ContentBlock): string {
  if (block.type === 'text') return block.text
  if (block.type === 'resource_link') return `[${block.name}](${block.uri})`
  if (block.type === 'resource') {
    const uri = JSON.stringify(block.resource.uri)
    return `<resource uri=${uri}>\n${resourceText(block)}\n</resource>`
  }
  throw RequestError.invalidParams(
    undefined,
    `this agent reads only text, and the prompt holds ${block.type} content`,
  )
}

function resourceText({ resource }: EmbeddedResource): string {
  if ('text' in resource) return resource.text
  const bytes = Buffer.from(resource.blob, 'base64')
  if (isUtf8(bytes) && !bytes.includes(0)) return bytes.toString()
  const kind = resource.mimeType ?? 'data'
  return `[${bytes.length} bytes of ${kind}, left out because they are not text]`
}
