// The JSON of a chat completions request.

import { isMap } from '../../config/entry.ts'
import type { Message, ReplyContext, Step } from '../contracts.ts'
import { parseArguments } from '../text.ts'
import type { Endpoint } from './config.ts'

/** What we have learned about a server from its errors. */
export interface Dialect {
  /** The fields that it refuses, in a request or in a message. */
  refusedFields: readonly string[]
  /** DeepSeek wants `reasoning_content` on every assistant message, even one that had none. */
  needsReasoning?: boolean
}

export interface Body extends Record<string, unknown> {
  messages: Record<string, unknown>[]
}

export function requestBody(
  { model, extraBody }: Endpoint,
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
