// What the SDK's transports lack: an end to all of a server's processes, and to a call whose reply
// cannot come.

import type { ChildProcess } from 'node:child_process'
import type { Readable } from 'node:stream'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  isJSONRPCRequest,
  type JSONRPCMessage,
  type RequestId,
  StreamableHTTPClientTransport,
  type TransportSendOptions,
} from '@modelcontextprotocol/client'
import {
  StdioClientTransport,
  type StdioServerParameters,
} from '@modelcontextprotocol/client/stdio'
import { Family } from '../../system/children.ts'
import { parseJson } from '../../system/state.ts'
import { listenToProcess, now } from '../../system/wait.ts'

const MAX_MESSAGE_BYTES = 10 << 20
const TOO_LARGE = `it sent a message larger than the limit of ${MAX_MESSAGE_BYTES >> 20} MiB`
const KEPT_STDERR_LENGTH = 1 << 14
/** The code of the error that stands in for a reply which cannot be read. */
export const REPLY_LOST = -32099

/** Counted from the end of a server's input. A client may kill the agent itself after 1.5 s. */
const DELAYS_MS = { terminate: 300, kill: 900, giveUp: 1100 }
const POLL_MS = 10

export class ProgramTransport extends StdioClientTransport {
  /** The end of the server's stderr. Passed on, it could hold secrets or escape codes. */
  printed = ''
  /** Why the transport has closed itself, if it has. */
  failure?: string
  family?: Family
  #stopListening?: () => void
  #closed?: Promise<void>

  constructor(server: StdioServerParameters) {
    super({ ...server, stderr: 'pipe', maxBufferSize: MAX_MESSAGE_BYTES })
    const stderr = (this.stderr as Readable).setEncoding('utf8')
    stderr.on('data', (text) => (this.printed = (this.printed + text).slice(-KEPT_STDERR_LENGTH)))
    this.onerror = ({ message }) => {
      if (!message.startsWith('ReadBuffer exceeded')) return
      this.failure = TOO_LARGE
      this.onclose?.()
    }
  }

  override start(): Promise<void> {
    const started = super.start()
    if (!this.pid) return started
    const family = (this.family = new Family(this.pid))
    // For an exit that does not wait, as at a second signal.
    this.#stopListening = listenToProcess('exit', () => family.signal('SIGKILL'))
    // The SDK waits until the pipes close too, but a child of the server may keep them open.
    const child: ChildProcess = this['_process']
    child.on('exit', () => void this.close())
    child.stdout!.on('end', () => void this.close())
    // On Windows, a missing program is known only after the shell has run.
    child.on('error', (error) => (this.failure = error.message))
    return started
  }

  /** The SDK's own never settles once the server has closed its input. */
  override async send(message: JSONRPCMessage): Promise<void> {
    void Promise.allSettled([super.send(message)])
  }

  override close(): Promise<void> {
    return (this.#closed ??= this.#end())
  }

  /** By itself the SDK waits 4 s, and then kills only a wrapper such as `npx` or `sh`. */
  async #end(): Promise<void> {
    const { family } = this
    if (!family) return
    const began = now()
    let isOpen = true
    const outlasts = async (ms: number): Promise<boolean> => {
      const isRunning = (): boolean => isOpen || family.isLiving()
      while (isRunning() && now() - began < ms) await sleep(POLL_MS)
      return isRunning()
    }
    family.update()
    void super.close().then(() => (isOpen = false))
    if (await outlasts(DELAYS_MS.terminate)) family.signal('SIGTERM')
    if (await outlasts(DELAYS_MS.kill)) family.signal('SIGKILL')
    if (await outlasts(DELAYS_MS.giveUp)) this.onclose?.()
    this.#stopListening!()
  }
}

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor(url: string, headers?: Record<string, string>) {
    super(new URL(url), {
      requestInit: { headers },
      fetch: async (target, request) => {
        const response = await fetch(target, request)
        const { method, id } = Object(parseJson(String(request?.body as string)))
        if (method !== 'tools/call' || !response.body) return response
        let bytes = 0
        const limit = new TransformStream<Uint8Array>({
          transform: (chunk, stream) => {
            if ((bytes += chunk.length) <= MAX_MESSAGE_BYTES) return stream.enqueue(chunk)
            this.#fail(id, TOO_LARGE)
            stream.terminate()
          },
        })
        return new Response(response.body.pipeThrough(limit), response)
      },
    })
  }

  /** By itself the SDK lets a request wait for its timeout when the reply's stream has ended. */
  override send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!isJSONRPCRequest(message)) return super.send(message, options)
    const onRequestStreamEnd = (): void => this.#fail(message.id, 'its reply broke off')
    return super.send(message, { onRequestStreamEnd, ...options })
  }

  /** A server that keeps sessions is told, but not waited for. */
  override async close(): Promise<void> {
    await Promise.race([
      Promise.allSettled([this.terminateSession()]),
      sleep(DELAYS_MS.terminate, undefined, { ref: false }),
    ])
    await super.close()
  }

  /** The client ignores this for a request that has its reply. */
  #fail(id: RequestId, message: string): void {
    this.onmessage?.({ jsonrpc: '2.0', id, error: { code: REPLY_LOST, message } })
  }
}
