import type {} from 'cordis'
import type { Update } from './frontend.ts'

export interface Message {
  role: 'user' | 'assistant'
  content: string
  /** On a prompt: the replies to it that called tools. The final answer is the next message. */
  steps?: readonly Step[]
}

/** One reply that called tools, and what each of them gave. */
export interface Step {
  content: string
  calls: readonly (ToolCall & { result: string })[]
}

export interface ToolCall {
  id: string
  name: string
  /** JSON, as the model wrote it. */
  arguments: string
  /** Anything that the model needs back with this call. */
  extra?: unknown
}

export interface ToolDescription {
  name: string
  description: string
  /** A JSON Schema for an object. */
  inputSchema: object
}

/** Why an answer ended. The names are the Agent Client Protocol's. */
export type StopReason = 'end_turn' | 'max_tokens' | 'refusal' | 'cancelled'

export interface ReplyContext {
  sessionId: string
  systemPrompt: string | undefined
  tools: readonly ToolDescription[]
  /** Shows a piece of reasoning, which is no part of the answer. */
  think: (text: string) => Promise<void>
  /** Asks for a call. It is made when the reply has ended, and the model is then asked again. */
  callTool: (call: ToolCall) => void
  /** @internal A key for a WeakMap, which lasts as long as the session. */
  session: object
  /** @internal */
  warn: (message: string) => Promise<void>
  /** @internal Shows a recorded update. */
  show: (update: Update) => Promise<void>
}

/** The service `model`. */
export interface Model {
  /**
   * Yields the answer to the last message, piece by piece, and throws if it cannot.
   * It may return why the answer ended; otherwise that is `end_turn`.
   * The agents always pass `context`. A plugin that calls a model may leave it out.
   */
  reply(
    messages: readonly Message[],
    signal: AbortSignal,
    context?: ReplyContext,
  ): AsyncIterable<string, StopReason | void>
}

declare module 'cordis' {
  interface Context {
    model: Model
  }
}
