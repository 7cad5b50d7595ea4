import type { ToolCall } from '../contracts.ts'
import { isMap } from '../text.ts'

const MAX_CALLS_LENGTH = 16_000_000

/** Gemini refuses a call that comes back without this. */
export interface CallExtra {
  extra_content?: unknown
}

export interface CallDelta {
  index?: number
  id?: string
  function?: { name?: string; arguments?: unknown }
  extra_content?: unknown
}

/** Puts together the tool calls of one reply, which arrive in pieces. */
export class CallCollector {
  readonly #calls: (ToolCall & { extra: CallExtra })[] = []
  readonly #byIndex = new Map<number | undefined, ToolCall & { extra: CallExtra }>()
  /** Those whose arguments end in a brace. Looking at the joined text would copy it each time. */
  readonly #closed = new Set<ToolCall>()
  #length = 0

  /** `index` may be missing or always 0, so a new id starts a new call too. */
  add(delta: CallDelta): void {
    if ((this.#length += JSON.stringify(delta).length) > MAX_CALLS_LENGTH)
      throw new Error(`the tool calls are longer than the limit of ${MAX_CALLS_LENGTH} characters`)
    const { index, id, extra_content } = delta
    const { name, arguments: piece } = delta.function ?? {}
    let call = this.#byIndex.get(index)
    if (!call || (id ? id !== call.id : name && this.#closed.has(call))) {
      call = { id: id || `call_${crypto.randomUUID()}`, name: '', arguments: '', extra: {} }
      this.#calls.push(call)
      this.#byIndex.set(index, call)
    }
    call.name ||= name ?? ''
    const text = typeof piece === 'string' ? piece : piece ? JSON.stringify(piece) : ''
    call.arguments += text
    if (text.endsWith('}')) this.#closed.add(call)
    else if (text) this.#closed.delete(call)
    call.extra.extra_content ??= extra_content
  }

  finish(): ToolCall[] {
    return this.#calls
  }
}

/** The fields that we read ourselves, or that no server takes back. */
const OWN_FIELDS = [
  'role',
  'content',
  'refusal',
  'tool_calls',
  'function_call',
  'annotations',
  'audio',
  'index',
  'reasoning',
]

/**
 * Puts together what else a server sends with an assistant message, such as DeepSeek's
 * `reasoning_content` and OpenRouter's `reasoning_details`. It must go back with that message.
 */
export class ExtraCollector {
  readonly fields: Record<string, unknown> = {}
  #length = 0

  add(delta: object): void {
    for (const [name, piece] of Object.entries(delta)) {
      if (OWN_FIELDS.includes(name) || piece === null || name === '__proto__') continue
      if ((this.#length += JSON.stringify(piece).length) > MAX_CALLS_LENGTH)
        throw new Error(`the reasoning is longer than the limit of ${MAX_CALLS_LENGTH} characters`)
      const old = this.fields[name]
      if (Array.isArray(piece)) this.fields[name] = withBlocks(Array.isArray(old) ? old : [], piece)
      else if (isMap(piece)) this.fields[name] = { ...Object(old), ...piece }
      else this.fields[name] = STREAMED.test(name) && typeof old === 'string' ? old + piece : piece
    }
  }
}

/** These come in pieces. Any other text is whole each time. */
const STREAMED = /^(?:text|summary|thinking|reasoning_(?:content|text))$/

/** A block of text comes in many pieces, and its signature with the last. */
function withBlocks(blocks: unknown[], pieces: readonly unknown[]): unknown[] {
  for (const piece of pieces) {
    const last: Record<string, unknown> = Object(blocks.at(-1))
    const isContinued =
      isMap(piece) && piece.type === last.type && piece.index === last.index && !last.signature
    if (!isContinued || !Object.keys(last).some((key) => STREAMED.test(key))) blocks.push(piece)
    else
      for (const [key, value] of Object.entries(piece))
        if (value) last[key] = STREAMED.test(key) ? [last[key], value].join('') : value
  }
  return blocks
}
