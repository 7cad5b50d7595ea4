// The JSON of a chat completions request.

import type { Message, Step, ToolDescription } from '../contracts.ts'
import { isMap, parseArguments } from '../text.ts'
import type { CallExtra } from './calls.ts'
import type { Endpoint } from './config.ts'

/** What a server has shown that it wants. */
export interface Dialect {
  /** The fields that it refuses, in a request or in a message. */
  refusedFields: Set<string>
  /** DeepSeek wants `reasoning_content` on every assistant message, even one that had none. */
  needsReasoning?: boolean
}

export interface Body extends Record<string, unknown> {
  messages: Record<string, unknown>[]
}

export function requestBody(
  { model, extraBody }: Endpoint,
  {
    messages,
    systemPrompt,
    tools,
  }: { messages: readonly Message[]; systemPrompt?: string; tools: readonly ToolDescription[] },
  { refusedFields, needsReasoning }: Dialect,
): Body {
  const system = systemPrompt ? [{ role: 'system', content: systemPrompt }] : []
  const history = messages.flatMap(({ role, content, steps = [], extra }) => [
    // A turn may end at a tool's result, and some servers refuse an empty answer or a missing one.
    { ...(isMap(extra) && extra), role, content: content || '(no answer)' },
    ...steps.flatMap(stepMessages),
  ])
  const isReasoning = needsReasoning || history.some((message) => 'reasoning_content' in message)
  const accepted = (fields: object): Record<string, unknown> =>
    Object.fromEntries(Object.entries(fields).filter(([name]) => !refusedFields.has(name)))
  const functions = tools.map(({ name, description, inputSchema }) => ({
    type: 'function',
    function: {
      name,
      description,
      parameters: { type: 'object', properties: {}, ...Object(withItems(inputSchema)) },
    },
  }))
  return {
    // Without it, a server does not say how much of the prompt it has read.
    ...accepted({ stream_options: { include_usage: true } }),
    ...extraBody,
    model,
    messages: [...system, ...history].map((message) =>
      accepted({
        ...(isReasoning && message.role === 'assistant' && { reasoning_content: '' }),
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

/** OpenAI refuses all tools for one list that does not say what it holds. */
function withItems(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(withItems)
  if (!isMap(schema)) return schema
  const inner = Object.entries(schema).map(([key, value]) => [
    key,
    /^(?:const|default|enum|examples)$/.test(key) ? value : withItems(value),
  ])
  return {
    ...([schema.type].flat().includes('array') && { items: {} }),
    ...Object.fromEntries(inner),
  }
}

function stepMessages({ content, calls, extra }: Step): { role: string }[] {
  const reply = {
    ...(isMap(extra) && extra),
    role: 'assistant',
    content,
    tool_calls: calls.map(({ id, name, arguments: text, extra: ofCall }) => ({
      id,
      type: 'function',
      // Some servers parse the arguments of earlier calls, and refuse the request if they cannot.
      function: { name, arguments: text.trim() && parseArguments(text) ? text : '{}' },
      extra_content: (Object(ofCall) as CallExtra).extra_content,
    })),
  }
  return [
    reply,
    ...calls.map(({ id, result }) => ({ role: 'tool', tool_call_id: id, content: result })),
  ]
}
