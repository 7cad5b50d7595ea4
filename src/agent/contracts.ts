// The interfaces between the agent's loop (turn.ts) and its models, tools and front ends.

import type {} from 'cordis'

export interface Message {
  role: 'user' | 'assistant'
  content: string
  /** On a prompt: the replies to it that called tools. The final answer is the next message. */
  steps?: readonly Step[]
  /** On an answer: what the model gave to `keep`. */
  extra?: unknown
}

/** One reply that called tools, with the result of each call. */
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
  /** A JSON Schema for an object. The model's arguments are checked against it. */
  inputSchema: object
}

export const STOP_REASONS = ['end_turn', 'max_tokens', 'refusal', 'cancelled'] as const
/** Why an answer ended. The names are the Agent Client Protocol's. */
export type StopReason = (typeof STOP_REASONS)[number]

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
  /** @internal Warns only once in a session about each topic. */
  warnOnce: (topic: string, message: string) => Promise<void>
  /** @internal Shows a recorded update. */
  show: (update: Update) => Promise<void>
}

/** The error codes that the agent acts on when a model throws. */
export const MODEL_ERRORS = {
  /** The model is asked again with less history. */
  tooLong: 'context_length_exceeded',
  /** An editor offers to log in. */
  keyRefused: 'invalid_api_key',
  /** The same request would be refused again, so its prompt stays out of the history. */
  badRequest: 'invalid_request',
} as const

/** An error for a turn that would fail the same way again, and so is left out of the history. */
export function badRequestError(message: string, cause?: unknown): Error {
  return Object.assign(new Error(message, { cause }), { code: MODEL_ERRORS.badRequest })
}

/** The tools for one model request. Each source of tools adds its own. */
export interface ToolList<T = Tool> {
  tools: T[]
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
  /** @internal Set on the stand-in for a missing model. It says how to configure one. */
  setupNotice?: string
}

export interface Tool<Input = Record<string, unknown>> extends ToolDescription {
  /** Returns text or a JSON value for the model. A thrown error goes to the model too. */
  run(input: Input, call: { signal: AbortSignal; sessionId: string }): unknown
}

export const TOOL_STATUSES = ['in_progress', 'completed', 'failed'] as const

/** A tool call as the user sees it: complete, with only known secrets masked. */
export interface ShownCall {
  id: string
  name: string
  input: unknown
}

/** Recordings and saved sessions store these, so a change needs new format versions. */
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
  /** If this throws, the call is refused, and the model gets the error's message. */
  askPermission: (call: ShownCall, signal: AbortSignal) => Promise<Permission>
  /** Adds the tools that only this session has. */
  addTools?: (list: ToolList) => Promise<void>
}

declare module 'cordis' {
  interface Context {
    model: Model
  }
  // The agents ask through events, so that a config without the `tools` service still works.
  interface Events {
    /** @internal Each listener adds its tools to `list`. */
    'agent/list-tools'(list: ToolList): void | Promise<void>
    /** @internal True for a tool that may run without the user's permission. */
    'agent/is-allowed'(name: string): boolean
  }
}
