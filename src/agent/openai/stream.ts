import { createParser } from 'eventsource-parser'
import { Redactor } from '../../problems/redactor.ts'
import type { Message, StopReason } from '../model.ts'
import { excerpt, parseObject } from '../text.ts'
import { type Client, errorText, readUpTo, type Reply, requestCompletion } from './request.ts'

const MAX_EVENT_LENGTH = 4_000_000
const STOPS = new Map<unknown, StopReason>([
  ['length', 'max_tokens'],
  ['content_filter', 'refusal'],
])

interface Content {
  content?: unknown
  refusal?: unknown
}

interface Completion {
  error?: unknown
  choices?: { delta?: Content; message?: Content; finish_reason?: unknown }[]
}

export async function* streamAnswer(
  endpoint: Client,
  messages: readonly Message[],
  signal: AbortSignal,
): AsyncGenerator<string, StopReason> {
  let stop: StopReason | undefined
  let isRefusal = false
  try {
    for await (const data of eventsOf(
      await requestCompletion(endpoint, messages, signal),
      endpoint.redactor,
    )) {
      if (data === '[DONE]') {
        stop ??= 'end_turn'
        break
      }
      const choice = parseCompletion(data, endpoint.redactor).choices?.[0]
      const { content, refusal } = choice?.delta ?? choice?.message ?? {}
      const text = content || refusal
      isRefusal ||= Boolean(refusal)
      if (typeof text === 'string') yield text
      if (choice?.finish_reason) stop = STOPS.get(choice.finish_reason) ?? 'end_turn'
    }
  } catch (error) {
    // Once the model has finished, the answer is whole however the connection ends.
    if (!stop) throw error
  }
  if (!stop)
    throw new Error(
      "the model's answer was cut off: the stream ended before the model had finished",
    )
  return isRefusal ? 'refusal' : stop
}

async function* eventsOf(
  { headers, body }: Reply,
  redactor: Redactor,
): AsyncGenerator<string, void> {
  const type = headers.get('content-type') ?? 'no content type'
  // Some servers ignore `stream`, and send the answer whole.
  if (/^application\/json/i.test(type))
    return yield* [withinLimit(await readUpTo(body, MAX_EVENT_LENGTH)), '[DONE]']

  const events: { event?: string; data: string }[] = []
  let isStream = /^text\/event-stream/i.test(type)
  const parser = createParser({
    maxBufferSize: MAX_EVENT_LENGTH,
    onEvent: (event) => events.push(event),
    onError(error) {
      if (error.type === 'max-buffer-size-exceeded') throw tooLong()
    },
  })
  for await (const text of body) {
    parser.feed(text)
    for (const { event, data } of events.splice(0)) {
      isStream = true
      if (event === 'error') throw reported(data, redactor)
      if (data.trim()) yield withinLimit(data).trim()
    }
  }
  if (!isStream)
    throw new Error(
      `the model endpoint sent ${type} and not an event stream; check OPENAI_BASE_URL`,
    )
  // A last event with no blank line after it counts if it is whole.
  parser.feed('\n\n')
  yield* events
    .map(({ data }) => data.trim())
    .filter((data) => data === '[DONE]' || parseObject(data))
}

function parseCompletion(data: string, redactor: Redactor): Completion {
  const completion = parseObject(data) as Completion | undefined
  if (!completion)
    throw new Error(
      `the model endpoint sent something that is not JSON: ${excerpt(data, 80, redactor)}`,
    )
  const { error, choices } = completion
  if (error || choices?.[0]?.finish_reason === 'error' || (!choices && 'message' in completion))
    throw reported(data, redactor)
  return completion
}

function withinLimit(data: string): string {
  if (data.length > MAX_EVENT_LENGTH) throw tooLong()
  return data
}

function tooLong(): Error {
  return new Error(
    `the model endpoint sent an event longer than the limit of ${MAX_EVENT_LENGTH} characters`,
  )
}

function reported(data: string, redactor: Redactor): Error {
  return new Error(`the model reported an error: ${errorText(data, redactor)}`)
}
