import type { ToolCall } from '../contracts.ts'

const MAX_CALLS_LENGTH = 16_000_000

/** DeepSeek and Gemini refuse a call that comes back without these. */
export interface CallExtra {
  reasoning_content?: string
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
  #reasoning: string | undefined
  #length = 0

  addReasoning(text: unknown): void {
    if (typeof text === 'string') this.#reasoning = (this.#reasoning ?? '') + text
  }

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
    const [first] = this.#calls
    if (first) first.extra.reasoning_content = this.#reasoning
    return this.#calls
  }
}
