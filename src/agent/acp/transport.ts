// The SDK's transport on the launcher's streams.

import { EventEmitter, once } from 'node:events'
import {
  type AgentApp,
  type AnyMessage,
  type JsonRpcId,
  MessageTooLargeError,
  ndJsonStream,
  RequestError,
} from '@agentclientprotocol/sdk'
import type { Launcher } from '../../app/launcher.ts'
import { LINE_TOO_LONG, MAX_LINE_BYTES, readChunks, write } from '../stdio.ts'

const CLIENT_GONE = { code: -32800, message: 'the client has gone, and cannot be asked' }
// A few megabytes of tiny values would fill the heap while they are validated.
const MAX_VALUES = 20_000
const MAX_DEPTH = 100
const TOO_COMPLEX = `the message is over the limit of ${MAX_VALUES} values or ${MAX_DEPTH} levels`

/**
 * Serves until the input has ended and each request has its reply. Connected directly, the SDK
 * would drop the replies that are pending at the end of input.
 */
export async function serveOnStdio(
  app: AgentApp,
  launcher: Launcher,
  disposed: AbortSignal,
): Promise<void> {
  const stdio = ndJsonStream(
    new WritableStream({ write: (bytes) => write(launcher.stdout, bytes, disposed) }),
    ReadableStream.from(readChunks(launcher.stdin, disposed)),
    { maxMessageBytes: MAX_LINE_BYTES },
  )
  const incoming = new TransformStream<AnyMessage, AnyMessage>()
  const toAgent = incoming.writable.getWriter()
  const toClient = stdio.writable.getWriter()
  const replies = new EventEmitter()
  let unanswered = 0
  /** Our requests that the client has yet to answer. */
  const awaited = new Set<JsonRpcId>()
  let hasInputEnded = false

  function failAwaited(): void {
    // The write fails only if the connection has closed, and then nothing waits for it.
    for (const id of awaited)
      void Promise.allSettled([toAgent.write({ jsonrpc: '2.0', id, error: CLIENT_GONE })])
    awaited.clear()
  }

  async function send(message: AnyMessage): Promise<void> {
    if (isRequest(message)) awaited.add(message.id)
    await toClient.write(message)
    if (hasInputEnded) failAwaited()
    if (!('method' in message) && message.id !== null && --unanswered === 0) replies.emit('sent')
  }

  async function receive(message: AnyMessage): Promise<void> {
    if (isRequest(message)) unanswered++
    if (countValues(message) > MAX_VALUES) {
      const error = RequestError.invalidRequest(undefined, TOO_COMPLEX).toErrorResponse()
      return send({ jsonrpc: '2.0', id: isRequest(message) ? message.id : null, error })
    }
    if (!('method' in message)) awaited.delete(message.id)
    await toAgent.write(message)
  }

  const writable = new WritableStream({ write: send })
  const connection = app.connect({ readable: incoming.readable, writable })
  try {
    for await (const message of stdio.readable) await receive(message)
  } catch (error) {
    if (!(error instanceof MessageTooLargeError)) throw error
    launcher.warn(`a message from the client ${LINE_TOO_LONG}`)
    launcher.exit(1)
  }
  hasInputEnded = true
  failAwaited()
  if (unanswered > 0) await once(replies, 'sent')
  // Behind the messages that the agent has yet to read.
  await toAgent.close()
  await connection.closed
}

/** Whether the SDK answers it under its id. It refuses a faulty request under the id null. */
function isRequest(message: object): message is { id: string | number } {
  const { jsonrpc, method, id } = message as Record<string, unknown>
  const hasId = typeof id === 'string' || Number.isFinite(id)
  return jsonrpc === '2.0' && typeof method === 'string' && hasId
}

function countValues(value: unknown, depth = 0): number {
  if (typeof value !== 'object' || value === null) return 1
  if (depth === MAX_DEPTH) return Infinity
  return Object.values(value).reduce((sum: number, one) => sum + countValues(one, depth + 1), 1)
}
