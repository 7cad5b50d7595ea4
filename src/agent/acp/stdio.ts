import { EventEmitter, once } from 'node:events'
import type { AgentApp, AnyMessage } from '@agentclientprotocol/sdk'
import type { Launcher } from '../../process/launcher.ts'
import { readLines } from '../input.ts'
import { write } from '../serve.ts'
import { readMessage } from './message.ts'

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

  const incoming = new TransformStream<AnyMessage, AnyMessage>()
  const toAgent = incoming.writable.getWriter()
  const fromAgent = new WritableStream<AnyMessage>({
    async write(message) {
      await send(message)
      if (!('method' in message) && --owed === 0) replies.emit('none owed')
    },
  })

  const connection = app.connect({ readable: incoming.readable, writable: fromAgent })
  try {
    for await (const line of readLines(stdin, disposed)) {
      const { message, refusal } = readMessage(line)
      if (refusal) await send(refusal)
      if (!message) continue
      if ('id' in message) owed++
      await toAgent.write(message)
    }
    if (owed > 0) await once(replies, 'none owed')
  } finally {
    connection.close()
  }
}
