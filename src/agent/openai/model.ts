import type { Message, ReplyContext, StopReason } from '../model.ts'
import { requestBody } from './body.ts'
import { type Client, type Reply, requestCompletion, StatusError } from './request.ts'
import { streamAnswer } from './stream.ts'

export class OpenAiModel {
  readonly #client: Client
  /** Each list of tools that the server has refused. Another session's list may be fine. */
  readonly #refused = new Set<string>()

  constructor(client: Client) {
    this.#client = client
  }

  async *reply(
    messages: readonly Message[],
    signal: AbortSignal,
    context: ReplyContext | undefined,
  ): AsyncGenerator<string, StopReason> {
    const reply = await this.#request(messages, signal, context)
    return yield* streamAnswer(reply, this.#client.redactor, context)
  }

  async #request(
    messages: readonly Message[],
    signal: AbortSignal,
    context: ReplyContext | undefined,
  ): Promise<Reply> {
    const client = this.#client
    const send = (tools: ReplyContext['tools']): Promise<Reply> =>
      requestCompletion(client, requestBody(client, messages, context?.systemPrompt, tools), signal)
    const names = context?.tools.map(({ name }) => name).join()
    if (!names || this.#refused.has(names)) return send([])
    try {
      return await send(context!.tools)
    } catch (error) {
      // A server that has called a tool in this conversation does accept them.
      if (!mayBeAboutTools(error) || messages.some(({ steps }) => steps)) throw error
      // The tools were the cause only if the same request works without them.
      const reply = await send([])
      this.#refused.add(names)
      await context!.warn(`the chat goes on without tools, since ${error.message}`)
      return reply
    }
  }
}

/** Ollama and vLLM answer 400. OpenRouter answers 404 and llama.cpp 500, naming the cause. */
function mayBeAboutTools(error: unknown): error is StatusError {
  if (!(error instanceof StatusError)) return false
  const { status, message } = error
  return [400, 422].includes(status) || ([404, 500].includes(status) && /\btools?\b/i.test(message))
}
