import { EventEmitter, once } from 'node:events'
import type { AgentApp, AnyMessage, AnyResponse, JsonRpcId } from '@agentclientprotocol/sdk'
import type { Launcher } from '../../bin/launcher.ts'
import { readLines } from '../input.ts'
import { write } from '../serve.ts'
import { readMessage } from './message.ts'

const REQUEST_CANCELLED = -32800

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
  let owed = 0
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
      if (!('method' in message) && --owed === 0) replies.emit('none owed')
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
      if ('id' in message) owed++
      await toAgent.write(message)
    }
    hasInputEnded = true
    failAwaited()
    if (owed > 0) await once(replies, 'none owed')
  } finally {
    connection.close()
  }
}
