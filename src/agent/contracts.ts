// What the loop in turn.ts needs from a model, from a tool and from a front end.

import type {} from 'cordis'

export interface Message {
  role: 'user' | 'assistant'
  content: string
  /** On a prompt: the replies to it that called tools. The final answer is the next message. */
  steps?: readonly Step[]
  /** On an answer: what the model gave to `keep`. */
  extra?: unknown
}

/** One reply that called tools, and what each of them gave. */
export interface Step {
  content: string
  calls: readonly (ToolCall & { result: string })[]
  /** What the model gave to `keep` during this reply. */
  extra?: unknown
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
  /** The config's, with the session's folder and the instructions of its MCP servers. */
  systemPrompt: string | undefined
  tools: readonly ToolDescription[]
  /** Shows a piece of reasoning, which is no part of the answer. */
  think: (text: string) => Promise<void>
  /** Asks for a call. It is made when the reply has ended, and the model is then asked again. */
  callTool: (call: ToolCall) => void
  /** Keeps a JSON value with this reply, as its `extra` in later requests. */
  keep: (extra: unknown) => void
  /** @internal A key for a WeakMap, which lasts as long as the session. */
  session: object
  /** @internal */
  warn: (message: string) => Promise<void>
  /** @internal For what stderr has said already, where an editor's user does not see it. */
  notify: (message: string) => Promise<void>
  /** @internal Shows a recorded update. */
  show: (update: Update) => Promise<void>
}

/** The `code` of a model's error, for those that an agent acts on. */
export const MODEL_ERRORS = {
  /** The model is asked again with less history. */
  tooLong: 'context_length_exceeded',
  /** An editor offers to log in. */
  keyRefused: 'invalid_api_key',
  /** The same request would be refused again, so its prompt stays out of the history. */
  badRequest: 'invalid_request',
} as const

/** What a session has to offer the model. */
export interface Offer {
  tools: Tool[]
  /** Paragraphs for the system prompt. */
  instructions: string[]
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

export interface Tool<Input = Record<string, unknown>> {
  name: string
  description: string
  /** A JSON Schema for an object. The model's arguments are checked against it. */
  inputSchema: object
  /** Gives text or a JSON value for the model. What it throws goes to the model too. */
  run(input: Input, call: { signal: AbortSignal; sessionId: string }): unknown
}

export const TOOL_STATUSES = ['in_progress', 'completed', 'failed'] as const

/** All of a call, but for the characters of known secrets. */
export interface ShownCall {
  id: string
  name: string
  input: unknown
}

/** Recordings hold these as they are, so a change needs a new version of that format. */
export type Update =
  | { type: 'text'; text: string }
  | { type: 'thought'; text: string }
  | ({ type: 'call' } & ShownCall)
  | { type: 'status'; id: string; status: (typeof TOOL_STATUSES)[number]; output?: string }

/** `always` covers one tool, for the rest of the session. */
export type Permission = 'once' | 'always' | 'refused'

/** The chat or the ACP session that shows a turn. */
export interface Frontend {
  show: (update: Update) => Promise<void>
  warn: (message: string) => Promise<void>
  /** A failure to ask is a refusal, and its message goes to the model. */
  askPermission: (call: ShownCall, signal: AbortSignal) => Promise<Permission>
  notify?: (message: string) => Promise<void>
  /** Adds what only this session has. */
  offer?: (offer: Offer) => Promise<void>
}

declare module 'cordis' {
  interface Context {
    model: Model
  }
  // The agents ask through events, so that a config without the `tools` service still works.
  interface Events {
    /** @internal Each listener adds what it has. */
    'agent/offer'(offer: Offer): void | Promise<void>
    /** @internal True for a tool that may run without a question. */
    'agent/is-allowed'(name: string): boolean
  }
}
