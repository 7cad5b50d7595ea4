import type { Message, ReplyContext, Step, StopReason, ToolDescription } from '../contracts.ts'
import { parseArguments } from '../text.ts'
import type { CallExtra } from './calls.ts'
import { type Client, type Reply, requestCompletion, StatusError } from './request.ts'
import { streamAnswer } from './stream.ts'

const NAMES_TOOLS = /\btool(?:s?\b|_choice)|function.(?:call|declaration)|schema for function/i
const REFUSES =
  /support|enable|requires|cannot use|unrecogni[sz]ed|unknown|not (?:permitted|allowed|available)|unexpected keyword|invalid (?:schema|\W?tools)/i
/** Such a request may fit without its tools, though the server accepts them. */
const TOO_LONG = /context.(?:length|size|window)|\btokens\b/i

export class OpenAiModel {
  readonly #client: Client
  /** For each session, the list of tools that the server has refused. Another may be fine. */
  readonly #refused = new WeakMap<object, string>()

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
    if (!names || this.#refused.get(context!.session) === names) return send([])
    try {
      return await send(context!.tools)
    } catch (error) {
      // A server that has called a tool in this conversation does accept them.
      if (!refusesTools(error) || messages.some(({ steps }) => steps)) throw error
      // The tools were the cause only if the same request works without them.
      const reply = await send([])
      this.#refused.set(context!.session, names)
      await context!.warn(`the chat goes on without tools, since ${error.message}`)
      return reply
    }
  }
}

/** Ollama and vLLM answer 400, OpenRouter 404 and llama.cpp 500. Each names the cause. */
function refusesTools(error: unknown): error is StatusError {
  if (!(error instanceof StatusError) || ![400, 404, 422, 500].includes(error.status)) return false
  const { message } = error
  return NAMES_TOOLS.test(message) && REFUSES.test(message) && !TOO_LONG.test(message)
}

/** The JSON of a chat completions request. */
function requestBody(
  { model, extraBody }: Client,
  messages: readonly Message[],
  systemPrompt: ReplyContext['systemPrompt'],
  tools: readonly ToolDescription[],
): string {
  const system = systemPrompt ? [{ role: 'system', content: systemPrompt }] : []
  const history = messages.flatMap(({ role, content, steps = [] }) => [
    // A turn may end at a tool's result, and some servers refuse an empty answer or a missing one.
    { role, content: content || '(no answer)' },
    ...steps.flatMap(stepMessages),
  ])
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    function: { name, description, parameters: inputSchema },
  }))
  return JSON.stringify({
    ...extraBody,
    model,
    messages: [...system, ...history],
    stream: true,
    // Servers refuse an empty list, and these two fields without a list.
    ...(tools.length > 0
      ? { tools: functions }
      : { tool_choice: undefined, parallel_tool_calls: undefined }),
  })
}

function stepMessages({ content, calls }: Step): object[] {
  const extras = calls.map(({ extra }) => Object(extra) as CallExtra)
  const reply = {
    role: 'assistant',
    content,
    reasoning_content: extras[0]!.reasoning_content,
    tool_calls: calls.map(({ id, name, arguments: text }, index) => ({
      id,
      type: 'function',
      // Some servers parse the arguments of earlier calls, and refuse the request if they cannot.
      function: { name, arguments: text.trim() && parseArguments(text) ? text : '{}' },
      extra_content: extras[index]!.extra_content,
    })),
  }
  return [
    reply,
    ...calls.map(({ id, result }) => ({ role: 'tool', tool_call_id: id, content: result })),
  ]
}
