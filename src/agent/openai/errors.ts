// What a server's error says, and what it means.

import type { Redactor } from '../../report/secrets/redactor.ts'
import { parseJson } from '../../system/state.ts'
import { MODEL_ERRORS } from '../contracts.ts'
import { excerpt } from '../text.ts'
import type { Client } from './endpoint.ts'

/** A full context at OpenAI, llama.cpp, vLLM, LM Studio, Anthropic, Gemini, Groq and xAI. */
const TOO_LONG =
  /context_length_exceeded|exceed_context_size|(?:maximum |exceeds?\b[^.]{0,40}|than the\b[^.]{0,40})context.(?:length|size|window)|context (?:length (?:of|is) only|size has been exceeded)|(?:prompt|input) is too long|token count[^.]{0,40}exceeds|reduce the length of the messages|maximum (?:prompt|model) length/i

/** How Ollama, DeepSeek, Groq, Gemini, OpenRouter, vLLM and llama.cpp say that there are no tools. */
const NO_TOOLS =
  /does not support (?:tools|function calling)(?! (?:with|when|while|unless|in)\b)|(?:tools|(?:tool|function) calling)\W? (?:is|are) not (?:supported|enabled) (?:with|for|by) (?:this model|models\/)|no endpoints found that support tool use|--enable-auto-tool-choice|requires --jinja/i

/** Gemini answers 400 to a wrong key, with the last of these. */
const KEY_CODES: unknown[] = ['invalid_api_key', 'authentication_error', 'API_KEY_INVALID']

const BAD_REQUEST_HINT =
  'if it asks for a request field, patch the entry openai with "merge: { extraBody: { field: value } }"'

/** A reply with an error's status. What it means is read from the server's own, whole text. */
export class StatusError extends Error {
  /** One of `MODEL_ERRORS`. */
  readonly code?: string
  /** The server says that the model supports no tools at all. */
  readonly refusesTools: boolean
  /** Another try may get past it. */
  readonly isTransient: boolean
  readonly retryAfterMs?: number
  /** Private, since it is not masked. */
  readonly #said: string

  constructor({ status, headers }: Response, body: string, client: Client) {
    const said = messageIn(body)
    const detail = excerpt(said, 300, client.redactor)
    super(`the model endpoint answered ${status}${detail && ` (${detail})`}`)
    this.#said = said
    // OpenAI refuses tools only together with some values of `reasoning_effort`.
    this.refusesTools = NO_TOOLS.test(said) && !said.includes('reasoning_effort')

    const isForbidden = status === 403 && !/moderat|flagged/i.test(body)
    if (status < 400) {
      this.message += `; its redirect to ${headers.get('location')} is not followed, so set OPENAI_BASE_URL to the final address`
    } else if (status === 401 || isForbidden || hasKeyCode(body)) {
      this.code = MODEL_ERRORS.keyRefused
      this.message += client.apiKey ? `; check ${client.keyOrigin}` : '; set OPENAI_API_KEY'
    } else if (status === 413 || (status !== 429 && TOO_LONG.test(body))) {
      this.code = MODEL_ERRORS.tooLong
    } else if ([400, 403, 422].includes(status)) {
      this.code = MODEL_ERRORS.badRequest
      if (!this.refusesTools) this.message += `; ${BAD_REQUEST_HINT}`
    } else if (status === 404 && !this.refusesTools) {
      this.message += '; check OPENAI_MODEL and OPENAI_BASE_URL, which usually ends in /v1'
    }

    const advice = headers.get('x-should-retry')
    const mayRetry = advice ? advice === 'true' : [408, 409, 429].includes(status) || status >= 500
    const isFinal = this.code === MODEL_ERRORS.tooLong || this.refusesTools
    this.isTransient = mayRetry && !isFinal && !body.includes('"insufficient_quota"')
    this.retryAfterMs = retryAfterMs(headers)
  }

  /** Whether the server called the request invalid, and named this field as a whole word. */
  namesField(field: string): boolean {
    return this.code === MODEL_ERRORS.badRequest && this.#said.split(/\W/).includes(field)
  }
}

/** For a failure that the server reports inside its stream. */
export function streamError(data: string, redactor: Redactor): Error {
  const error = new Error(`the model reported an error: ${excerpt(messageIn(data), 300, redactor)}`)
  return Object.assign(error, TOO_LONG.test(data) && { code: MODEL_ERRORS.tooLong })
}

function hasKeyCode(body: string): boolean {
  const { code, type, details } = Object(Object([parseJson(body)].flat()[0]).error)
  const reasons = [details].flat().map((detail) => detail?.reason)
  return [code, type, ...reasons].some((one) => KEY_CODES.includes(one))
}

/** `retry-after` holds seconds or a date. */
function retryAfterMs(headers: Headers): number | undefined {
  const header = headers.get('retry-after') ?? ''
  const milliseconds = Number.parseFloat(headers.get('retry-after-ms') ?? '')
  const untilDate = Math.max(0, Date.parse(header) - Date.now())
  return [milliseconds, Number(header || NaN) * 1000, untilDate].find((ms) => ms >= 0)
}

/**
 * Servers put their message in `error.message`, in `error` or `message`, or in no JSON at all.
 * Gemini puts all of that in a list. OpenRouter wraps the reply of the provider behind it.
 */
function messageIn(body: string): string {
  const [first] = [parseJson(body)].flat()
  const { choices, error = choices?.[0]?.error, message } = Object(first)
  const text: unknown = error?.message ?? error ?? message
  const { raw, provider_name: provider } = Object(error?.metadata)
  if (!raw) return typeof text === 'string' ? text : body
  return `${String(provider ?? text)}: ${messageIn(typeof raw === 'string' ? raw : JSON.stringify(raw))}`
}
