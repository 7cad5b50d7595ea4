import { isAbsolute } from 'node:path'
import {
  agent,
  type AgentApp,
  type AgentRequestContext,
  type ContentBlock,
  type NewSessionRequest,
  type PromptRequest,
  type PromptResponse,
  PROTOCOL_VERSION,
  RequestError,
  type SessionUpdate,
} from '@agentclientprotocol/sdk'
import type { Context } from 'cordis'
import manifest from '../../../package.json' with { type: 'json' }
import { describeCause } from '../../problems/cause.ts'
import { oneLine } from '../../problems/line.ts'
import { redactorOf } from '../../problems/redactor.ts'
import { Conversation, conversationsOf } from '../conversation.ts'

const INTERNAL_ERROR = -32603

interface Session {
  conversation: Conversation
  /** Aborts the running turn and those that wait behind it. */
  cancel: AbortController
  /** Settles when the latest turn has ended. */
  idle: Promise<unknown>
  /**
   * Held until the first prompt: before `session/new` is answered, the client does not know the
   * session.
   */
  notices: string[]
}

export function createAgent(ctx: Context, disposed: AbortSignal): AgentApp {
  const { launcher } = ctx
  const sessions = new Map<string, Session>()
  const startConversation = conversationsOf(ctx)
  let showsNotices = false

  function newSession({ cwd, mcpServers, systemPrompt }: NewSessionRequest): string {
    if (!isAbsolute(cwd)) throw RequestError.invalidParams({ cwd }, 'cwd must be an absolute path')
    if (systemPrompt)
      throw RequestError.invalidParams(undefined, 'this agent takes no systemPrompt')
    const unused = mcpServers.map((server) => server.name).join(', ')
    const notices =
      mcpServers.length > 0
        ? [oneLine(`This agent runs no tools, so these MCP servers are unused: ${unused}.`)]
        : []
    for (const notice of notices) launcher.warn(`warning: ${notice}`)
    const sessionId = crypto.randomUUID()
    const conversation = startConversation()
    sessions.set(sessionId, {
      conversation,
      cancel: new AbortController(),
      idle: Promise.resolve(),
      notices,
    })
    return sessionId
  }

  async function prompt({
    params,
    client,
    signal,
  }: AgentRequestContext<PromptRequest>): Promise<PromptResponse> {
    const { sessionId } = params
    const session = sessions.get(sessionId)
    if (!session) throw RequestError.sessionNotFound(sessionId)
    const text = promptText(params.prompt)
    const aborted = AbortSignal.any([session.cancel.signal, signal, disposed])
    const send = (update: SessionUpdate): Promise<void> =>
      client.notify('session/update', { sessionId, update })
    const say = (piece: string): Promise<void> =>
      send({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: piece } })

    const turn = session.idle.then(async () => {
      for (const title of session.notices.splice(0)) {
        await (showsNotices
          ? send({ sessionUpdate: 'notice', severity: 'warning', title })
          : say(`${title}\n\n`))
      }
      return session.conversation.ask(text, aborted, say)
    })
    session.idle = Promise.allSettled([turn])
    try {
      return { stopReason: await turn }
    } catch (error) {
      throw new RequestError(INTERNAL_ERROR, oneLine(redactorOf(ctx).mask(describeCause(error))))
    }
  }

  function cancel(session: Session | undefined): void {
    if (!session) return
    session.cancel.abort()
    session.cancel = new AbortController()
  }

  return agent({ name: launcher.name })
    .onRequest('initialize', ({ params }) => {
      showsNotices = Boolean(params.clientCapabilities?.session?.notices)
      // The client's version if we speak it, else our latest: with one version, both are the same.
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: launcher.name, version: manifest.version },
        agentCapabilities: { promptCapabilities: { embeddedContext: true } },
        authMethods: [],
      }
    })
    .onRequest('session/new', ({ params }) => ({ sessionId: newSession(params) }))
    .onRequest('session/prompt', prompt)
    .onNotification('session/cancel', ({ params }) => cancel(sessions.get(params.sessionId)))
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
  if (block.type === 'resource' && 'text' in block.resource) {
    return `<resource uri=${JSON.stringify(block.resource.uri)}>\n${block.resource.text}\n</resource>`
  }
  const kind = block.type === 'resource' ? 'a binary resource' : `${block.type} content`
  throw RequestError.invalidParams(
    undefined,
    `this agent reads only text, and the prompt holds ${kind}`,
  )
}
