import { errorCode } from '../report/cause.ts'
import { unlessAborted } from './abort.ts'
import { badRequestError, MODEL_ERRORS } from './contracts.ts'
import type { Frontend, Message, Model, ReplyContext, Step, ToolCall, Update } from './contracts.ts'
import { cut } from './text.ts'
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

/** A tool's result is never cut to less than this. */
const MIN_CUT_LENGTH = 200

export interface TurnRequest {
  prompt: string
  signal: AbortSignal
  frontend: Frontend
}

interface TurnOptions extends TurnRequest {
  model: Model
  toolbox: Toolbox
  /** The earlier turns, oldest first. */
  history: readonly Exchange[]
  systemPrompt: string | undefined
  maxTurnRequests: number
  /** Counts characters towards the conversations' size limit, and throws past it. */
  reserve: (characters: number) => void
  warnOnce: ReplyContext['warnOnce']
}

interface Reply {
  stop: TurnStop
  calls: ToolCall[]
}

/** The agent's loop for one prompt: ask the model, run the tools that it calls, and ask again. */
export class Turn {
  /** Everything that the front end showed, with adjacent pieces of text joined. */
  readonly updates: Update[] = []
  readonly steps: Step[] = []
  /** How many of the oldest turns had to be left out to fit the model's context. */
  droppedTurns = 0
  /** How many characters this turn has reserved. */
  characters = 0
  readonly #options: TurnOptions
  /** What the model has said since its last tool calls. */
  #answer: Pick<Message, 'content' | 'extra'> = { content: '' }
  #pieceCount = 0
  #hasEnded = false

  constructor(options: TurnOptions) {
    this.#options = options
  }

  exchange(): Exchange {
    const prompt: Message = { role: 'user', content: this.#options.prompt }
    if (this.steps.length > 0) prompt.steps = [...this.steps]
    return [prompt, { role: 'assistant', ...this.#answer }]
  }

  /** Ends as soon as the signal aborts, even if the model or a tool ignores it. */
  async run(): Promise<TurnStop> {
    const { prompt, signal, maxTurnRequests } = this.#options
    try {
      this.#reserve(prompt.length)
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
      this.#hasEnded = true
    }
  }

  /**
   * While the request is too long, asks again with fewer old turns, and then with shorter tool
   * results. The turns are dropped for good only once a request has fitted.
   */
  async #askWithinContext(): Promise<Reply> {
    const { history, signal } = this.#options
    let dropped = this.droppedTurns
    for (;;) {
      const piecesBefore = this.#pieceCount
      try {
        const reply = await this.#askModel(history.slice(dropped))
        this.droppedTurns = dropped
        return reply
      } catch (error) {
        const hasAnswered = this.#pieceCount > piecesBefore
        if (errorCode(error) !== MODEL_ERRORS.tooLong || hasAnswered || signal.aborted) throw error
        if (dropped < history.length) dropped += turnsInOldestThird(history.slice(dropped))
        else await this.#halveLongestResults(error)
      }
    }
  }

  async #halveLongestResults(cause: unknown): Promise<void> {
    const calls = this.steps.flatMap((step) => step.calls)
    const longest = calls.reduce((most, { result }) => Math.max(most, result.length), 0)
    const length = Math.floor(longest / 2)
    if (length < MIN_CUT_LENGTH) {
      const message = "the prompt is too large for the model's context, even with no history"
      throw badRequestError(message, cause)
    }
    await this.#options.warnOnce('result-cut', "a tool's result was cut to fit the model's context")
    for (const call of calls) call.result = cut(call.result, length, "to fit the model's context")
  }

  async #askModel(history: readonly Exchange[]): Promise<Reply> {
    const { model, toolbox, frontend, signal, systemPrompt, warnOnce } = this.#options
    const { tools, instructions } = await toolbox.list(frontend, signal)
    const [prompt] = this.exchange()
    const reply: Reply = { stop: 'end_turn', calls: [] }
    const stream = model.reply([...history.flat(), prompt], signal, {
      sessionId: toolbox.sessionId,
      systemPrompt: [systemPrompt, ...instructions].filter(Boolean).join('\n\n') || undefined,
      tools,
      think: (text) => this.#showPiece('thought', text),
      callTool: (call) => void reply.calls.push(call),
      keep: (extra) => void (this.#answer.extra = extra),
      warnOnce,
      show: (update) => this.#show(update),
    })
    // `for await` ignores a generator's return value, which here is the stop reason.
    async function* pieces(): AsyncGenerator<string> {
      const returned = yield* stream
      if (returned && TURN_STOPS.includes(returned)) reply.stop = returned
    }
    for await (const piece of pieces()) {
      if (signal.aborted) break
      await this.#showPiece('text', piece)
    }
    return reply
  }

  async #runTools(calls: readonly ToolCall[]): Promise<void> {
    const { toolbox, signal } = this.#options
    const frontend = { ...this.#options.frontend, show: (update: Update) => this.#show(update) }
    const fields = calls.flatMap((call) => [call.id, call.name, call.arguments])
    if (fields.some((field) => typeof field !== 'string'))
      throw new Error("a tool call's id, name and arguments must be strings")
    const finished = []
    try {
      for (const call of calls) {
        this.#reserve(JSON.stringify(call).length)
        const result = await toolbox.run(call, frontend, signal)
        finished.push({ ...call, result })
        this.#reserve(result.length)
      }
    } finally {
      // Keep the calls that ran even if the turn fails, or the model might repeat them.
      if (finished.length > 0) {
        this.steps.push({ ...this.#answer, calls: finished })
        this.#answer = { content: '' }
      }
    }
  }

  #reserve(characters: number): void {
    this.#options.reserve(characters)
    this.characters += characters
  }

  async #showPiece(type: 'text' | 'thought', text: unknown): Promise<void> {
    if (this.#hasEnded || this.#options.signal.aborted) return
    if (typeof text !== 'string')
      throw new Error(`the model must yield strings, and yielded ${typeof text}`)
    if (++this.#pieceCount > MAX_PIECES)
      throw badRequestError(`the answer has more pieces than the limit of ${MAX_PIECES}`)
    this.#reserve(text.length)
    if (type === 'text') this.#answer.content += text
    if (text) await this.#show({ type, text })
  }

  async #show(update: Update): Promise<void> {
    if (this.#hasEnded) return
    const last = this.updates.at(-1)
    if ('text' in update && last?.type === update.type) last.text += update.text
    else this.updates.push({ ...update })
    await this.#options.frontend.show(update)
  }
}

/** Dropping a third of the text at once takes fewer refused requests than one turn at a time. */
function turnsInOldestThird(history: readonly Exchange[]): number {
  const sizes = history.map((exchange) => JSON.stringify(exchange).length)
  const third = sizes.reduce((sum, size) => sum + size) / 3
  let count = 0
  for (let size = 0; size < third; count++) size += sizes[count]!
  return count
}
