import { isUtf8 } from 'node:buffer'
import type * as acp from '@agentclientprotocol/sdk'
import { RequestError } from '@agentclientprotocol/sdk'
import type { Context } from 'cordis'
import { describeCause } from '../../report/cause.ts'
import { oneLine } from '../../report/line.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import type { Frontend, Permission, ShownCall, Update } from '../contracts.ts'
import type { Conversation } from '../conversation.ts'
import { McpServer } from '../tools/mcp-server.ts'
import type { TurnPart, TurnStop } from '../turn.ts'
import type { Line, PromptBlock, SavedTurn } from './saved-turns.ts'
import type { SessionStore } from './store.ts'

type PromptContext = acp.AgentRequestContext<acp.PromptRequest>
type Client = PromptContext['client']

export type SessionRequest = Pick<acp.NewSessionRequest, 'cwd' | 'systemPrompt'> &
  Partial<acp.NewSessionRequest>

const PERMISSION_OPTIONS: (acp.PermissionOption & { optionId: Permission })[] = [
  { optionId: 'once', kind: 'allow_once', name: 'Allow' },
  { optionId: 'always', kind: 'allow_always', name: 'Allow this tool for the session' },
  { optionId: 'refused', kind: 'reject_once', name: 'Refuse' },
]

/** A conversation with its own MCP servers, shown to an ACP client. */
export class Session {
  readonly id: string
  readonly #ctx: Context
  readonly #conversation: Conversation
  readonly #showsNotices: boolean
  readonly #cwd: string
  readonly #store?: SessionStore
  #hasFailedToSave = false
  readonly #servers: McpServer[] = []
  /** Sent during the next prompt, since they may arise before the client knows the session. */
  readonly #notices: string[] = []
  /** Aborts the running turn and those that wait behind it. */
  #cancel = new AbortController()

  constructor(
    ctx: Context,
    conversation: Conversation,
    { cwd, mcpServers = [] }: SessionRequest,
    { showsNotices, store }: { showsNotices: boolean; store?: SessionStore },
  ) {
    this.id = conversation.id
    this.#cwd = cwd
    this.#store = store
    this.#ctx = ctx
    this.#conversation = conversation
    this.#showsNotices = showsNotices
    // It is on stderr already, which an editor's user does not see.
    if (ctx.model.setupNotice) this.#notices.push(`Warning: ${ctx.model.setupNotice}`)
    const warn = (message: string): void => this.#warn(message)
    for (const server of mcpServers) {
      const { name } = server
      if ('command' in server) {
        this.#servers.push(new McpServer(ctx, { ...server, env: toRecord(server.env), cwd }, warn))
      } else if (server.type === 'http') {
        const headers = toRecord(server.headers)
        this.#servers.push(new McpServer(ctx, { name, url: server.url, headers }, warn))
      } else {
        warn(`the MCP server "${name}" is unused, since it is neither a stdio nor an HTTP server`)
      }
    }
  }

  save(line: Line): void {
    try {
      this.#store?.add(this.id, line)
    } catch (error) {
      if (!this.#hasFailedToSave)
        this.#warn(`this session is not saved in full: ${describeCause(error)}`)
      this.#hasFailedToSave = true
    }
  }

  prompt({ params, client, signal }: PromptContext, disposed: AbortSignal): Promise<TurnStop> {
    const aborted = AbortSignal.any([this.#cancel.signal, signal, disposed])
    const frontend = this.#frontend(client, aborted)
    const blocks = params.prompt.map(toPromptBlock)
    const prompt = promptText(blocks)
    const [title] = prompt.trim().split('\n', 1)
    if (!title) throw RequestError.invalidParams(undefined, 'the prompt is empty')
    const turnId = crypto.randomUUID()
    let isFirst = true
    const save = (part: TurnPart): void => {
      if (isFirst) this.save({ cwd: this.#cwd, title, turnId, part: { prompt: blocks, ...part } })
      else this.save({ turnId, part })
      isFirst = false
    }
    return this.#conversation.ask({ prompt, signal: aborted, frontend, save })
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
    const sessionId = this.id
    let followsText = false
    const send = (update: acp.SessionUpdate): Promise<void> =>
      client.notify('session/update', { sessionId, update })
    const sendNotices = async (): Promise<void> => {
      while (this.#notices.length > 0 && !aborted.aborted) {
        const title = this.#notices.shift()!
        // A client without notices gets a paragraph in the answer.
        const text = followsText ? `\n\n${title}` : `${title}\n\n`
        if (this.#showsNotices) await send({ sessionUpdate: 'notice', severity: 'warning', title })
        else await send(toSessionUpdate({ type: 'text', text }))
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
      async askPermission(call, cancellationSignal) {
        const reply = await client.request(
          'session/request_permission',
          { sessionId, toolCall: toToolCall(call), options: PERMISSION_OPTIONS },
          { cancellationSignal },
        )
        // The SDK does not check a reply, so it may be null.
        const outcome = reply?.outcome
        const chosen = outcome?.outcome === 'selected' && outcome.optionId
        return chosen === 'once' || chosen === 'always' ? chosen : 'refused'
      },
      addTools: async (list) => {
        list.instructions.push(`The user's working folder is ${JSON.stringify(this.#cwd)}.`)
        // One by one, to keep the order of the tools stable. The servers still start in parallel.
        for (const server of this.#servers) await server.addToolsTo(list)
        await sendNotices()
      },
    }
  }
}

/** Shows a client the turns of a saved session. */
export async function replay(sessionId: string, turns: SavedTurn[], client: Client): Promise<void> {
  for (const { prompt, updates } of turns) {
    const asked = prompt.map(
      (content) => ({ sessionUpdate: 'user_message_chunk', content }) as const,
    )
    for (const update of [...asked, ...updates.map(toSessionUpdate)])
      await client.notify('session/update', { sessionId, update })
  }
}

function toRecord(pairs: { name: string; value: string }[]): Record<string, string> {
  return Object.fromEntries(pairs.map(({ name, value }) => [name, value]))
}

/** Always of kind `other`: clients allow calls by kind, and a server's hints are untrusted. */
function toToolCall({ id, name, input }: ShownCall): acp.ToolCall {
  return { toolCallId: id, title: oneLine(name), kind: 'other', status: 'pending', rawInput: input }
}

function toSessionUpdate(update: Update): acp.SessionUpdate {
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

/** Joins a prompt's blocks into one text for the model. Links are not opened. */
export function promptText(blocks: readonly PromptBlock[]): string {
  const texts = blocks.map((block) => {
    if (block.type === 'text') return block.text
    if (block.type === 'resource_link') return `[${block.name}](${block.uri})`
    return `<resource uri=${JSON.stringify(block.resource.uri)}>\n${block.resource.text}\n</resource>`
  })
  return texts.join('\n')
}

/** Decodes a blob, so that a secret in it can be masked when the prompt is saved. */
function toPromptBlock(block: acp.ContentBlock): PromptBlock {
  if (block.type === 'text' || block.type === 'resource_link') return block
  if (block.type !== 'resource') {
    const message = `this agent reads only text, and the prompt holds ${block.type} content`
    throw RequestError.invalidParams(undefined, message)
  }
  if ('text' in block.resource) return { type: 'resource', resource: block.resource }
  const { blob, ...resource } = block.resource
  const bytes = Buffer.from(blob, 'base64')
  const text =
    isUtf8(bytes) && !bytes.includes(0)
      ? bytes.toString()
      : `[${bytes.length} bytes of ${resource.mimeType ?? 'data'}, left out because they are not text]`
  return { type: 'resource', resource: { ...resource, text } }
}
