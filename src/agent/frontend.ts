// What a turn needs from the chat or the ACP session that shows it.

import type { Tool } from './tools/tool.ts'

export const TOOL_STATUSES = ['in_progress', 'completed', 'failed'] as const

/** Secrets in it are masked. */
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

export interface Frontend {
  show: (update: Update) => Promise<void>
  warn: (message: string) => Promise<void>
  /** A failure to ask is a refusal, and its message goes to the model. */
  askPermission: (call: ShownCall, signal: AbortSignal) => Promise<Permission>
  /** The tools that only this session has. */
  sessionTools?: () => Promise<Tool[]>
}
