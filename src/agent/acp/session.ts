import { isUtf8 } from 'node:buffer'
import type * as acp from '@agentclientprotocol/sdk'
import { RequestError } from '@agentclientprotocol/sdk'
import type { Context } from 'cordis'
import { describeCause } from '../../report/cause.ts'
import { oneLine } from '../../report/line.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import { unlessAborted } from '../abort.ts'
import type { Frontend, Permission, ShownCall, Update } from '../contracts.ts'
import type { Conversation } from '../conversation.ts'
import { startMcpServer } from '../tools/mcp-server.ts'
import type { TurnPart, TurnStop } from '../turn.ts'
import type { Line, PromptBlock, SavedTurn } from './saved-turns.ts'
import type { SessionStore } from './store.ts'

type PromptContext = acp.AgentRequestContext<acp.PromptRequest>

export type SessionRequest = Pick<acp.NewSessionRequest, 'cwd' | 'systemPrompt'> &
  Partial<acp.LoadSessionRequest>

const PERMISSION_OPTIONS: (acp.PermissionOption & { optionId: Permission })[] = [
  { optionId: 'once', kind: 'allow_once', name: 'Allow' },
  { optionId: 'always', kind: 'allow_always', name: 'Allow this tool for the session' },
  { optionId: 'refused', kind: 'reject_once', name: 'Refuse' },
]

/** What the sessions of one client share. */
export interface Connection {
  ctx: Context
  store?: SessionStore
  showsNotices?: boolean
  disposed: AbortSignal
  /** Aborts at the end of input, after which the client can answer no question. */
  clientGone: AbortSignal
}

export interface Session {
  prompt(request: PromptContext): Promise<TurnStop>
  cancel(): void
  close(): Promise<void>
}

/** Gives a conversation its own MCP servers, saves it, and shows it to an ACP client. */
export function openSession(
  { ctx, store, showsNotices, disposed, clientGone }: Connection,
  conversation: Conversation,
  { cwd, mcpServers = [], sessionId: savedId }: SessionRequest,
): Session {
  const sessionId = conversation.id
  /** Sent during the next prompt, since they may arise before the client knows the session. */
  const notices: string[] = []
  /** Aborts the running turn and those that wait behind it. */
  let cancelled = new AbortController()
  let hasFailedToSave = false

  // It is on stderr already, which an editor's user does not see.
  if (ctx.model.setupNotice) notices.push(`Warning: ${ctx.model.setupNotice}`)
  const servers = mcpServers.flatMap((server) => {
    const { name } = server
    if ('command' in server)
      return startMcpServer(ctx, { ...server, env: toRecord(server.env), cwd }, warn)
    if (server.type === 'http')
      return startMcpServer(ctx, { name, url: server.url, headers: toRecord(server.headers) }, warn)
    warn(`the MCP server "${name}" is unused, since it is neither a stdio nor an HTTP server`)
    return []
  })
  if (savedId === undefined) saveLine({ cwd })

  function warn(message: string): void {
    ctx.launcher.warn(`warning: ${message}`)
    notices.push(oneLine(redactorOf(ctx).mask(`Warning: ${message}`)))
  }

  function saveLine(line: Line): void {
    try {
      store?.add(sessionId, line)
    } catch (error) {
      if (!hasFailedToSave) warn(`this session is not saved in full: ${describeCause(error)}`)
      hasFailedToSave = true
    }
  }

  function frontendFor(client: PromptContext['client'], aborted: AbortSignal): Frontend {
    let followsText = false
    const send = (update: acp.SessionUpdate): Promise<void> =>
      client.notify('session/update', { sessionId, update })
    async function sendNotices(): Promise<void> {
      while (notices.length > 0 && !aborted.aborted) {
        const title = notices.shift()!
        // A client without notices gets a paragraph in the answer.
        const text = followsText ? `\n\n${title}` : `${title}\n\n`
        if (showsNotices) await send({ sessionUpdate: 'notice', severity: 'warning', title })
        else await send(toSessionUpdate({ type: 'text', text }))
      }
    }

    return {
      show(update) {
        followsText = update.type === 'text'
        return send(toSessionUpdate(update))
      },
      warn(message) {
        warn(message)
        return sendNotices()
      },
      async askPermission(call, cancellationSignal) {
        const asked = client.request(
          'session/request_permission',
          { sessionId, toolCall: toToolCall(call), options: PERMISSION_OPTIONS },
          { cancellationSignal },
        )
        // The SDK does not check a reply, so it may be null.
        const outcome = (await unlessAborted(asked, clientGone))?.outcome
        const chosen = outcome?.outcome === 'selected' && outcome.optionId
        return chosen === 'once' || chosen === 'always' ? chosen : 'refused'
      },
      async addTools(list) {
        list.instructions.push(`The user's working folder is ${JSON.stringify(cwd)}.`)
        // One by one, to keep the order of the tools stable. The servers still start in parallel.
        for (const server of servers) await server.addToolsTo(list)
        await sendNotices()
      },
    }
  }

  return {
    prompt({ params, client, signal: withdrawn }) {
      const signal = AbortSignal.any([cancelled.signal, withdrawn, disposed])
      const blocks = params.prompt.map(toPromptBlock)
      const prompt = promptText(blocks)
      const [title] = prompt.trim().split('\n', 1)
      if (!title) throw RequestError.invalidParams(undefined, 'the prompt is empty')
      const turnId = crypto.randomUUID()
      const firstLine = { cwd, title, turnId, part: { prompt: blocks, updates: [] } }
      const save = (part?: TurnPart): void => saveLine(part ? { turnId, part } : firstLine)
      return conversation.ask({ prompt, signal, frontend: frontendFor(client, signal), save })
    },
    cancel() {
      cancelled.abort()
      cancelled = new AbortController()
    },
    async close() {
      cancelled.abort()
      await Promise.all([conversation, ...servers].map((part) => part.close()))
    },
  }
}

/** What a client is shown of a saved turn. */
export function updatesOf({ prompt, updates }: SavedTurn): acp.SessionUpdate[] {
  const asked = prompt.map((content) => ({ sessionUpdate: 'user_message_chunk' as const, content }))
  return [...asked, ...updates.map(toSessionUpdate)]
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
