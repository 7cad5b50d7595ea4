// Sends a chat request, and repeats it without the tools or fields that the server refuses.

import { type Message, MODEL_ERRORS, type ReplyContext, type StopReason } from '../contracts.ts'
import { type Body, type ChatRequest, type Dialect, requestBody } from './body.ts'
import { StatusError } from './errors.ts'
import { type ClientOptions, type HttpResponse, requestCompletion } from './request.ts'
import { streamAnswer } from './stream.ts'

const NAMES_TOOLS = /\btool(?:s?\b|_choice)|function.(?:call|declaration)|schema for function/i
const REFUSES =
  /support|enable|requires|cannot use|unrecogni[sz]ed|unknown|not (?:permitted|allowed|available)|unexpected keyword|invalid (?:schema|\W?tools)/i
/** Such a request may fit without its tools, though the server accepts them. */
const NAMES_TOKENS = /\btokens\b/i
const TOO_MANY_TOOLS = /\btools\b.*\b(?:maximum|at most|too (?:long|many))\b.*\b128\b/i
const MAX_TOOLS = 128

const STANDARD_FIELDS = ['role', 'content', 'tool_calls', 'tool_call_id']

/** No real context is this small, so a lower token count is made up, and shows no cut. */
const MIN_CONTEXT_TOKENS = 256

interface SessionState {
  /** The names of the tools that the server refused. A different list is tried again. */
  refusedTools?: string
  maxTools?: number
  hasWarnedOfCut?: boolean
}

type Sent = { response: HttpResponse; body: Body }

export class OpenAiModel {
  readonly #client: ClientOptions
  readonly #dialect: Dialect = { refusedFields: new Set() }
  readonly #sessions = new WeakMap<object, SessionState>()

  constructor(client: ClientOptions) {
    this.#client = client
  }

  async *reply(
    messages: readonly Message[],
    signal: AbortSignal,
    context: ReplyContext | undefined,
  ): AsyncGenerator<string, StopReason> {
    const state = (context && this.#sessions.get(context.session)) ?? {}
    if (context) this.#sessions.set(context.session, state)
    const { response, body } = await this.#request(messages, signal, context, state)
    const { stop, promptTokens } = yield* streamAnswer(response, this.#client.redactor, context)
    const wasCut = promptTokens >= MIN_CONTEXT_TOKENS && promptTokens < minTokenCount(body)
    if (wasCut && !state.hasWarnedOfCut) {
      state.hasWarnedOfCut = true
      await context?.warn(
        `the server read only ${promptTokens} tokens of the conversation, and cut the rest; ` +
          'give the model a larger context, for Ollama with OLLAMA_CONTEXT_LENGTH',
      )
    }
    return stop
  }

  async #request(
    messages: readonly Message[],
    signal: AbortSignal,
    context: ReplyContext | undefined,
    state: SessionState,
  ): Promise<Sent> {
    const send = (tools: ReplyContext['tools']): Promise<Sent> =>
      this.#send({ messages, systemPrompt: context?.systemPrompt, tools }, signal)
    const names = context?.tools.map(({ name }) => name).join()
    if (!context || !names || state.refusedTools === names) return send([])
    try {
      return await send(context.tools.slice(0, state.maxTools))
    } catch (error) {
      const isOverLimit = !state.maxTools && context.tools.length > MAX_TOOLS
      if (isOverLimit && TOO_MANY_TOOLS.test(String(error))) {
        state.maxTools = MAX_TOOLS
        await context.warn(
          `the model gets only the first ${MAX_TOOLS} of ${context.tools.length} tools, since its server takes no more`,
        )
        return this.#request(messages, signal, context, state)
      }
      // A server that has called a tool in this conversation does accept them.
      if (!refusesTools(error) || messages.some(({ steps }) => steps)) throw error
      // The tools were the cause only if the same request works without them.
      const sent = await send([])
      state.refusedTools = names
      await context.warn(`the chat goes on without tools, since ${error.message}`)
      return sent
    }
  }

  /** A change of dialect is kept only if the request works with it. */
  async #send(request: ChatRequest, signal: AbortSignal): Promise<Sent> {
    for (let dialect: Dialect | undefined = this.#dialect; ;) {
      const body = requestBody(this.#client, request, dialect)
      try {
        const response = await requestCompletion(this.#client, JSON.stringify(body), signal)
        Object.assign(this.#dialect, dialect)
        return { response, body }
      } catch (error) {
        dialect = adjustDialect(error, body, dialect)
        if (!dialect) throw error
      }
    }
  }
}

/** Returns a dialect to try next, if the error names a field that we added or left out. */
function adjustDialect(error: unknown, { messages }: Body, dialect: Dialect): Dialect | undefined {
  if (!(error instanceof StatusError) || error.code !== MODEL_ERRORS.badRequest) return
  const { refusedFields, needsReasoning } = dialect
  const isNamed = (field: string): boolean =>
    error.message.includes(field) && !refusedFields.has(field)
  const lacksReasoning = messages.some(
    (one) => one.role === 'assistant' && !('reasoning_content' in one),
  )
  if (isNamed('reasoning_content') && lacksReasoning && !needsReasoning)
    return { refusedFields, needsReasoning: true }
  const added = messages.flatMap(Object.keys).filter((field) => !STANDARD_FIELDS.includes(field))
  const refused = ['stream_options', ...added].find(isNamed)
  if (refused) return { needsReasoning, refusedFields: new Set([...refusedFields, refused]) }
}

/** Ollama and vLLM answer 400, OpenRouter 404 and llama.cpp 500. Each names the cause. */
function refusesTools(error: unknown): error is StatusError {
  if (!(error instanceof StatusError) || ![400, 404, 422, 500].includes(error.status)) return false
  const { message, code } = error
  return (
    NAMES_TOOLS.test(message) &&
    REFUSES.test(message) &&
    !NAMES_TOKENS.test(message) &&
    code !== MODEL_ERRORS.tooLong
  )
}

/** Well below what any tokenizer gives: a token is about a short word, or four characters. */
function minTokenCount({ messages }: Body): number {
  const text = messages.map(({ content }) => content).join(' ')
  const words = text.split(/\p{L}{1,8}|\p{N}{1,3}/u).length - 1
  return 0.75 * Math.min(words, text.length / 4)
}
