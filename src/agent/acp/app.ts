import { isAbsolute, join, resolve } from 'node:path'
import {
  agent,
  type AuthMethod,
  type ClientCapabilities,
  PROTOCOL_VERSION,
  RequestError,
} from '@agentclientprotocol/sdk'
import type { Context } from 'cordis'
import { version } from '../../../package.json'
import { describeCause, errorCode } from '../../report/cause.ts'
import { oneLine } from '../../report/line.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import { MODEL_ERRORS } from '../contracts.ts'
import { type ConversationSettings, conversationsOf, type Resumed } from '../conversation.ts'
import { Session, type SessionRequest } from './session.ts'
import { type SavedTurn, SessionStore, STORE_LIMITS } from './store.ts'
import { serveOnStdio } from './transport.ts'

const INTERNAL_ERROR = -32603
const AUTH_REQUIRED = -32000
const MAX_SESSIONS = 1000

const SETUP: AuthMethod = {
  type: 'terminal',
  id: 'setup',
  name: 'Set up a model',
  description: 'Give the endpoint, the model and the key',
  args: ['--setup'],
}

export interface AcpSettings extends ConversationSettings {
  saveSessions: boolean
  /** The bin takes `--setup`. */
  offerSetup: boolean
}

/** Serves the protocol's methods until the input ends, and then closes every session. */
export async function serveAgent(
  ctx: Context,
  config: AcpSettings,
  disposed: AbortSignal,
): Promise<void> {
  const { launcher } = ctx
  const sessions = new Map<string, Session>()
  const startConversation = conversationsOf(ctx, config)
  const folder = config.saveSessions && launcher.stateFolder
  const store = folder
    ? new SessionStore(join(folder, 'sessions'), redactorOf(ctx), STORE_LIMITS, launcher.env)
    : undefined
  let showsNotices = false

  function open(request: SessionRequest, resumed?: Resumed): [id: string, session: Session] {
    if (sessions.size >= MAX_SESSIONS)
      throw RequestError.invalidRequest(
        undefined,
        `${MAX_SESSIONS} sessions are the limit; close one`,
      )
    const conversation = startConversation(resumed)
    const session = new Session(ctx, conversation, request, { showsNotices, store })
    sessions.set(conversation.id, session)
    return [conversation.id, session]
  }

  async function reopen(
    request: SessionRequest & { sessionId: string },
  ): Promise<[Session, SavedTurn[]]> {
    const { sessionId: id } = request
    checkRequest(request)
    if (!store) throw RequestError.sessionNotFound(id)
    // A turn that is still running ends first, and is saved.
    await close(id)
    const turns = await Promise.resolve()
      .then(() => store.read(id))
      .catch(fail)
    if (!turns) throw RequestError.sessionNotFound(id)
    return [open(request, { id, turns })[1], turns]
  }

  async function close(id: string): Promise<void> {
    const session = sessions.get(id)
    sessions.delete(id)
    await session?.close()
  }

  function sessionOf({ sessionId }: { sessionId: string }): Session {
    const session = sessions.get(sessionId)
    if (!session) throw RequestError.sessionNotFound(sessionId)
    return session
  }

  function fail(error: unknown): never {
    const code = errorCode(error) === MODEL_ERRORS.keyRefused ? AUTH_REQUIRED : INTERNAL_ERROR
    throw new RequestError(code, oneLine(redactorOf(ctx).mask(describeCause(error))))
  }

  const app = agent({ name: launcher.name })
    .onRequest('initialize', ({ params: { clientCapabilities } }) => {
      showsNotices = Boolean(clientCapabilities?.session?.notices)
      // The client's version if we speak it, else our latest: with one version, both are the same.
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: launcher.name, version },
        agentCapabilities: {
          loadSession: store !== undefined,
          promptCapabilities: { embeddedContext: true },
          mcpCapabilities: { http: true },
          sessionCapabilities: { close: {}, ...(store && { list: {}, resume: {}, delete: {} }) },
        },
        authMethods: config.offerSetup && hasTerminal(clientCapabilities) ? [SETUP] : [],
      }
    })
    .onRequest('session/new', ({ params }) => {
      checkRequest(params)
      const [sessionId, session] = open(params)
      session.save()
      return { sessionId }
    })
    .onRequest('session/load', async ({ params, client }) => {
      const [session, turns] = await reopen(params)
      await session.replay(turns, client)
      return {}
    })
    .onRequest('session/resume', ({ params }) => reopen(params).then(() => ({})))
    .onRequest('session/list', ({ params: { cwd, cursor } }) => {
      if (cursor) throw RequestError.invalidParams({ cursor }, 'this agent gives no cursors')
      if (cwd) checkRequest({ cwd })
      const used = (store?.list() ?? []).filter(
        ({ title, sessionId }) => title !== undefined || sessions.has(sessionId),
      )
      return { sessions: used.filter((one) => !cwd || resolve(one.cwd) === resolve(cwd)) }
    })
    .onRequest('session/delete', async ({ params: { sessionId } }) => {
      await close(sessionId)
      store?.delete(sessionId)
      return {}
    })
    .onRequest('session/prompt', async (request) => ({
      stopReason: await sessionOf(request.params).prompt(request, disposed).catch(fail),
    }))
    .onRequest('session/close', async ({ params }) => {
      sessionOf(params)
      await close(params.sessionId)
      return {}
    })
    .onNotification('session/cancel', ({ params }) => sessions.get(params.sessionId)?.cancel())

  try {
    await serveOnStdio(app, launcher, disposed)
  } finally {
    await Promise.all(Array.from(sessions.values(), (session) => session.close()))
  }
}

function checkRequest({ cwd, systemPrompt }: SessionRequest): void {
  if (!isAbsolute(cwd)) throw RequestError.invalidParams({ cwd }, 'cwd must be an absolute path')
  if (systemPrompt)
    throw RequestError.invalidParams(undefined, 'this agent takes no systemPrompt from a client')
}

/** The protocol forbids offering it to any other client. Some still say so under `_meta`. */
function hasTerminal(capabilities: ClientCapabilities | undefined): boolean {
  return Boolean(capabilities?.auth?.terminal || capabilities?._meta?.['terminal-auth'])
}
