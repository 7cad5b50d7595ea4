import { errorCode } from '../report/cause.ts'
import { unlessAborted } from './abort.ts'
import {
  type Frontend,
  type Message,
  type Model,
  MODEL_ERRORS,
  type Step,
  type ToolCall,
  type Update,
} from './contracts.ts'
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

/** A prompt and its answer. */
export type Exchange = readonly [Message, Message]

/** Shorter results are not worth cutting. */
const SHORTEST_CUT = 400
const CUT_NOTE = "\n[cut to fit the model's context]"

export interface TurnSetup {
  model: Model
  toolbox: Toolbox
  frontend: Frontend
  signal: AbortSignal
  /** The earlier turns, oldest first. */
  history: readonly Exchange[]
  prompt: string
  sessionId: string
  systemPrompt: string | undefined
  maxTurnRequests: number
  /** Throws if there is no room to keep this many more characters. */
  reserve: (characters: number) => void
}

interface Reply {
  stop: TurnStop
  calls: ToolCall[]
}

/** The loop: ask the model, run the tools that it calls, and ask again. */
export class Turn {
  /** All that was shown, with neighbouring pieces of text joined. */
  readonly updates: Update[] = []
  readonly steps: Step[] = []
  /** How many of the oldest turns were left out of a request that then fitted. */
  dropped = 0
  readonly #setup: TurnSetup
  /** The text since the latest step. */
  #content = ''
  #extra: unknown
  #pieces = 0
  #isOver = false

  constructor(setup: TurnSetup) {
    this.#setup = setup
  }

  /** The prompt and the answer, for the history. */
  messages(): Exchange {
    const steps = this.steps.length > 0 && { steps: [...this.steps] }
    return [
      { role: 'user', content: this.#setup.prompt, ...steps },
      { role: 'assistant', content: this.#content, ...this.#kept() },
    ]
  }

  /** Ends as soon as the signal aborts, even if the model or a tool ignores it. */
  async run(): Promise<TurnStop> {
    const { signal, maxTurnRequests } = this.#setup
    try {
      for (let requests = 1; ; requests++) {
        const { stop, calls } = await unlessAborted(this.#askWithinContext(), signal)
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

  /** A prompt that does not fit by itself costs no history. */
  async #askWithinContext(): Promise<Reply> {
    const { history, signal } = this.#setup
    for (let dropped = this.dropped; ;) {
      const pieces = this.#pieces
      try {
        const reply = await this.#askModel(history.slice(dropped))
        this.dropped = dropped
        return reply
      } catch (error) {
        if (errorCode(error) !== MODEL_ERRORS.tooLong || this.#pieces > pieces || signal.aborted)
          throw error
        if (dropped < history.length) dropped += oldestThird(history.slice(dropped))
        else if (!(await this.#cutResults()))
          throw refusal(
            "the prompt is too large for the model's context, even with no history",
            error,
          )
      }
    }
  }

  /** Halves the longest results of this turn. False if there is nothing to cut. */
  async #cutResults(): Promise<boolean> {
    const calls = this.steps.flatMap((step) => step.calls)
    const length = calls.reduce((most, { result }) => Math.max(most, result.length), 0) >> 1
    if (length < SHORTEST_CUT / 2) return false
    if (!calls.some(({ result }) => result.endsWith(CUT_NOTE)))
      await this.#setup.frontend.warn("a tool's result was cut to fit the model's context")
    for (const call of calls)
      if (call.result.length > length)
        call.result = Buffer.from(call.result.slice(0, length)).toString() + CUT_NOTE
    return true
  }

  async #askModel(history: readonly Exchange[]): Promise<Reply> {
    const { model, toolbox, frontend, signal, sessionId } = this.#setup
    const calls: ToolCall[] = []
    const { tools, instructions } = await toolbox.offer(frontend, signal)
    const systemPrompt =
      [this.#setup.systemPrompt, ...instructions].filter(Boolean).join('\n\n') || undefined
    const reply = model.reply([...history.flat(), this.messages()[0]], signal, {
      sessionId,
      session: toolbox,
      systemPrompt,
      tools,
      think: (text) => this.#showPiece('thought', text),
      callTool: (call) => void calls.push(call),
      keep: (extra) => void (this.#extra = extra),
      warn: frontend.warn,
      notify: async (message) => frontend.notify?.(message),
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
    if (
      !calls.every((call) =>
        [call.id, call.name, call.arguments].every((field) => typeof field === 'string'),
      )
    )
      throw new Error("a tool call's id, name and arguments must be strings")
    const made = []
    try {
      for (const call of calls) {
        reserve(JSON.stringify(call).length)
        const result = await toolbox.run(call, watched, signal)
        made.push({ ...call, result })
        reserve(result.length)
      }
    } finally {
      // A call that has run is never forgotten, or the model might make it again.
      if (made.length > 0) {
        this.steps.push({ content: this.#content, calls: made, ...this.#kept() })
        this.#content = ''
        this.#extra = undefined
      }
    }
  }

  #kept(): { extra?: unknown } {
    return this.#extra === undefined ? {} : { extra: this.#extra }
  }

  async #showPiece(type: 'text' | 'thought', text: unknown): Promise<void> {
    if (this.#isOver || this.#setup.signal.aborted) return
    if (typeof text !== 'string')
      throw new Error(`the model must yield strings, and yielded ${typeof text}`)
    if (++this.#pieces > MAX_PIECES)
      throw refusal(`the answer has more pieces than the limit of ${MAX_PIECES}`)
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

/** How many turns hold the first third of the text. Dropping more than one spares many refusals. */
function oldestThird(history: readonly Exchange[]): number {
  const sizes = history.map((exchange) => JSON.stringify(exchange).length)
  let left = sizes.reduce((sum, size) => sum + size) / 3
  return sizes.findIndex((size) => (left -= size) <= 0) + 1
}

/** The error of a turn that would fail the same way again, and so stays out of the history. */
export function refusal(message: string, cause?: unknown): Error {
  return Object.assign(new Error(message, { cause }), { code: MODEL_ERRORS.badRequest })
}
