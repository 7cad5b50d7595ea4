import { createParser } from 'eventsource-parser'
import type { Redactor } from '../../report/secrets/redactor.ts'
import { parseJson } from '../../system/state.ts'
import type { ReplyContext, StopReason } from '../contracts.ts'
import { excerpt } from '../text.ts'
import { addExtraFields, CallCollector, type CallDelta } from './calls.ts'
import { streamError } from './errors.ts'
import { readUpTo, type HttpResponse } from './request.ts'

/** For all that a reply holds beside its text, which the conversation limits. */
const MAX_OTHER_LENGTH = 16_000_000
const MAX_EVENT_LENGTH = 4_000_000
const EVENT_TOO_LONG = `the model endpoint sent an event longer than the limit of ${MAX_EVENT_LENGTH} characters`
const CUT_OFF = "the model's answer was cut off"

type Finish = StopReason | 'tool_calls'

/** The spellings of `finish_reason` among vendors. */
const FINISH_REASONS: [Finish | undefined, RegExp][] = [
  // Some servers write "not yet" as text.
  [undefined, /^(?:null|none)$/i],
  ['end_turn', /^(?:stop(?:ped|_?sequence|_word)?|eo[gst](?:_token)?|end(?:_?turn|_of_\w+)?)$/i],
  ['end_turn', /^(?:completed?|finish(?:ed)?|done|normal|success)$/i],
  ['tool_calls', /^(?:tool|function)[_-]?(?:calls?|use)$/i],
  ['max_tokens', /^(?:(?:model_|max_)?length|max_(?:output_)?tokens|token_limit)$/i],
  ['max_tokens', /^model_context_window_exceeded$/i],
  ['refusal', /^(?:content_filter(?:ed|:.*)?|refusal|sensitive|guardrail_intervened)$/i],
  ['refusal', /^(?:safety|recitation|blocklist|prohibited_content|spii)$/i],
]

type Content = Record<string, unknown> & { tool_calls?: CallDelta[] | null }

interface Completion {
  error?: unknown
  usage?: { prompt_tokens?: number } | null
  choices?: { delta?: Content; message?: Content; finish_reason?: unknown; error?: unknown }[]
}

/** Yields a reply's text. Its reasoning and its tool calls go to `context`. */
export async function* streamAnswer(
  response: HttpResponse,
  redactor: Redactor,
  context: ReplyContext | undefined,
): AsyncGenerator<string, { stop: StopReason; promptTokens: number }> {
  const collector = new CallCollector()
  const extra: Record<string, unknown> = {}
  let otherLength = 0
  let stop: Finish | undefined
  let isRefusal = false
  let promptTokens = 0
  try {
    for await (const data of readEvents(response, redactor)) {
      if (data === '[DONE]') {
        stop ??= 'end_turn'
        break
      }
      const { choices, usage } = parseCompletion(data, redactor)
      const { delta, message, finish_reason } = choices?.[0] ?? {}
      promptTokens = usage?.prompt_tokens || promptTokens
      const { content, ...other } = delta ?? message ?? {}
      const { refusal, reasoning_content, reasoning, tool_calls } = other
      otherLength += JSON.stringify(Object.values(other)).length
      if (otherLength > MAX_OTHER_LENGTH)
        throw new Error(
          `the reasoning and the tool calls are longer than the limit of ${MAX_OTHER_LENGTH} characters`,
        )
      addExtraFields(extra, other)
      // Kept now and not at the end, since a cancelled turn stays in the history too.
      if (Object.keys(extra).length > 0) context?.keep(extra)
      const thought = textOf(reasoning_content || reasoning) || textOf(content, 'thinking')
      if (thought) await context?.think(thought)
      const text = textOf(content) || textOf(refusal)
      isRefusal ||= Boolean(refusal)
      if (text) yield text
      for (const piece of tool_calls ?? []) collector.add(piece)
      stop = parseFinishReason(finish_reason, redactor) ?? stop
    }
  } catch (error) {
    // Once the model has finished, the answer is whole however the connection ends.
    if (!stop) throw error
  }
  if (!stop && !/^text\/event-stream/i.test(response.type))
    throw new Error(`the model endpoint sent ${response.type} and no answer; check OPENAI_BASE_URL`)
  if (!stop) throw new Error(`${CUT_OFF}: the stream ended before the model had finished`)
  if (stop === 'tool_calls' && collector.calls.length === 0)
    throw new Error('the model ended its answer to call a tool, but the server sent no call')
  // Whatever the `finish_reason` is, since Gemini ends tool calls with `stop`.
  for (const call of collector.calls) context?.callTool(call)
  if (isRefusal) stop = 'refusal'
  return { stop: stop === 'tool_calls' ? 'end_turn' : stop, promptTokens }
}

/** Content is text, or a list of parts that hold text or Mistral's `thinking`. */
function textOf(content: unknown, field: 'text' | 'thinking' = 'text'): string {
  if (!Array.isArray(content)) return typeof content === 'string' && field === 'text' ? content : ''
  return content.map((part) => textOf(Object(part)[field])).join('')
}

/** Yields the data of each server-sent event, and throws for an error event. */
async function* readEvents(
  { type, body }: HttpResponse,
  redactor: Redactor,
): AsyncIterable<string> {
  // Some servers ignore `stream`, and send the answer whole.
  if (/^application\/json/i.test(type)) {
    const whole = await readUpTo(body, MAX_EVENT_LENGTH)
    if (whole.length > MAX_EVENT_LENGTH) throw new Error(EVENT_TOO_LONG)
    return yield* [whole, '[DONE]']
  }

  const events: { event?: string; data: string }[] = []
  const parser = createParser({
    maxBufferSize: MAX_EVENT_LENGTH,
    onEvent: (event) => events.push(event),
    onError(error) {
      if (error.type === 'max-buffer-size-exceeded') throw new Error(EVENT_TOO_LONG)
      // llama.cpp reports a failure in a field of its own.
      if (error.field === 'error') events.push({ event: 'error', data: error.value! })
    },
  })
  function* eventsIn(text: string): Generator<string, void> {
    parser.feed(text)
    for (const { event, data } of events.splice(0)) {
      if (event === 'error') throw streamError(data, redactor)
      if (data.trim()) yield data.trim()
    }
  }
  for await (const text of body) yield* eventsIn(text)
  // The last event may have no blank line after it.
  yield* eventsIn('\n\n')
}

function parseCompletion(data: string, redactor: Redactor): Completion {
  // Gemini's errors come in a list.
  const [json] = [parseJson(data)].flat()
  if (json === undefined)
    throw new Error(`${CUT_OFF}, or is not JSON: ${excerpt(data, 80, redactor)}`)
  const completion: Completion = Object(json)
  const choice = completion.choices?.[0]
  const isBareMessage = !completion.choices && 'message' in completion
  if (completion.error || choice?.error || choice?.finish_reason === 'error' || isBareMessage)
    throw streamError(data, redactor)
  return completion
}

/** Throws for a reason that it does not know, since vendors name their failures freely. */
function parseFinishReason(reason: unknown, redactor: Redactor): Finish | undefined {
  if (!reason) return undefined
  const text = typeof reason === 'string' ? reason : JSON.stringify(reason)
  const known = FINISH_REASONS.find(([, spellings]) => spellings.test(text))
  if (known) return known[0]
  throw new Error(
    `${CUT_OFF}: the server ended it with finish_reason ${excerpt(text, 80, redactor)}`,
  )
}
