// What a server's error says, and what it means.

import type { Redactor } from '../../report/secrets/redactor.ts'
import { parseJson } from '../../system/state.ts'
import { MODEL_ERRORS } from '../contracts.ts'
import { excerpt } from '../text.ts'

/** A full context at OpenAI, llama.cpp, vLLM, LM Studio, Anthropic, Gemini, Groq and xAI. */
export const TOO_LONG =
  /context_length_exceeded|exceed_context_size|(?:maximum |exceeds?\b[^.]{0,40}|than the\b[^.]{0,40})context.(?:length|size|window)|context (?:length (?:of|is) only|size has been exceeded)|(?:prompt|input) is too long|token count[^.]{0,40}exceeds|reduce the length of the messages|maximum (?:prompt|model) length/i

/** How Ollama, DeepSeek, Groq, Gemini, OpenRouter, vLLM and llama.cpp say that there are no tools. */
const NO_TOOLS =
  /does not support (?:tools|function calling)(?! (?:with|when|while|unless|in)\b)|(?:tools|(?:tool|function) calling)\W? (?:is|are) not (?:supported|enabled) (?:with|for|by) (?:this model|models\/)|no endpoints found that support tool use|--enable-auto-tool-choice|requires --jinja/i

/** Gemini answers 400 to a wrong key, with the last of these. */
const KEY_CODES: unknown[] = ['invalid_api_key', 'authentication_error', 'API_KEY_INVALID']

/** A reply with an error's status. What it means is read from the server's own, whole text. */
export class StatusError extends Error {
  /** One of `MODEL_ERRORS`. */
  readonly code?: string
  /** The server says that the model supports no tools at all. */
  readonly refusesTools: boolean
  /** Private, since it is not masked. */
  readonly #said: string

  constructor(status: number, body: string, redactor: Redactor) {
    const detail = errorText(body, redactor)
    super(`the model endpoint answered ${status}${detail && ` (${detail})`}`)
    this.#said = messageIn(body)
    // OpenAI refuses tools only together with some values of `reasoning_effort`.
    this.refusesTools = NO_TOOLS.test(this.#said) && !this.#said.includes('reasoning_effort')
    const isForbidden = status === 403 && !/moderat|flagged/i.test(body)
    if (status === 401 || isForbidden || codesIn(body).some((code) => KEY_CODES.includes(code)))
      this.code = MODEL_ERRORS.keyRefused
    else if (status === 413 || (status !== 429 && TOO_LONG.test(body)))
      this.code = MODEL_ERRORS.tooLong
    else if ([400, 403, 422].includes(status)) this.code = MODEL_ERRORS.badRequest
  }

  /** Whether the server called the request invalid, and named this field as a whole word. */
  namesField(field: string): boolean {
    return this.code === MODEL_ERRORS.badRequest && this.#said.split(/\W/).includes(field)
  }
}

function codesIn(body: string): unknown[] {
  const { code, type, details } = Object(Object([parseJson(body)].flat()[0]).error)
  return [code, type, ...[details].flat().map((detail) => detail?.reason)]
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
