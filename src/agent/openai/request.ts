import { setTimeout as sleep } from 'node:timers/promises'
import { describeCause, errorCode } from '../../report/cause.ts'
import type { Client } from './endpoint.ts'
import { StatusError } from './errors.ts'

const FIRST_BACKOFF_MS = 500
const MAX_ERROR_LENGTH = 1 << 16
const BROKEN_CONNECTION: unknown[] = ['ECONNRESET', 'EPIPE', 'UND_ERR_SOCKET']

export interface HttpResponse {
  type: string
  /** Breaking out of the iteration closes the connection. */
  body: AsyncIterable<string>
}

/** Returns the first successful response. Retrying is safe, since nothing has been shown yet. */
export async function requestCompletion(
  client: Client,
  json: string,
  signal: AbortSignal,
): Promise<HttpResponse> {
  const { retries, maxRetryWaitMs } = client
  for (let tries = 1; ; tries++) {
    try {
      return await post(client, json, signal)
    } catch (thrown) {
      const error = thrown as Error & Partial<StatusError>
      if (!error.isTransient || retries === 0) throw error
      const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), maxRetryWaitMs)
      const waitMs = error.retryAfterMs ?? backoffMs
      if (tries > retries) throw new Error(`${error.message}; gave up after ${tries} tries`)
      if (waitMs > maxRetryWaitMs)
        throw new Error(`${error.message}; it asks to wait ${Math.ceil(waitMs / 1000)} s`)
      await sleep(waitMs, undefined, { signal })
    }
  }
}

async function post(client: Client, json: string, signal: AbortSignal): Promise<HttpResponse> {
  const { baseUrl, apiKey, stallTimeoutMs } = client
  const url = new URL(baseUrl)
  url.pathname = url.pathname.replace(/\/*(?:\/chat\/completions\/*)?$/, '/chat/completions')
  const connection = new AbortController()

  /** The stall timer runs only in here, so a slow reader of our own output cannot trip it. */
  async function waitForServer<T>(pending: Promise<T>, failure: string): Promise<T> {
    const timer = setTimeout(() => connection.abort(), stallTimeoutMs)
    try {
      client.hold?.(Promise.allSettled([pending]), true)
      return await pending
    } catch (error) {
      signal.throwIfAborted()
      if (connection.signal.aborted)
        throw new Error(
          `the model endpoint stalled: it sent nothing for ${stallTimeoutMs / 1000} s, the limit that stallTimeoutMs sets`,
        )
      // `fetch` wraps the cause in an error that says only "fetch failed" or "terminated".
      const { cause } = error as Error
      const isTransient = BROKEN_CONNECTION.includes(errorCode(cause))
      throw Object.assign(new Error(`${failure}: ${describeCause(cause)}`), { isTransient })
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
  const type = response.headers.get('content-type') ?? 'no content type'
  if (response.ok) return { type, body: body() }
  throw new StatusError(response, await readUpTo(body(), MAX_ERROR_LENGTH).catch(() => ''), client)
}

/** Stops reading once the text is longer than `length`. */
export async function readUpTo(body: AsyncIterable<string>, length: number): Promise<string> {
  let text = ''
  for await (const part of body) if ((text += part).length > length) break
  return text
}
