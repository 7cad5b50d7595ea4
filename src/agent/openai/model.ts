// Builds a chat request, and repeats it without the tools or fields that the server refuses.

import { isMap } from '../../config/entry.ts'
import type { Message, Model, ReplyContext, Step } from '../contracts.ts'
import { parseArguments } from '../text.ts'
import type { Client } from './endpoint.ts'
import { StatusError } from './errors.ts'
import { type HttpResponse, requestCompletion } from './request.ts'
import { streamAnswer } from './stream.ts'

const STANDARD_FIELDS = ['role', 'content', 'tool_calls', 'tool_call_id']

/** No real context is this small, so a lower token count is made up, and shows no cut. */
const MIN_CONTEXT_TOKENS = 256

/** What we have learned about a server from its errors. */
interface Dialect {
  /** The fields that it refuses, in a request or in a message. */
  refusedFields: readonly string[]
  /** DeepSeek wants `reasoning_content` on every assistant message, even one that had none. */
  needsReasoning?: boolean
}

type Body = Record<string, unknown> & { messages: Record<string, unknown>[] }

/** Makes a model's `reply`. What an error makes us leave out or add is kept only if that helps. */
export function createReply(client: Client): Model['reply'] {
  let knownDialect: Dialect = { refusedFields: [] }
  /** By id. A new session tries again, since the server may have been restarted with tools. */
  const sessionsWithoutTools = new Set<string>()

  return async function* (messages, signal, context) {
    let dialect = knownDialect
    let tools = context && sessionsWithoutTools.has(context.sessionId) ? [] : context?.tools
    let refusal: string | undefined
    let body: Body
    let response: HttpResponse | undefined
    do {
      body = requestBody(client, messages, { ...context, tools }, dialect)
      try {
        response = await requestCompletion(client, JSON.stringify(body), signal)
      } catch (error) {
        if (!(error instanceof StatusError)) throw error
        if (error.refusesTools && body.tools) {
          refusal = error.message
          tools = []
        } else dialect = nextDialect(error, body, dialect)
      }
    } while (!response)

    knownDialect = dialect
    if (refusal) {
      sessionsWithoutTools.add(context!.sessionId)
      await context!.warnOnce('no-tools', `the chat goes on without tools, since ${refusal}`)
    }
    const { stop, promptTokens } = yield* streamAnswer(response, client.redactor, context)
    if (promptTokens >= MIN_CONTEXT_TOKENS && promptTokens < minTokenCount(body))
      await context?.warnOnce(
        'prompt-cut',
        `the server read only ${promptTokens} tokens of the conversation, and cut the rest; ` +
          'give the model a larger context, for Ollama with OLLAMA_CONTEXT_LENGTH',
      )
    return stop
  }
}

function requestBody(
  { model, extraBody }: Client,
  messages: readonly Message[],
  { systemPrompt, tools = [] }: Partial<ReplyContext>,
  { refusedFields, needsReasoning }: Dialect,
): Body {
  const system = systemPrompt ? [{ role: 'system', content: systemPrompt }] : []
  const history = messages.flatMap(({ role, content, steps = [], extra }) => [
    // A turn may end at a tool's result, and some servers refuse an empty answer or a missing one.
    { ...(isMap(extra) && extra), role, content: content || '(no answer)' },
    ...steps.flatMap(stepMessages),
  ])
  const addsReasoning = needsReasoning || history.some((message) => 'reasoning_content' in message)
  const withoutRefused = (fields: object): Record<string, unknown> =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => !refusedFields.includes(name)))
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    function: {
      name,
      description,
      parameters: { type: 'object', properties: {}, ...Object(withArrayItems(inputSchema)) },
    },
  }))
  return {
    // Without it, a server does not say how much of the prompt it has read.
    ...withoutRefused({ stream_options: { include_usage: true } }),
    ...extraBody,
    model,
    messages: [...system, ...history].map((message) =>
      withoutRefused({
        ...(addsReasoning && message.role === 'assistant' && { reasoning_content: '' }),
        ...message,
      }),
    ),
    stream: true,
    // Servers refuse an empty list, and these two fields without a list.
    ...(tools.length > 0
      ? { tools: functions }
      : { tool_choice: undefined, parallel_tool_calls: undefined }),
  }
}

/** Adds `items` to each array schema, since OpenAI refuses the whole request without it. */
function withArrayItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withArrayItems)
  if (!isMap(schema)) return schema
  const entries = Object.entries(schema).map(([key, value]) => {
    const isData = ['const', 'default', 'enum', 'examples'].includes(key)
    return [key, isData ? value : withArrayItems(value)]
  })
  const allowsArray = [schema.type].flat().includes('array')
  return { ...(allowsArray && { items: {} }), ...Object.fromEntries(entries) }
}

function stepMessages({ content, calls, extra }: Step): { role: string }[] {
  const reply = {
    ...(isMap(extra) && extra),
    role: 'assistant',
    content,
    tool_calls: calls.map(({ id, name, arguments: text, extra: callExtra }) => ({
      id,
      type: 'function',
      // Some servers parse the arguments of earlier calls, and refuse the request if they cannot.
      function: { name, arguments: text.trim() && parseArguments(text) ? text : '{}' },
      extra_content: Object(callExtra).extra_content,
    })),
  }
  const results = calls.map((call) => ({
    role: 'tool',
    tool_call_id: call.id,
    content: call.result,
  }))
  return [reply, ...results]
}

/** The dialect to try next, if the error names a field that we added or left out. Else throws it. */
function nextDialect(error: StatusError, { messages }: Body, dialect: Dialect): Dialect {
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
  if (!refused) throw error
  return { needsReasoning, refusedFields: [...refusedFields, refused] }
}

/** Well below what any tokenizer gives: a token is about a short word, or four characters. */
function minTokenCount({ messages }: Body): number {
  const text = messages.map(({ content }) => content).join(' ')
  const words = text.split(/\p{L}{1,8}|\p{N}{1,3}/u).length - 1
  return 0.75 * Math.min(words, text.length / 4)
}
