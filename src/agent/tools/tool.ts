import type {} from 'cordis'

export interface Tool<Input = Record<string, unknown>> {
  name: string
  description: string
  /** A JSON Schema for an object. The model's arguments are checked against it. */
  inputSchema: object
  /** Gives text or a JSON value for the model. What it throws goes to the model too. */
  run(input: Input, call: { signal: AbortSignal; sessionId: string }): unknown
}

// The agents ask through events, so that a config without the `tools` service still works.
declare module 'cordis' {
  interface Events {
    /** @internal Each listener adds the tools that it has. */
    'agent/list-tools'(tools: Tool[]): void | Promise<void>
    /** @internal True for a tool that may run without a question. */
    'agent/is-allowed'(name: string): boolean
  }
}
