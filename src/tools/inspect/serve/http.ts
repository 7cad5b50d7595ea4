import type { IncomingMessage, Server } from 'node:http'
import type { AddressInfo } from 'node:net'
import { describeCause } from '../../../report/cause.ts'
import type { ProblemCode } from '../../../report/codes.ts'
import { problem, type Problem } from '../../../report/problem.ts'
import type { Redactor } from '../../../report/secrets/redactor.ts'
import { explain } from '../explain.ts'
import type { Snapshot } from '../snapshot.ts'
import { isLoopback } from '../tiers/app.ts'

/** The request line and the headers. No route takes a body. */
const MAX_REQUEST_BYTES = 16 << 10
const LIMITS = { maxHeaderSize: MAX_REQUEST_BYTES, headersTimeout: 10_000, requestTimeout: 10_000 }
const HEADERS = {
  'content-type': 'application/json; charset=utf-8',
  'cache-control': 'no-store',
  'x-content-type-options': 'nosniff',
  allow: 'GET, HEAD',
  // One request for each connection, so that no idle socket keeps a stopping app alive.
  connection: 'close',
}
const WILDCARDS: Record<string, string> = { '0.0.0.0': '127.0.0.1', '::': '::1' }

interface Reply {
  status: number
  body: unknown
}

export type Routes = Record<string, (query: URLSearchParams) => Reply | Promise<Reply>>

export function snapshotRoutes(take: () => Promise<Snapshot>): Routes {
  return {
    '/api/v1/environment': async () => ({ status: 200, body: await take() }),
    '/api/v1/environment/explain': async (query) => {
      const answer = explain(await take(), query.get('name') ?? undefined)
      if ('code' in answer) return refusal(404, answer.code, answer.message, answer.hint)
      return { status: 200, body: answer }
    },
  }
}

/** Runs `work` once at a time. Callers that arrive during a run share the next one. */
export function batched<T>(work: () => Promise<T>): () => Promise<T> {
  let running: Promise<unknown> = Promise.resolve()
  let next: Promise<T> | undefined
  return () =>
    (next ??= running.then(() => {
      next = undefined
      const result = work()
      running = result.catch(() => {})
      return result
    }))
}

/** Serves `routes`, read-only. Resolves once it can answer, or with the reason why it cannot. */
export async function listen(
  routes: Routes,
  port: number,
  chosenHost: string,
  redactor: Redactor,
): Promise<{ url: string; server: Server; close: () => void } | Problem> {
  const host = chosenHost.trim().replace(/^\[(.*)\]$/, '$1')
  const server = process.getBuiltinModule('node:http').createServer(LIMITS)
  server.on('request', async (request, response) => {
    const { status, body } = await replyTo(request, routes, host).catch((error: unknown) => {
      const message = redactor.mask(`the project could not be read: ${describeCause(error)}`)
      return refusal(500, 'inspect-failed', message)
    })
    response.writeHead(status, HEADERS).end(`${JSON.stringify(body)}\n`)
  })
  server.on('clientError', (error: NodeJS.ErrnoException, socket) => {
    const tooLarge = `the request passes the limit of ${MAX_REQUEST_BYTES >> 10} KiB`
    const { status, body } =
      error.code === 'HPE_HEADER_OVERFLOW'
        ? refusal(431, 'http-limit', tooLarge)
        : refusal(400, 'http-refused', 'the HTTP request is incomplete or malformed')
    const head = `HTTP/1.1 ${status} Refused\r\ncontent-type: application/json\r\nconnection: close`
    socket.end(`${head}\r\n\r\n${JSON.stringify(body)}\n`, () => socket.destroy())
  })
  const cause = await new Promise<Error | void>((resolve) =>
    server.on('error', resolve).listen(port, host, resolve),
  )
  if (cause) {
    return problem('http-listen-failed', {
      message: `cannot listen on port ${port} of ${host}: ${describeCause(cause)}`,
      hint: 'choose another port, or correct CORDIS_HTTP_HOST',
      cause,
    })
  }
  const { address, port: bound } = server.address() as AddressInfo
  return { url: urlOf(address, bound), server, close: () => server.close().closeAllConnections() }
}

/** The URL at which this machine reaches a server that is bound to `address`. */
export function urlOf(address: string, port: number): string {
  return new URL(`http://${bracketed(WILDCARDS[address] ?? address)}:${port}`).origin
}

async function replyTo(
  { method, url, headers }: IncomingMessage,
  routes: Routes,
  host: string,
): Promise<Reply> {
  if (!isOwnHost(headers.host, host))
    return refusal(403, 'http-refused', 'the Host header does not name this server')
  if (method !== 'GET' && method !== 'HEAD')
    return refusal(405, 'http-refused', 'this server is read-only', 'use GET')
  if (headers['transfer-encoding'] || Number(headers['content-length']) > 0) {
    return refusal(413, 'http-limit', 'the body passes the limit of 0 bytes: no route takes one')
  }
  const [, path, query] = /^([^?]*)(.*)$/s.exec(url!)!
  const paths = Object.keys(routes)
  if (!paths.includes(path!))
    return refusal(404, 'http-refused', 'no such route', `there are ${paths.join(', ')}`)
  return routes[path!]!(new URLSearchParams(query))
}

function refusal(status: number, code: ProblemCode, message: string, hint?: string): Reply {
  return { status, body: { error: { code, message, hint } } }
}

/** Guards against DNS rebinding, where a web page sends its own host name. An IP address is safe. */
export function isOwnHost(header: string | undefined, boundHost: string): boolean {
  const name = header?.toLowerCase().replace(/:\d+$/, '') ?? ''
  const bound = bracketed(boundHost.toLowerCase())
  if (isLoopback(name) || name === bound) return true
  if (isLoopback(bound)) return false
  const isAddress = /^(?:[\d.]+|\[[\da-f:.]+\])$/.test(name)
  return isAddress || name === process.getBuiltinModule('node:os').hostname().toLowerCase()
}

function bracketed(host: string): string {
  return host.includes(':') ? `[${host}]` : host
}
