// JSON-RPC on the launcher's streams, one message to a line.

import { EventEmitter, once } from 'node:events'
import {
  type AgentApp,
  type AnyMessage,
  type AnyResponse,
  type JsonRpcId,
  RequestError,
} from '@agentclientprotocol/sdk'
import type { Launcher } from '../../app/launcher.ts'
import { type Line, LINE_TOO_LONG, readLines, write } from '../stdio.ts'
import { leadingId } from '../text.ts'

const REQUEST_CANCELLED = -32800
// A few megabytes of tiny values would fill the heap once parsed and validated.
const MAX_VALUES = 20_000
const MAX_DEPTH = 100
/**
 * Serves until the input is exhausted and each request has its reply. The SDK's own transport drops
 * pending replies at the end of input, and closes at the first message that is too large.
 */
export async function serveOnStdio(
  app: AgentApp,
  { stdin, stdout }: Launcher,
  disposed: AbortSignal,
): Promise<void> {
  const send = (message: AnyMessage): Promise<void> =>
    write(stdout, `${JSON.stringify(message)}\n`, disposed)
  const replies = new EventEmitter()
  let unanswered = 0
  /** Our requests that the client has yet to answer. */
  const awaited = new Set<JsonRpcId>()
  let hasInputEnded = false

  const incoming = new TransformStream<AnyMessage, AnyMessage>()
  const toAgent = incoming.writable.getWriter()
  const fromAgent = new WritableStream<AnyMessage>({
    async write(message) {
      if ('method' in message && 'id' in message) awaited.add(message.id)
      await send(message)
      if (hasInputEnded) failAwaited()
      if (!('method' in message) && --unanswered === 0) replies.emit('all sent')
    },
  })

  async function deliver(response: AnyResponse): Promise<void> {
    if (awaited.delete(response.id)) await toAgent.write(response)
  }

  function failAwaited(): void {
    const error = { code: REQUEST_CANCELLED, message: 'the client has gone, and cannot be asked' }
    // The write fails only if the connection has closed, and then nothing waits for it.
    for (const id of awaited) void Promise.allSettled([deliver({ jsonrpc: '2.0', id, error })])
  }

  const connection = app.connect({ readable: incoming.readable, writable: fromAgent })
  try {
    for await (const line of readLines(stdin, disposed)) {
      const { message, response, refusal } = readMessage(line)
      if (refusal) await send(refusal)
      if (response) await deliver(response)
      if (!message) continue
      if ('id' in message) unanswered++
      await toAgent.write(message)
    }
    hasInputEnded = true
    failAwaited()
    if (unanswered > 0) await once(replies, 'all sent')
  } finally {
    connection.close()
  }
}

/** None is set for a blank line. */
interface Received {
  message?: AnyMessage
  /** The client's reply to a request of ours. */
  response?: AnyResponse
  refusal?: AnyResponse
}

/** A refusal carries the request's id if that can be found, or the client would wait for ever. */
function readMessage({ text, isTooLong, isGarbled }: Line): Received {
  const exceeded = isTooLong ? LINE_TOO_LONG : exceededLimit(text)
  if (exceeded)
    return refusal(
      leadingId(text),
      RequestError.invalidRequest(undefined, `the message ${exceeded}`),
    )
  if (isGarbled)
    return refusal(leadingId(text), RequestError.parseError(undefined, 'the line is not UTF-8'))
  if (!text.trim()) return {}
  try {
    return checkEnvelope(JSON.parse(text))
  } catch {
    return refusal(null, RequestError.parseError(undefined, 'the line is not JSON'))
  }
}

function checkEnvelope(parsed: unknown): Received {
  const fields = Object(parsed) as Record<string, unknown>
  const { jsonrpc, method, id = null } = fields
  const hasValidId = id === null || typeof id === 'string' || Number.isFinite(id)
  if (jsonrpc === '2.0' && typeof method === 'string' && hasValidId)
    return { message: parsed as AnyMessage }
  // Even a faulty reply is not refused, since a reply to a reply could go round for ever.
  if (method === undefined && ('result' in fields || 'error' in fields))
    return { response: parsed as AnyResponse }
  const error = RequestError.invalidRequest(
    undefined,
    'a line must hold one JSON-RPC 2.0 request or notification',
  )
  return refusal(hasValidId ? (id as JsonRpcId) : null, error)
}

function refusal(id: JsonRpcId, error: RequestError): Received {
  return { refusal: { jsonrpc: '2.0', id, error: error.toErrorResponse() } }
}

function exceededLimit(json: string): string | undefined {
  let values = 0
  let depth = 0
  let isInString = false
  for (let at = 0; at < json.length; at++) {
    const char = json[at]
    if (char === '\\') at++
    else if (char === '"') isInString = !isInString
    else if (isInString) continue
    else if (char === '}' || char === ']') depth--
    else if (char === '{' || char === '[' || char === ',') {
      if (char !== ',' && ++depth > MAX_DEPTH)
        return `is nested deeper than the limit of ${MAX_DEPTH} levels`
      if (++values > MAX_VALUES) return `has more values than the limit of ${MAX_VALUES}`
    }
  }
}
