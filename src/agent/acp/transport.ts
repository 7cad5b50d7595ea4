// The SDK's transport on the launcher's streams.

import { EventEmitter, once } from 'node:events'
import {
  type AnyMessage,
  MessageTooLargeError,
  ndJsonStream,
  RequestError,
  type Stream,
} from '@agentclientprotocol/sdk'
import type { Launcher } from '../../app/launcher.ts'
import { describeCause } from '../../report/cause.ts'
import { nextTurn } from '../../system/wait.ts'
import { LINE_TOO_LONG, MAX_LINE_BYTES, readChunks, write } from '../stdio.ts'

// A few megabytes of tiny values would fill the heap while they are validated.
const MAX_VALUES = 20_000
const MAX_DEPTH = 100
const TOO_COMPLEX = `the message is over the limit of ${MAX_VALUES} values or ${MAX_DEPTH} levels`

/**
 * Ends once the input has ended and each request has its reply. Connected directly, the SDK would
 * drop the replies that are pending at the end of input.
 */
export function stdioStream(launcher: Launcher, disposed: AbortSignal, onEnd: () => void): Stream {
  const stdio = ndJsonStream(
    new WritableStream({ write: (bytes) => write(launcher.stdout, bytes, disposed) }),
    ReadableStream.from(readChunks(launcher.stdin, disposed)),
    { maxMessageBytes: MAX_LINE_BYTES },
  )
  const toClient = stdio.writable.getWriter()
  const replies = new EventEmitter()
  let unanswered = 0

  async function send(message: AnyMessage): Promise<void> {
    await toClient.write(message)
    if (!('method' in message) && message.id !== null && --unanswered === 0) replies.emit('sent')
  }

  async function* receive(): AsyncGenerator<AnyMessage, void> {
    const error = RequestError.invalidRequest(undefined, TOO_COMPLEX).toErrorResponse()
    try {
      for await (const message of stdio.readable) {
        if (isRequest(message)) unanswered++
        if (countValues(message) <= MAX_VALUES) yield message
        else await send({ jsonrpc: '2.0', id: isRequest(message) ? message.id : null, error })
      }
    } catch (cause) {
      const isTooLarge = cause instanceof MessageTooLargeError
      const fault = isTooLarge ? LINE_TOO_LONG : `cannot be read: ${describeCause(cause)}`
      launcher.warn(`a message from the client ${fault}`)
      launcher.exit(1)
    }
    // Let the agent handle the last message, which may be the answer to its question.
    await nextTurn()
    onEnd()
    if (unanswered > 0) await once(replies, 'sent')
  }

  return { readable: ReadableStream.from(receive()), writable: new WritableStream({ write: send }) }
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
