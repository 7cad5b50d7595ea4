// Sends a chat request, and repeats it without the tools or fields that the server refuses.

import type { Message, ReplyContext, StopReason } from '../contracts.ts'
import { type Body, type Dialect, requestBody } from './body.ts'
import type { Client } from './config.ts'
import { StatusError } from './errors.ts'
import { type HttpResponse, requestCompletion } from './request.ts'
import { streamAnswer } from './stream.ts'

const STANDARD_FIELDS = ['role', 'content', 'tool_calls', 'tool_call_id']

/** No real context is this small, so a lower token count is made up, and shows no cut. */
const MIN_CONTEXT_TOKENS = 256

export class OpenAiModel {
  readonly #client: Client
  #dialect: Dialect = { refusedFields: [] }
  /** By id. A new session tries again, since the server may have been restarted with tools. */
  readonly #sessionsWithoutTools = new Set<string | undefined>()

  constructor(client: Client) {
    this.#client = client
  }

  async *reply(
    messages: readonly Message[],
    signal: AbortSignal,
    context?: ReplyContext,
  ): AsyncGenerator<string, StopReason> {
    const { response, body } = await this.#request(messages, signal, context)
    const { stop, promptTokens } = yield* streamAnswer(response, this.#client.redactor, context)
    if (promptTokens >= MIN_CONTEXT_TOKENS && promptTokens < minTokenCount(body))
      await context?.warnOnce(
        'prompt-cut',
        `the server read only ${promptTokens} tokens of the conversation, and cut the rest; ` +
          'give the model a larger context, for Ollama with OLLAMA_CONTEXT_LENGTH',
      )
    return stop
  }

  /** What an error makes us leave out or add is kept only if the request works with it. */
  async #request(
    messages: readonly Message[],
    signal: AbortSignal,
    context: ReplyContext | undefined,
  ): Promise<{ response: HttpResponse; body: Body }> {
    const { sessionId, systemPrompt, tools = [] } = context ?? {}
    let dialect = this.#dialect
    let refusal: string | undefined
    for (;;) {
      const offered = refusal || this.#sessionsWithoutTools.has(sessionId) ? [] : tools
      const request = { messages, systemPrompt, tools: offered }
      const body = requestBody(this.#client, request, dialect)
      try {
        const response = await requestCompletion(this.#client, JSON.stringify(body), signal)
        this.#dialect = dialect
        if (refusal) {
          this.#sessionsWithoutTools.add(sessionId)
          await context!.warnOnce('no-tools', `the chat goes on without tools, since ${refusal}`)
        }
        return { response, body }
      } catch (error) {
        if (!(error instanceof StatusError)) throw error
        const next = nextDialect(error, body, dialect)
        if (error.refusesTools && body.tools) refusal = error.message
        else if (next) dialect = next
        else throw error
      }
    }
  }
}

/** The dialect to try next, if the error names a field that we added or left out. */
function nextDialect(
  error: StatusError,
  { messages }: Body,
  dialect: Dialect,
): Dialect | undefined {
  const { refusedFields, needsReasoning } = dialect
  const isNamed = (field: string): boolean =>
    error.namesField(field) && !refusedFields.includes(field)
  const lacksReasoning = messages.some(
    (one) => one.role === 'assistant' && !('reasoning_content' in one),
  )
  if (isNamed('reasoning_content') && lacksReasoning && !needsReasoning)
    return { refusedFields, needsReasoning: true }
  const added = messages.flatMap(Object.keys).filter((field) => !STANDARD_FIELDS.includes(field))
  const refused = ['stream_options', ...added].find(isNamed)
  if (refused) return { needsReasoning, refusedFields: [...refusedFields, refused] }
}

/** Well below what any tokenizer gives: a token is about a short word, or four characters. */
function minTokenCount({ messages }: Body): number {
  const text = messages.map(({ content }) => content).join(' ')
  const words = text.split(/\p{L}{1,8}|\p{N}{1,3}/u).length - 1
  return 0.75 * Math.min(words, text.length / 4)
}
