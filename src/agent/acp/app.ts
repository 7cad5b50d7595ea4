import { isAbsolute } from 'node:path'
import {
  agent,
  type NewSessionRequest,
  PROTOCOL_VERSION,
  RequestError,
} from '@agentclientprotocol/sdk'
import type { Context } from 'cordis'
import { version } from '../../../package.json'
import { describeCause } from '../../report/cause.ts'
import { oneLine } from '../../report/line.ts'
import { redactorOf } from '../../report/redactor.ts'
import { type ConversationSettings, conversationsOf } from '../conversation.ts'
import { Session } from './session.ts'
import { serveOnStdio } from './transport.ts'

const INTERNAL_ERROR = -32603
const MAX_SESSIONS = 1000

/** Serves the protocol's methods until the input ends, and then closes every session. */
export async function serveAgent(
  ctx: Context,
  config: ConversationSettings,
  disposed: AbortSignal,
): Promise<void> {
  const { launcher } = ctx
  const sessions = new Map<string, Session>()
  const startConversation = conversationsOf(ctx, config)
  let showsNotices = false

  function newSession(request: NewSessionRequest): string {
    const { cwd, systemPrompt } = request
    if (!isAbsolute(cwd)) throw RequestError.invalidParams({ cwd }, 'cwd must be an absolute path')
    if (systemPrompt)
      throw RequestError.invalidParams(undefined, 'this agent takes no systemPrompt from a client')
    if (sessions.size >= MAX_SESSIONS)
      throw RequestError.invalidRequest(
        undefined,
        `${MAX_SESSIONS} sessions are the limit; close one`,
      )
    const conversation = startConversation()
    sessions.set(conversation.id, new Session(ctx, conversation, request, showsNotices))
    return conversation.id
  }

  function sessionOf({ sessionId }: { sessionId: string }): Session {
    const session = sessions.get(sessionId)
    if (!session) throw RequestError.sessionNotFound(sessionId)
    return session
  }

  function failTurn(error: unknown): never {
    throw new RequestError(INTERNAL_ERROR, oneLine(redactorOf(ctx).mask(describeCause(error))))
  }

  const app = agent({ name: launcher.name })
    .onRequest('initialize', ({ params }) => {
      showsNotices = Boolean(params.clientCapabilities?.session?.notices)
      // The client's version if we speak it, else our latest: with one version, both are the same.
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: launcher.name, version },
        agentCapabilities: {
          promptCapabilities: { embeddedContext: true },
          sessionCapabilities: { close: {} },
        },
        authMethods: [],
      }
    })
    .onRequest('session/new', ({ params }) => ({ sessionId: newSession(params) }))
    .onRequest('session/prompt', async (request) => ({
      stopReason: await sessionOf(request.params).prompt(request, disposed).catch(failTurn),
    }))
    .onRequest('session/close', async ({ params }) => {
      const session = sessionOf(params)
      sessions.delete(params.sessionId)
      await session.close()
      return {}
    })
    .onNotification('session/cancel', ({ params }) => sessions.get(params.sessionId)?.cancel())

  try {
    await serveOnStdio(app, launcher, disposed)
  } finally {
    await Promise.all(Array.from(sessions.values(), (session) => session.close()))
  }
}
