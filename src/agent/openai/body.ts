import type { Message, ReplyContext, Step, ToolDescription } from '../model.ts'
import { parseArguments } from '../text.ts'
import type { CallExtra } from './calls.ts'
import type { Endpoint } from './config.ts'

/** The JSON of a chat completions request. */
export function requestBody(
  { model, extraBody }: Endpoint,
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
