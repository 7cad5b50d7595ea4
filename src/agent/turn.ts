import { unlessAborted } from './abort.ts'
import type { Frontend, Message, Model, Step, ToolCall, Update } from './contracts.ts'
import type { Toolbox } from './tools/toolbox.ts'

const MAX_PIECES = 1_000_000

export const TURN_STOPS = [
  'end_turn',
  'max_tokens',
  'refusal',
  'cancelled',
  'max_turn_requests',
] as const
export type TurnStop = (typeof TURN_STOPS)[number]

export interface TurnSetup {
  model: Model
  toolbox: Toolbox
  frontend: Frontend
  signal: AbortSignal
  history: readonly Message[]
  prompt: string
  sessionId: string
  systemPrompt: string | undefined
  maxTurnRequests: number
  /** Throws if there is no room to keep this many more characters. */
  reserve: (characters: number) => void
}

/** The loop: ask the model, run the tools that it calls, and ask again. */
export class Turn {
  /** All that was shown, with neighbouring pieces of text joined. */
  readonly updates: Update[] = []
  readonly steps: Step[] = []
  readonly #setup: TurnSetup
  /** The text since the latest step. */
  #content = ''
  #pieces = 0
  #isOver = false

  constructor(setup: TurnSetup) {
    this.#setup = setup
  }

  /** The prompt and the answer, for the history. */
  messages(): [Message, Message] {
    const steps = this.steps.length > 0 && { steps: [...this.steps] }
    return [
      { role: 'user', content: this.#setup.prompt, ...steps },
      { role: 'assistant', content: this.#content },
    ]
  }

  /** Ends as soon as the signal aborts, even if the model or a tool ignores it. */
  async run(): Promise<TurnStop> {
    const { signal, maxTurnRequests } = this.#setup
    try {
      for (let requests = 1; ; requests++) {
        const { stop, calls } = await unlessAborted(this.#askModel(), signal)
        // The calls of a reply that was cut short may be incomplete.
        if (stop !== 'end_turn' || calls.length === 0) return stop
        // No request is left in which the model could read the results.
        if (requests >= maxTurnRequests) return 'max_turn_requests'
        await this.#runTools(calls)
        signal.throwIfAborted()
      }
    } catch (error) {
      if (signal.aborted) return 'cancelled'
      throw error
    } finally {
      this.#isOver = true
    }
  }

  async #askModel(): Promise<{ stop: TurnStop; calls: ToolCall[] }> {
    const { model, toolbox, frontend, signal, history, sessionId, systemPrompt } = this.#setup
    const calls: ToolCall[] = []
    const tools = await toolbox.offer(frontend, signal)
    const reply = model.reply([...history, this.messages()[0]], signal, {
      sessionId,
      session: toolbox,
      systemPrompt,
      tools,
      think: (text) => this.#showPiece('thought', text),
      callTool: (call) => void calls.push(call),
      warn: frontend.warn,
      show: (update) => this.#show(update),
    })
    let returned: unknown
    // `for await` alone would drop what the model returns.
    for await (const piece of (async function* () {
      returned = yield* reply
    })()) {
      if (signal.aborted) break
      await this.#showPiece('text', piece)
    }
    return { stop: TURN_STOPS.find((stop) => stop === returned) ?? 'end_turn', calls }
  }

  async #runTools(calls: readonly ToolCall[]): Promise<void> {
    const { toolbox, frontend, signal, reserve } = this.#setup
    const watched = { ...frontend, show: (update: Update) => this.#show(update) }
    const made = []
    for (const call of calls) {
      if (![call.id, call.name, call.arguments].every((field) => typeof field === 'string'))
        throw new Error("a tool call's id, name and arguments must be strings")
      reserve(JSON.stringify(call).length)
      const result = await toolbox.run(call, watched, signal)
      reserve(result.length)
      made.push({ ...call, result })
    }
    this.steps.push({ content: this.#content, calls: made })
    this.#content = ''
  }

  async #showPiece(type: 'text' | 'thought', text: unknown): Promise<void> {
    if (this.#isOver || this.#setup.signal.aborted) return
    if (typeof text !== 'string')
      throw new Error(`the model must yield strings, and yielded ${typeof text}`)
    if (++this.#pieces > MAX_PIECES)
      throw new Error(`the answer has more pieces than the limit of ${MAX_PIECES}`)
    this.#setup.reserve(text.length)
    if (type === 'text') this.#content += text
    if (text) await this.#show({ type, text })
  }

  async #show(update: Update): Promise<void> {
    if (this.#isOver) return
    const last = this.updates.at(-1)
    if ('text' in update && last?.type === update.type) last.text += update.text
    else this.updates.push({ ...update })
    await this.#setup.frontend.show(update)
  }
}
