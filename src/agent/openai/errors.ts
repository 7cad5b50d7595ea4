// What a server's error says, and what it means.

import type { Redactor } from '../../report/secrets/redactor.ts'
import { parseJson } from '../../system/state.ts'
import { MODEL_ERRORS } from '../contracts.ts'
import { excerpt } from '../text.ts'

/** A full context at OpenAI, llama.cpp, vLLM, LM Studio, Anthropic, Gemini, Groq and xAI. */
export const TOO_LONG =
  /context_length_exceeded|exceed_context_size|(?:maximum |exceeds?\b[^.]{0,40}|than the\b[^.]{0,40})context.(?:length|size|window)|context (?:length of only|size has been exceeded)|(?:prompt|input) is too long|token count[^.]{0,40}exceeds|reduce the length of the messages|maximum (?:prompt|model) length/i

/** Gemini answers 400 to a wrong key. A 403 may also come from content moderation. */
const NAMES_KEY = /api.?key|authenticat|credential|access token/i

export class StatusError extends Error {
  readonly status: number
  /** One of `MODEL_ERRORS`. */
  readonly code?: string

  constructor(status: number, message: string, body: string) {
    super(message)
    this.status = status
    if (
      status === 401 ||
      (status === 403 && !/moderat|flagged/i.test(body)) ||
      (status === 400 && NAMES_KEY.test(body))
    )
      this.code = MODEL_ERRORS.keyRefused
    else if (status === 413 || (status !== 429 && TOO_LONG.test(body)))
      this.code = MODEL_ERRORS.tooLong
    else if ([400, 403, 422].includes(status)) this.code = MODEL_ERRORS.badRequest
  }
}

export function errorText(body: string, redactor: Redactor): string {
  return excerpt(messageIn(body), 300, redactor)
}

/**
 * Servers put their message in `error.message`, in `error` or `message`, or in no JSON at all.
 * Gemini puts all of that in a list. OpenRouter wraps the reply of the provider behind it.
 */
function messageIn(body: string): string {
  const [first] = [parseJson(body)].flat()
  const { error, message } = Object(first)
  const text: unknown = error?.message ?? error ?? message
  const { raw, provider_name: provider } = Object(error?.metadata)
  if (!raw) return typeof text === 'string' ? text : body
  return `${String(provider ?? text)}: ${messageIn(typeof raw === 'string' ? raw : JSON.stringify(raw))}`
}
