import { isAbsolute, join, resolve } from 'node:path'
import { agent, type AuthMethod, PROTOCOL_VERSION, RequestError } from '@agentclientprotocol/sdk'
import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Context } from 'cordis'
import { version } from '../../../package.json'
import { flag, settings } from '../../app/plugin-settings.ts'
import { describeCause, errorCode } from '../../report/cause.ts'
import { oneLine } from '../../report/line.ts'
import { redactorOf } from '../../report/secrets/redactor.ts'
import {
  openSession,
  promptText,
  type Session,
  type SessionRequest,
  updatesOf,
} from '../acp/session.ts'
import { SessionStore } from '../acp/store.ts'
import { stdioStream } from '../acp/transport.ts'
import { MODEL_ERRORS } from '../contracts.ts'
import { Conversation, CONVERSATION_SETTINGS } from '../conversation.ts'
import { serveWhenReady } from '../serve.ts'

export type { Message, Model, ReplyContext, StopReason } from '../contracts.ts'

const INTERNAL_ERROR = -32603
const AUTH_REQUIRED = -32000
const MAX_SESSIONS = 1000

const SETUP_METHOD: AuthMethod = {
  type: 'terminal',
  id: 'setup',
  name: 'Set up a model',
  description: 'Give the endpoint, the model and the key',
  args: ['--setup'],
}

export const name = 'acp'
export const inject = ['launcher', 'model']
export const Config = settings({
  ...CONVERSATION_SETTINGS,
  saveSessions: (value = true) => flag(value),
  /** The bin takes `--setup`. */
  offerSetup: flag,
})
type Settings = StandardSchemaV1.InferOutput<typeof Config>

/** An Agent Client Protocol server on stdin and stdout. */
export async function apply(ctx: Context, config: Settings): Promise<void> {
  await serveWhenReady(ctx, (disposed) => serve(ctx, config, disposed))
}

/** Serves the protocol's methods until the input ends, and then closes every session. */
async function serve(ctx: Context, config: Settings, disposed: AbortSignal): Promise<void> {
  const { launcher } = ctx
  const sessions = new Map<string, Session>()
  const total = { characters: 0 }
  const folder = config.saveSessions && launcher.stateFolder
  const store = folder ? new SessionStore(join(folder, 'sessions'), redactorOf(ctx)) : undefined
  const inputEnded = new AbortController()
  const connection = { ctx, store, disposed, clientGone: inputEnded.signal, showsNotices: false }
  let offersSetup = false

  function open(request: SessionRequest): Conversation {
    const limit = `at most ${MAX_SESSIONS} sessions can be open; close one`
    if (sessions.size >= MAX_SESSIONS) throw RequestError.invalidRequest(undefined, limit)
    const conversation = new Conversation(ctx, config, total, request.sessionId)
    sessions.set(conversation.id, openSession(connection, conversation, request))
    return conversation
  }

  async function reopen(request: SessionRequest & { sessionId: string }): Promise<void> {
    const { sessionId } = request
    checkRequest(request)
    if (!store) throw RequestError.sessionNotFound(sessionId)
    // If the session is open, its running turn must end and be saved before the file is read.
    const turns = await close(sessionId)
      .then(() => store.read(sessionId))
      .catch(throwAsRequestError)
    if (!turns) throw RequestError.sessionNotFound(sessionId)
    // The secrets of its MCP servers are known, and can be restored, only once it is open.
    const conversation = open(request)
    for (const turn of store.read(sessionId, { withSecrets: true })!)
      conversation.remember(promptText(turn.prompt), turn)
  }

  async function close(id: string): Promise<void> {
    const session = sessions.get(id)
    sessions.delete(id)
    await session?.close()
  }

  function getSession({ sessionId }: { sessionId: string }): Session {
    const session = sessions.get(sessionId)
    if (!session) throw RequestError.sessionNotFound(sessionId)
    return session
  }

  function throwAsRequestError(error: unknown): never {
    const code = errorCode(error) === MODEL_ERRORS.keyRefused ? AUTH_REQUIRED : INTERNAL_ERROR
    throw new RequestError(code, oneLine(redactorOf(ctx).mask(describeCause(error))))
  }

  const app = agent({ name: launcher.name })
    .onRequest('initialize', ({ params }) => {
      const { session, auth, _meta } = params.clientCapabilities!
      connection.showsNotices = Boolean(session?.notices)
      // Only a client with a terminal may be offered this. Older ones announce it under `_meta`.
      offersSetup = config.offerSetup && Boolean(auth?.terminal || _meta?.['terminal-auth'])
      // We speak only one version, so the version that the client asks for does not matter.
      return {
        protocolVersion: PROTOCOL_VERSION,
        agentInfo: { name: launcher.name, version },
        agentCapabilities: {
          loadSession: store !== undefined,
          promptCapabilities: { embeddedContext: true },
          mcpCapabilities: { http: true },
          sessionCapabilities: { close: {}, ...(store && { list: {}, resume: {}, delete: {} }) },
        },
        authMethods: offersSetup ? [SETUP_METHOD] : [],
      }
    })
    .onRequest('session/new', ({ params }) => {
      checkRequest(params)
      // An editor offers the set-up only when it gets this error.
      if (offersSetup && ctx.model.setupNotice)
        throw new RequestError(AUTH_REQUIRED, 'no model is configured; set one up')
      return { sessionId: open(params).id }
    })
    .onRequest('session/load', async ({ params, client }) => {
      await reopen(params)
      const { sessionId } = params
      for (const update of store!.read(sessionId)!.flatMap(updatesOf))
        await client.notify('session/update', { sessionId, update })
      return {}
    })
    .onRequest('session/resume', ({ params }) => reopen(params).then(() => ({})))
    .onRequest('session/list', ({ params: { cwd, cursor } }) => {
      if (cursor)
        throw RequestError.invalidParams(
          { cursor },
          'this agent does not page its list, so it takes no cursor',
        )
      if (cwd) checkRequest({ cwd })
      // An editor opens an empty session with each panel. Those of earlier runs are not listed.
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
      stopReason: await getSession(request.params).prompt(request).catch(throwAsRequestError),
    }))
    .onRequest('session/close', async ({ params }) => {
      getSession(params)
      await close(params.sessionId)
      return {}
    })
    .onNotification('session/cancel', ({ params }) => sessions.get(params.sessionId)?.cancel())

  const onEnd = (): void => inputEnded.abort(new Error('the client has gone, and cannot be asked'))
  await app.connect(stdioStream(launcher, disposed, onEnd)).closed
  await Promise.all(Array.from(sessions.keys(), close))
}

function checkRequest({ cwd, systemPrompt }: SessionRequest): void {
  if (!isAbsolute(cwd)) throw RequestError.invalidParams({ cwd }, 'cwd must be an absolute path')
  if (systemPrompt)
    throw RequestError.invalidParams(undefined, 'this agent takes no systemPrompt from a client')
}
