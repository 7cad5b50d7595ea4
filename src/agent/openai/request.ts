import { setTimeout as sleep } from 'node:timers/promises'
import { describeCause } from '../../problems/cause.ts'
import { Redactor } from '../../problems/redactor.ts'
import type { Message } from '../model.ts'
import { excerpt } from '../text.ts'
import type { Endpoint } from './config.ts'

const FIRST_BACKOFF_MS = 500
const MAX_ERROR_LENGTH = 1 << 16

/** The redactor masks what the server says before it is cut to length. */
export type Client = Endpoint & { redactor: Redactor }

export interface Reply {
  status: number
  headers: Headers
  /** Leaving it early closes the connection. */
  body: AsyncIterable<string>
}

/**
 * The endpoint's first successful reply. Nothing of an answer has been shown yet, so it is safe to
 * ask again.
 */
export async function requestCompletion(
  endpoint: Client,
  messages: readonly Message[],
  signal: AbortSignal,
): Promise<Reply> {
  for (let tries = 1; ; tries++) {
    const reply = await post(endpoint, messages, signal)
    const { status, headers } = reply
    if (status < 300) return reply

    const said = await readUpTo(reply.body, MAX_ERROR_LENGTH).then(
      (body) => errorText(body, endpoint.redactor),
      () => '',
    )
    const failure = (note: string): Error =>
      new Error(`the model endpoint answered ${status}${said && ` (${said})`}${note}`)
    if (status !== 429 && status < 500) throw failure(remedyFor(reply, endpoint))
    if (tries > endpoint.retries) throw failure(tries > 1 ? `; gave up after ${tries} tries` : '')
    const asked = retryAfterMs(headers.get('retry-after') ?? '')
    if (asked !== undefined && asked > endpoint.maxRetryWaitMs)
      throw failure(`; it asks to wait ${Math.ceil(asked / 1000)} s`)
    await sleep(
      asked ?? Math.min(FIRST_BACKOFF_MS * 2 ** (tries - 1), endpoint.maxRetryWaitMs),
      undefined,
      { signal },
    )
  }
}

async function post(
  endpoint: Client,
  messages: readonly Message[],
  signal: AbortSignal,
): Promise<Reply> {
  const { baseUrl, model, apiKey, stallTimeoutMs } = endpoint
  const url = new URL(baseUrl)
  url.pathname = url.pathname.replace(/\/*(?:\/chat\/completions\/*)?$/, '/chat/completions')
  const connection = new AbortController()

  /** Timed only while we wait for the server: a slow reader of our own output is no stall. */
  async function receive<T>(pending: Promise<T>, failure: string): Promise<T> {
    const timer = setTimeout(() => connection.abort(), stallTimeoutMs)
    try {
      return await pending
    } catch (error) {
      signal.throwIfAborted()
      if (connection.signal.aborted)
        throw new Error(
          `the model endpoint stalled: it sent nothing for ${stallTimeoutMs / 1000} s`,
        )
      // `fetch` wraps the cause in an error that says only "fetch failed" or "terminated".
      throw new Error(`${failure}: ${describeCause((error as Error).cause)}`)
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
      body: JSON.stringify({ model, messages, stream: true }),
      redirect: 'manual',
      signal: AbortSignal.any([signal, connection.signal]),
    }),
    `cannot reach the model endpoint at ${url.origin}`,
  )

  async function* body(): AsyncGenerator<string, void> {
    const reader = response.body?.getReader()
    const decoder = new TextDecoder()
    try {
      while (reader) {
        const { done, value } = await receive(reader.read(), "the model's answer was cut off")
        if (done) return
        yield decoder.decode(value as Uint8Array, { stream: true })
      }
    } finally {
      connection.abort()
    }
  }
  return { status: response.status, headers: response.headers, body: body() }
}

/** Stops once it has more than `length`. */
export async function readUpTo(body: AsyncIterable<string>, length: number): Promise<string> {
  let text = ''
  for await (const part of body) if ((text += part).length > length) break
  return text
}

/** Servers put their message in `error.message`, in `error` or `message`, or in no JSON at all. */
export function errorText(body: string, redactor: Redactor): string {
  let said: unknown
  try {
    const { error, message } = JSON.parse(body) as {
      error?: { message?: unknown }
      message?: unknown
    }
    said = error?.message ?? error ?? message
  } catch {
    said = body
  }
  return excerpt(typeof said === 'string' ? said : body, 300, redactor)
}

function remedyFor({ status, headers }: Reply, { apiKey }: Client): string {
  if (status < 400)
    return `; its redirect to ${headers.get('location')} is not followed, so set OPENAI_BASE_URL to the final address`
  if (status === 401 || status === 403)
    return apiKey ? '; check OPENAI_API_KEY' : '; set OPENAI_API_KEY'
  return status === 404 ? '; check OPENAI_MODEL and OPENAI_BASE_URL, which usually ends in /v1' : ''
}

/** The header holds seconds or a date. */
function retryAfterMs(header: string): number | undefined {
  if (/^\d+(?:\.\d+)?$/.test(header)) return Number(header) * 1000
  const date = Date.parse(header)
  return Number.isNaN(date) ? undefined : Math.max(0, date - Date.now())
}
