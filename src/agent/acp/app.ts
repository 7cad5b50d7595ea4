import { isAbsolute } from 'node:path'
import { agent, PROTOCOL_VERSION, RequestError, type AgentApp } from '@agentclientprotocol/sdk'
import type { AgentRequestContext, NewSessionRequest, PromptRequest, PromptResponse, SessionUpdate } from '@agentclientprotocol/sdk'
import type { Context } from 'cordis'
import manifest from '../../../package.json' with { type: 'json' }
import { describeCause } from '../../report/cause.ts'
import { oneLine } from '../../report/escape.ts'
import { maskSecrets } from '../../report/secrets.ts'
import { Conversation } from '../conversation.ts'
import { promptText } from './prompt.ts'

const INTERNAL_ERROR = -32603

interface Session {
  conversation: Conversation
  /** Aborts the running turn and those that wait behind it. */
  cancel: AbortController
  /** Settles when the latest turn has ended. */
  idle: Promise<unknown>
  /** Held until the first prompt: before `session/new` is answered, the client does not know the session. */
  notices: string[]
}

export function createApp(ctx: Context, disposed: AbortSignal): AgentApp {
  const { launcher } = ctx
  const sessions = new Map<string, Session>()
  let showsNotices = false

  function newSession({ cwd, mcpServers, systemPrompt }: NewSessionRequest): string {
    if (!isAbsolute(cwd)) throw RequestError.invalidParams({ cwd }, 'cwd must be an absolute path')
    if (systemPrompt) throw RequestError.invalidParams(undefined, 'this agent takes no systemPrompt')
    const unused = mcpServers.map((server) => server.name).join(', ')
    const notices = mcpServers.length > 0 ? [oneLine(`This agent runs no tools, so these MCP servers are unused: ${unused}.`)] : []
    for (const notice of notices) launcher.warn(`warning: ${notice}`)
    const sessionId = crypto.randomUUID()
    const conversation = new Conversation(ctx)
    sessions.set(sessionId, { conversation, cancel: new AbortController(), idle: Promise.resolve(), notices })
    return sessionId
  }

  async function prompt({ params, client, signal }: AgentRequestContext<PromptRequest>): Promise<PromptResponse> {
    const { sessionId } = params
    const session = sessions.get(sessionId)
    if (!session) throw RequestError.sessionNotFound(sessionId)
    const text = promptText(params.prompt)
    const aborted = AbortSignal.any([session.cancel.signal, signal, disposed])
    const send = (update: SessionUpdate): Promise<void> => client.notify('session/update', { sessionId, update })
    const say = (piece: string): Promise<void> => send({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: piece } })

    const turn = session.idle.then(async () => {
      for (const title of session.notices.splice(0)) {
        await (showsNotices ? send({ sessionUpdate: 'notice', severity: 'warning', title }) : say(`${title}\n\n`))
      }
      return session.conversation.ask(text, aborted, say)
    })
    session.idle = Promise.allSettled([turn])
    try {
      return { stopReason: await turn }
    } catch (error) {
      throw new RequestError(INTERNAL_ERROR, oneLine(maskSecrets(describeCause(error))))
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
