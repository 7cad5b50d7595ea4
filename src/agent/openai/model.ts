// Asks the endpoint, and learns from its refusals what it wants.

import { type Message, MODEL_ERRORS, type ReplyContext, type StopReason } from '../contracts.ts'
import { type Body, type Dialect, requestBody } from './body.ts'
import { StatusError } from './errors.ts'
import { type Client, type Reply, requestCompletion } from './request.ts'
import { streamAnswer } from './stream.ts'

const NAMES_TOOLS = /\btool(?:s?\b|_choice)|function.(?:call|declaration)|schema for function/i
const REFUSES =
  /support|enable|requires|cannot use|unrecogni[sz]ed|unknown|not (?:permitted|allowed|available)|unexpected keyword|invalid (?:schema|\W?tools)/i
/** Such a request may fit without its tools, though the server accepts them. */
const NAMES_TOKENS = /\btokens\b/i
const TOO_MANY_TOOLS = /\btools\b.*\b(?:maximum|at most|too (?:long|many))\b.*\b128\b/i
const MOST_TOOLS = 128

const USUAL_FIELDS = ['role', 'content', 'tool_calls', 'tool_call_id']

/** Below this a count of tokens is no context's size, and a server may have made it up. */
const SMALLEST_CONTEXT = 256

interface SessionNotes {
  /** The list of tools that the server has refused. Another may be fine. */
  refusedTools?: string
  mostTools?: number
  hasBeenCut?: boolean
}

export class OpenAiModel {
  readonly #client: Client
  readonly #dialect: Dialect = { refusedFields: new Set() }
  readonly #sessions = new WeakMap<object, SessionNotes>()

  constructor(client: Client) {
    this.#client = client
  }

  async *reply(
    messages: readonly Message[],
    signal: AbortSignal,
    context: ReplyContext | undefined,
  ): AsyncGenerator<string, StopReason> {
    const notes = (context && this.#sessions.get(context.session)) ?? {}
    if (context) this.#sessions.set(context.session, notes)
    const { reply, body } = await this.#request(messages, signal, context, notes)
    let promptTokens = 0
    const stop = yield* streamAnswer(
      reply,
      this.#client.redactor,
      context,
      (tokens) => (promptTokens = tokens),
    )
    if (
      !notes.hasBeenCut &&
      promptTokens >= SMALLEST_CONTEXT &&
      promptTokens < fewestTokensIn(body)
    ) {
      notes.hasBeenCut = true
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
    notes: SessionNotes,
  ): Promise<{ reply: Reply; body: Body }> {
    const send = (tools: ReplyContext['tools']): Promise<{ reply: Reply; body: Body }> =>
      this.#send({ messages, systemPrompt: context?.systemPrompt, tools }, signal)
    const names = context?.tools.map(({ name }) => name).join()
    if (!context || !names || notes.refusedTools === names) return send([])
    try {
      return await send(context.tools.slice(0, notes.mostTools))
    } catch (error) {
      if (
        !notes.mostTools &&
        context.tools.length > MOST_TOOLS &&
        TOO_MANY_TOOLS.test(String(error))
      ) {
        notes.mostTools = MOST_TOOLS
        await context.warn(
          `the model gets only the first ${MOST_TOOLS} of ${context.tools.length} tools, since its server takes no more`,
        )
        return this.#request(messages, signal, context, notes)
      }
      // A server that has called a tool in this conversation does accept them.
      if (!refusesTools(error) || messages.some(({ steps }) => steps)) throw error
      // The tools were the cause only if the same request works without them.
      const sent = await send([])
      notes.refusedTools = names
      await context.warn(`the chat goes on without tools, since ${error.message}`)
      return sent
    }
  }

  /** A change of dialect is kept only if the request works with it. */
  async #send(
    request: Parameters<typeof requestBody>[1],
    signal: AbortSignal,
  ): Promise<{ reply: Reply; body: Body }> {
    for (let dialect: Dialect | undefined = this.#dialect; ;) {
      const body = requestBody(this.#client, request, dialect)
      try {
        const reply = await requestCompletion(this.#client, JSON.stringify(body), signal)
        Object.assign(this.#dialect, dialect)
        return { reply, body }
      } catch (error) {
        dialect = dialectAfter(error, body, dialect)
        if (!dialect) throw error
      }
    }
  }
}

/** Undefined unless the server names a field that we have added, or left out. */
function dialectAfter(error: unknown, { messages }: Body, dialect: Dialect): Dialect | undefined {
  if (!(error instanceof StatusError) || error.code !== MODEL_ERRORS.badRequest) return
  const { refusedFields, needsReasoning } = dialect
  const isNamed = (field: string): boolean =>
    error.message.includes(field) && !refusedFields.has(field)
  const lacksReasoning = messages.some(
    (one) => one.role === 'assistant' && !('reasoning_content' in one),
  )
  if (isNamed('reasoning_content') && lacksReasoning && !needsReasoning)
    return { refusedFields, needsReasoning: true }
  const added = messages.flatMap(Object.keys).filter((field) => !USUAL_FIELDS.includes(field))
  const refused = ['stream_options', ...added].find(isNamed)
  return refused === undefined
    ? undefined
    : { needsReasoning, refusedFields: new Set([...refusedFields, refused]) }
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
function fewestTokensIn({ messages }: Body): number {
  const text = messages.map(({ content }) => content).join(' ')
  const words = text.split(/\p{L}{1,8}|\p{N}{1,3}/u).length - 1
  return 0.75 * Math.min(words, text.length / 4)
}
