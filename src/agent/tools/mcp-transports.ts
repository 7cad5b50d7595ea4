// The stdio and HTTP transports for MCP. In both, a result that is too large fails only its call.

import type { ChildProcess } from 'node:child_process'
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import {
  deserializeMessage,
  INTERNAL_ERROR,
  type JSONRPCMessage,
  type RequestId,
  StreamableHTTPClientTransport,
  type Transport,
} from '@modelcontextprotocol/client'
import { attempt } from '../../report/cause.ts'
import type { Environment } from '../../system/folders.ts'
import { Family } from '../../system/processes.ts'
import { spawnProgram } from '../../system/spawn.ts'
import { parseJson } from '../../system/state.ts'
import { listenToProcess, now } from '../../system/wait.ts'
import { type Line, readLines } from '../stdio.ts'
import { leadingId } from '../text.ts'

const MAX_MESSAGE_BYTES = 10 << 20
const KEPT_STDERR_LENGTH = 1 << 14

/** Counted from the end of a server's input. A client may kill the agent itself after 1.5 s. */
const DELAYS_MS = { terminate: 300, kill: 900, giveUp: 1100 }
const POLL_MS = 10

/** The official servers write the id last. */
const TRAILING_ID = /"id"\s*:\s*(\d+)\s*(?:,\s*"jsonrpc"\s*:\s*"2.0"\s*)?\}\s*$/

function tooLarge(id: RequestId): JSONRPCMessage {
  const message = `the result is larger than the limit of ${MAX_MESSAGE_BYTES >> 20} MiB`
  return { jsonrpc: '2.0', id, error: { code: INTERNAL_ERROR, message } }
}

/**
 * The SDK's own closes at a message that is too large. To end a server it waits 4 s, and then kills
 * only a wrapper such as `npx` or `sh`.
 */
export class ProgramTransport implements Transport {
  onclose?: () => void
  onmessage?: (message: JSONRPCMessage) => void
  /** The end of what the server wrote there. Passed on, it could hold secrets or escape codes. */
  stderr = ''
  /** With `stderr`, this tells the SDK that the transport is a program's. */
  pid?: number
  readonly #spawn: () => ChildProcess
  readonly #unanswered = new Set<RequestId>()
  #running?: { child: ChildProcess; family: Family; isOpen: boolean; stopListening: () => void }
  #closed?: Promise<void>

  constructor(command: readonly string[], cwd: string, env: Environment) {
    this.#spawn = () => spawnProgram(command, { cwd, env: { ...env }, windowsHide: true })
  }

  async start(): Promise<void> {
    const child = this.#spawn()
    // On Windows, a missing program is known only after the shell has run.
    child.on('error', (error) => (this.stderr += `\nerror: ${error.message}`))
    if (!child.pid) return void (await once(child, 'spawn'))
    this.pid = child.pid
    const family = new Family(child.pid)
    // For an exit that does not wait, as at a second signal.
    const stopListening = listenToProcess('exit', () => family.signal('SIGKILL'))
    this.#running = { child, family, isOpen: true, stopListening }
    child.stdin!.on('error', () => {})
    child.stderr!.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-KEPT_STDERR_LENGTH)
    })
    const ended = new Promise((resolve) => child.on('close', resolve))
    void Promise.allSettled([this.#read(child), ended]).then(() => {
      this.#running!.isOpen = false
      this.onclose?.()
    })
  }

  async send(message: JSONRPCMessage): Promise<void> {
    if ('method' in message && 'id' in message) this.#unanswered.add(message.id)
    this.#running!.child.stdin!.write(`${JSON.stringify(message)}\n`)
  }

  /** Call after the server has done work. A crash may end the parents of what it has started. */
  noteProcesses(): void {
    this.#running!.family.update()
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#end())
  }

  async #read({ stdout }: ChildProcess): Promise<void> {
    for await (const line of readLines(stdout!, new AbortController().signal, MAX_MESSAGE_BYTES)) {
      if (line.isTooLong) void this.#refuse(line)
      // Servers print other things there too.
      else this.#receive(attempt(() => deserializeMessage(line.text)))
    }
  }

  #receive(message: JSONRPCMessage | undefined): void {
    if (!message) return
    if (!('method' in message)) this.#unanswered.delete(message.id!)
    this.onmessage?.(message)
  }

  async #refuse({ text, tail }: Line): Promise<void> {
    const isResult = /^\s*\{[^{[]*"(?:result|error)"\s*:/.test(text)
    if (!isResult) return
    const [only] = this.#unanswered.size === 1 ? this.#unanswered : []
    const id = leadingId(text) ?? only ?? Number(TRAILING_ID.exec(await tail!)?.[1])
    if (this.#unanswered.has(id)) this.#receive(tooLarge(id))
  }

  async #end(): Promise<void> {
    const running = this.#running
    if (!running) return
    const { child, family } = running
    const began = now()
    const outlasts = async (ms: number): Promise<boolean> => {
      const isRunning = (): boolean => running.isOpen || family.isLiving()
      while (isRunning() && now() - began < ms) await sleep(POLL_MS)
      return isRunning()
    }
    family.update()
    child.stdin!.end()
    if (await outlasts(DELAYS_MS.terminate)) family.signal('SIGTERM')
    if (await outlasts(DELAYS_MS.kill)) family.signal('SIGKILL')
    await outlasts(DELAYS_MS.giveUp)
    running.stopListening()
  }
}

export class HttpTransport extends StreamableHTTPClientTransport {
  constructor(url: string, headers: Record<string, string>) {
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
            this.onmessage?.(tooLarge(id))
            stream.terminate()
          },
        })
        return new Response(response.body.pipeThrough(limit), response)
      },
    })
  }

  /** A server that keeps sessions is told, but not waited for. */
  override async close(): Promise<void> {
    await Promise.race([
      Promise.allSettled([this.terminateSession()]),
      sleep(DELAYS_MS.terminate, undefined, { ref: false }),
    ])
    await super.close()
  }
}
