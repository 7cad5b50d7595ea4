import { globalAgent } from 'node:http'
import { setTimeout as sleep } from 'node:timers/promises'
import type { Launcher } from '../../app/launcher.ts'
import { describeCause, errorCode } from '../../report/cause.ts'
import type { Redactor } from '../../report/secrets/redactor.ts'
import { MODEL_ERRORS } from '../contracts.ts'
import type { Endpoint } from './config.ts'
import { StatusError } from './errors.ts'

const FIRST_BACKOFF_MS = 500
const MAX_ERROR_LENGTH = 1 << 16
const FETCH_TIMEOUTS: unknown[] = ['UND_ERR_HEADERS_TIMEOUT', 'UND_ERR_BODY_TIMEOUT']
const BROKEN_CONNECTION: unknown[] = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET']

export interface ClientOptions extends Endpoint {
  /** Masks the server's errors before they are shortened. */
  redactor: Redactor
  env: Launcher['env']
  /** Where the key was set, such as `OPENAI_API_KEY in .env:3`. */
  keyOrigin: string
  /** Tells the launcher that this wait has its own timeout, so the launcher's does not apply. */
  hold?: Launcher['hold']
}

export interface HttpResponse {
  status: number
  headers: Headers
  /** Breaking out of the iteration closes the connection. */
  body: AsyncIterable<string>
}

/** `isTransient` marks a failure that another try may get past. */
type RequestError = Error & { isTransient?: boolean; retryAfterMs?: number }

/** Returns the first successful response. Retrying is safe, since nothing has been shown yet. */
export async function requestCompletion(
  endpoint: ClientOptions,
  json: string,
  signal: AbortSignal,
): Promise<HttpResponse> {
  const { retries, maxRetryWaitMs } = endpoint
  for (let tries = 1; ; tries++) {
    try {
      const response = await post(endpoint, json, signal)
      if (response.status < 300) return response
      throw await toStatusError(response, endpoint)
    } catch (thrown) {
      const error = thrown as RequestError
      if (!error.isTransient || retries === 0) throw error
      const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), maxRetryWaitMs)
      const waitMs = error.retryAfterMs ?? backoffMs
      if (tries > retries) throw withNote(error, `gave up after ${tries} tries`)
      if (waitMs > maxRetryWaitMs)
        throw withNote(error, `it asks to wait ${Math.ceil(waitMs / 1000)} s`)
      await sleep(waitMs, undefined, { signal })
    }
  }
}

function withNote(error: Error, note: string): Error {
  return Object.assign(error, { message: `${error.message}; ${note}` })
}

async function toStatusError(
  response: HttpResponse,
  endpoint: ClientOptions,
): Promise<RequestError> {
  const { status, headers } = response
  const body = await readUpTo(response.body, MAX_ERROR_LENGTH).catch(() => '')
  const error = new StatusError(status, body, endpoint.redactor)
  const hint = hintFor(error, response, endpoint)
  if (hint) withNote(error, hint)
  const advice = headers.get('x-should-retry')
  const isTransientStatus = [408, 409, 429].includes(status) || status >= 500
  const mayRetry = advice === 'true' || (advice !== 'false' && isTransientStatus)
  const isFinal =
    error.code === MODEL_ERRORS.tooLong ||
    error.refusesTools ||
    body.includes('"insufficient_quota"')
  return Object.assign(error, {
    isTransient: mayRetry && !isFinal,
    retryAfterMs: retryAfterMs(headers),
  })
}

async function post(
  endpoint: ClientOptions,
  json: string,
  signal: AbortSignal,
): Promise<HttpResponse> {
  const { baseUrl, apiKey, stallTimeoutMs } = endpoint
  const url = new URL(baseUrl)
  url.pathname = url.pathname.replace(/\/*(?:\/chat\/completions\/*)?$/, '/chat/completions')
  const connection = new AbortController()

  /** The stall timer runs only in here, so a slow reader of our own output cannot trip it. */
  async function waitForServer<T>(pending: Promise<T>, failure: string, hint = ''): Promise<T> {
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
      const isTransient = BROKEN_CONNECTION.includes(errorCode(cause))
      throw Object.assign(new Error(`${failure}: ${describeCause(cause)}${hint}`), { isTransient })
    } finally {
      clearTimeout(timer)
    }
  }

  const response = await waitForServer(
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
    reader && (await waitForServer(reader.read(), "the model's answer was cut off")).value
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

function proxyHint({ protocol }: URL, { env }: ClientOptions): string {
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

/** Stops reading once the text is longer than `length`. */
export async function readUpTo(body: AsyncIterable<string>, length: number): Promise<string> {
  let text = ''
  for await (const part of body) if ((text += part).length > length) break
  return text
}

function hintFor(
  { code, refusesTools }: StatusError,
  { status, headers }: HttpResponse,
  { apiKey, keyOrigin }: ClientOptions,
): string | undefined {
  if (status < 400)
    return `its redirect to ${headers.get('location')} is not followed, so set OPENAI_BASE_URL to the final address`
  if (code === MODEL_ERRORS.keyRefused) return apiKey ? `check ${keyOrigin}` : 'set OPENAI_API_KEY'
  if (refusesTools) return
  if (status === 404) return 'check OPENAI_MODEL and OPENAI_BASE_URL, which usually ends in /v1'
  if (code === MODEL_ERRORS.badRequest)
    return 'if it asks for a request field, patch the entry openai with "merge: { extraBody: { field: value } }"'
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
