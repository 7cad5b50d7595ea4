import type {} from 'cordis'

export interface Message {
  role: 'user' | 'assistant'
  content: string
}

/** Why an answer ended. The names are the Agent Client Protocol's. */
export const STOP_REASONS = ['end_turn', 'max_tokens', 'refusal', 'cancelled'] as const
export type StopReason = (typeof STOP_REASONS)[number]

/** The service `model`. */
export interface Model {
  /**
   * Yields the answer to the last message, piece by piece, and throws if it cannot.
   * It may return why the answer ended; otherwise that is `end_turn`.
   */
  reply(messages: readonly Message[], signal: AbortSignal): AsyncIterable<string, StopReason | void>
}

declare module 'cordis' {
  interface Context {
    model: Model
  }
}
