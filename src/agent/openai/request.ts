import { globalAgent } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Launcher } from '../../app/launcher.ts'
import { describeCause, errorCode } from '../../report/cause.ts'
import type { Redactor } from '../../report/secrets/redactor.ts'
import { MODEL_ERRORS } from '../contracts.ts'
import type { Endpoint } from './config.ts'
import { errorText, StatusError } from './errors.ts'

const FIRST_BACKOFF_MS = 500
const MAX_ERROR_LENGTH = 1 << 16
const FETCH_TIMEOUTS: unknown[] = ['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT']
const BROKEN_CONNECTION: unknown[] = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET']

export interface Client extends Endpoint {
  /** Masks what the server says before it is cut to length. */
  redactor: Redactor
  env: Launcher['env']
  /** Tells the launcher that the silence has a deadline of its own. */
  hold?: Launcher['hold']
}

export interface Reply {
  status: number
  headers: Headers
  /** Leaving it early closes the connection. */
  body: AsyncIterable<string>
}

class BrokenConnection extends Error {}

interface Failure {
  error: Error
  isTransient: boolean
  /** How long the server asks us to wait. */
  waitMs?: number
}

/**
 * The endpoint's first successful reply. Nothing of an answer has been shown yet, so it is safe to
 * ask again.
 */
export async function requestCompletion(
  endpoint: Client,
  json: string,
  signal: AbortSignal,
): Promise<Reply> {
  const { retries, maxRetryWaitMs } = endpoint
  for (let tries = 1; ; tries++) {
    let failure: Failure
    try {
      const reply = await post(endpoint, json, signal)
      if (reply.status < 300) return reply
      failure = await failureOf(reply, endpoint)
    } catch (error) {
      failure = { error: error as Error, isTransient: error instanceof BrokenConnection }
    }

    const { error, isTransient, waitMs } = failure
    const withNote = (note: string): Error =>
      Object.assign(error, { message: error.message + note })
    if (!isTransient || retries === 0) throw error
    if (tries > retries) throw withNote(`; gave up after ${tries} tries`)
    if (waitMs !== undefined && waitMs > maxRetryWaitMs)
      throw withNote(`; it asks to wait ${Math.ceil(waitMs / 1000)} s`)
    const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), maxRetryWaitMs)
    await sleep(waitMs ?? backoffMs, undefined, { signal })
  }
}

async function failureOf(reply: Reply, endpoint: Client): Promise<Failure> {
  const { status, headers } = reply
  const body = await readUpTo(reply.body, MAX_ERROR_LENGTH).catch(() => '')
  const detail = errorText(body, endpoint.redactor)
  const message = `the model endpoint answered ${status}${detail && ` (${detail})`}`
  const advice = headers.get('x-should-retry')
  const isTransientStatus = [408, 409, 429].includes(status) || status >= 500
  const mayRetry = advice === 'true' || (advice !== 'false' && isTransientStatus)
  const error = new StatusError(status, message + remedyFor(reply, endpoint), body)
  return {
    error,
    isTransient:
      mayRetry && error.code !== MODEL_ERRORS.tooLong && !body.includes('"insufficient_quota"'),
    waitMs: retryAfterMs(headers),
  }
}

async function post(endpoint: Client, json: string, signal: AbortSignal): Promise<Reply> {
  const { baseUrl, apiKey, stallTimeoutMs } = endpoint
  const url = new URL(baseUrl)
  url.pathname = url.pathname.replace(/\/*(?:\/chat\/completions\/*)?$/, '/chat/completions')
  const connection = new AbortController()

  /** Timed only while we wait for the server: a slow reader of our own output is no stall. */
  async function receive<T>(pending: Promise<T>, failure: string, hint = ''): Promise<T> {
    const timer = setTimeout(() => connection.abort(), stallTimeoutMs)
    try {
      endpoint.hold?.(Promise.allSettled([pending]), true)
      return await pending
    } catch (error) {
      signal.throwIfAborted()
      // `fetch` wraps the cause in an error that says only "fetch failed" or "terminated".
      const { cause } = error as Error
      if (connection.signal.aborted || FETCH_TIMEOUTS.includes(errorCode(cause)))
        throw new Error(
          `the model endpoint stalled: it sent nothing for ${stallTimeoutMs / 1000} s, the limit that stallTimeoutMs sets${hint}`,
        )
      const Kind = BROKEN_CONNECTION.includes(errorCode(cause)) ? BrokenConnection : Error
      throw new Kind(`${failure}: ${describeCause(cause)}${hint}`)
    } finally {
      clearTimeout(timer)
    }
  }

  const response = await receive(
    fetch(url, {
      method: 'POST',
      headers: {
        'content-type': 'application/json',
        ...(apiKey && { authorization: `Bearer ${apiKey}` }),
      },
      body: json,
      redirect: 'manual',
      signal: AbortSignal.any([signal, connection.signal]),
    }),
    `cannot reach the model endpoint at ${url.origin}`,
    proxyHint(url, endpoint),
  )

  const reader = response.body?.getReader()
  const read = async (): Promise<Uint8Array | undefined> =>
    reader && (await receive(reader.read(), "the model's answer was cut off")).value
  // Read here, so that a connection that breaks before the answer's first byte is tried again.
  const first = response.ok ? await read() : new Uint8Array()

  async function* body(): AsyncGenerator<string, void> {
    const decoder = new TextDecoder()
    try {
      for (let bytes = first; bytes; bytes = await read())
        yield decoder.decode(bytes, { stream: true })
    } finally {
      connection.abort()
    }
  }
  return { status: response.status, headers: response.headers, body: body() }
}

function proxyHint({ protocol }: URL, { env }: Client): string {
  const names = protocol === 'https:' ? ['HTTPS_PROXY', 'HTTP_PROXY'] : ['HTTP_PROXY']
  const name = names
    .flatMap((upper) => [upper, upper.toLowerCase()])
    .find((spelling) => env?.[spelling])
  // Node sets this option at its start if it uses proxies. A variable from a file comes too late.
  if (!name || (globalAgent as { options?: { proxyEnv?: unknown } }).options!.proxyEnv) return ''
  return (
    `; ${name} is set, but Node uses a proxy only if it starts with NODE_USE_ENV_PROXY=1, ` +
    'from Node 22.21 and 24.5 on'
  )
}

/** Stops once it has more than `length`. */
export async function readUpTo(body: AsyncIterable<string>, length: number): Promise<string> {
  let text = ''
  for await (const part of body) if ((text += part).length > length) break
  return text
}

function remedyFor({ status, headers }: Reply, { apiKey }: Client): string {
  if (status < 400)
    return `; its redirect to ${headers.get('location')} is not followed, so set OPENAI_BASE_URL to the final address`
  if (status === 401 || status === 403)
    return apiKey ? '; check OPENAI_API_KEY' : '; set OPENAI_API_KEY'
  return status === 404 ? '; check OPENAI_MODEL and OPENAI_BASE_URL, which usually ends in /v1' : ''
}

/** `retry-after` holds seconds or a date. */
function retryAfterMs(headers: Headers): number | undefined {
  const milliseconds = Number.parseFloat(headers.get('retry-after-ms') ?? '')
  if (milliseconds >= 0) return milliseconds
  const header = headers.get('retry-after') ?? ''
  if (/^\d+(?:\.\d+)?$/.test(header)) return Number(header) * 1000
  const date = Date.parse(header)
  return Number.isNaN(date) ? undefined : Math.max(0, date - Date.now())
}
