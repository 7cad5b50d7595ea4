// Sends a chat request, and repeats it without the tools or fields that the server refuses.

import type { Model } from '../contracts.ts'
import { type Body, type Dialect, requestBody } from './body.ts'
import type { Client } from './config.ts'
import { StatusError } from './errors.ts'
import { type HttpResponse, requestCompletion } from './request.ts'
import { streamAnswer } from './stream.ts'

const STANDARD_FIELDS = ['role', 'content', 'tool_calls', 'tool_call_id']

/** No real context is this small, so a lower token count is made up, and shows no cut. */
const MIN_CONTEXT_TOKENS = 256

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
