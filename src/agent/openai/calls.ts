// Joins the pieces in which a server streams tool calls and reasoning.

import { isMap } from '../../config/entry.ts'
import type { ToolCall } from '../contracts.ts'

export interface CallDelta {
  index?: number
  id?: string
  function?: { name?: string; arguments?: unknown }
  /** Gemini refuses a call that comes back without this. */
  extra_content?: unknown
}

/** Joins the deltas of one reply's tool calls. */
export class CallCollector {
  readonly calls: ToolCall[] = []
  /** The last character is kept apart, since reading it from the joined text would copy that. */
  readonly #latestByIndex = new Map<unknown, { call: ToolCall; lastCharacter?: string }>()

  add(delta: CallDelta): void {
    const { index, id, extra_content } = delta
    const { name, arguments: piece } = delta.function ?? {}
    let latest = this.#latestByIndex.get(index)
    // `index` may be missing or always 0. So a new id starts a call too, and without ids, so does
    // a name that follows complete arguments.
    const startsCall = id ? id !== latest?.call.id : name && latest?.lastCharacter === '}'
    if (!latest || startsCall) {
      latest = { call: { id: id || `call_${crypto.randomUUID()}`, name: '', arguments: '' } }
      this.calls.push(latest.call)
      this.#latestByIndex.set(index, latest)
    }
    const { call } = latest
    call.name ||= name ?? ''
    if (extra_content) call.extra ??= { extra_content }
    if (!piece) return
    const text = typeof piece === 'string' ? piece : JSON.stringify(piece)
    call.arguments += text
    latest.lastCharacter = text.at(-1)
  }
}

/** The fields that we read ourselves, or that no server takes back. */
const SKIPPED_FIELDS = [
  'role',
  'content',
  'refusal',
  'tool_calls',
  'function_call',
  'annotations',
  'audio',
  'index',
]

/**
 * Adds the other fields of an assistant message to `fields`, such as Ollama's `reasoning` and
 * OpenRouter's `reasoning_details`. They must be sent back with it.
 */
export function addExtraFields(fields: Record<string, unknown>, delta: object): void {
  for (const [name, piece] of Object.entries(delta)) {
    if (SKIPPED_FIELDS.includes(name) || piece === null || name === '__proto__') continue
    const old = fields[name]
    if (Array.isArray(piece)) fields[name] = appendBlocks(Array.isArray(old) ? old : [], piece)
    else if (isMap(piece)) fields[name] = { ...Object(old), ...piece }
    else fields[name] = TEXT_FIELD.test(name) && typeof old === 'string' ? old + piece : piece
  }
}

/** These fields arrive in pieces. Any other string replaces the one before it. */
const TEXT_FIELD = /^(?:text|summary|thinking|reasoning(?:_content|_text)?)$/

/** A block of text comes in many pieces, and its signature with the last. */
function appendBlocks(blocks: unknown[], pieces: readonly unknown[]): unknown[] {
  for (const piece of pieces) {
    const last: Record<string, unknown> = Object(blocks.at(-1))
    const isOpenText = !last.signature && Object.keys(last).some((key) => TEXT_FIELD.test(key))
    if (isOpenText && isMap(piece) && piece.type === last.type && piece.index === last.index) {
      for (const [key, value] of Object.entries(piece))
        if (value) last[key] = TEXT_FIELD.test(key) ? [last[key], value].join('') : value
    } else {
      blocks.push(piece)
    }
  }
  return blocks
}
