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

/** A tool's result is never cut to less than this. */
const MIN_CUT_LENGTH = 200

/** A prompt and its answer. */
export type Exchange = readonly [Message, Message]

type Said = Pick<Message, 'content' | 'extra'>
type FinishedCall = Step['calls'][number]

/** What a turn has done so far. */
export interface TurnResult {
  /** Everything that the front end showed, with adjacent pieces of text joined. */
  updates: Update[]
  steps: (Said & { calls: FinishedCall[] })[]
  /** What the model has said since its last tool calls. */
  answer: Said
  /** In the history, a refused prompt would get every later prompt refused too. */
  isLeftOut?: boolean
}

/** What is new in a turn's result. Saved sessions store these. */
export interface TurnPart extends Partial<Pick<TurnResult, 'answer' | 'isLeftOut'>> {
  updates: Update[]
  call?: FinishedCall
  /** With the first call of a step: what the model said in it. */
  reply?: Said
}

export interface TurnRequest {
  prompt: string
  signal: AbortSignal
  frontend: Frontend
  /** Called as the turn starts, after each tool call, and as it ends. */
  save?: (part: TurnPart) => void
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
export class Turn implements TurnResult {
  readonly updates: Update[] = []
  readonly steps: TurnResult['steps'] = []
  answer: Said = { content: '' }
  isLeftOut = false
  /** How many of the oldest turns had to be left out to fit the model's context. */
  droppedTurns = 0
  readonly #options: TurnOptions
  #savedUpdates = 0
  #pieceCount = 0
  #hasEnded = false

  constructor(options: TurnOptions) {
    this.#options = options
  }

  /** Ends as soon as the signal aborts, even if the model or a tool ignores it. */
  async run(): Promise<TurnStop> {
    const { signal, maxTurnRequests } = this.#options
    let isRefused = false
    try {
      this.#save({})
      for (let requests = 1; ; requests++) {
        const { stop, calls } = await unlessAborted(this.#askWithinContext(), signal)
        isRefused = stop === 'refusal'
        // The calls of a reply that was cut short may be incomplete.
        if (stop !== 'end_turn' || calls.length === 0) return stop
        // No request is left in which the model could read the results.
        if (requests >= maxTurnRequests) return 'max_turn_requests'
        await this.#runTools(calls)
        signal.throwIfAborted()
      }
    } catch (error) {
      if (signal.aborted) return 'cancelled'
      isRefused = errorCode(error) === MODEL_ERRORS.badRequest
      throw error
    } finally {
      this.#hasEnded = true
      // Keep the calls that ran even if the turn fails, or the model might repeat them.
      this.isLeftOut = isRefused && this.steps.length === 0
      this.#save(this.isLeftOut ? { isLeftOut: true } : { answer: this.answer })
    }
  }

  #save(part: Omit<TurnPart, 'updates'>): void {
    this.#options.save?.({ updates: this.updates.slice(this.#savedUpdates), ...part })
    this.#savedUpdates = this.updates.length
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
    const [prompt] = exchangeOf(this.#options.prompt, this)
    const reply: Reply = { stop: 'end_turn', calls: [] }
    const stream = model.reply([...history.flat(), prompt], signal, {
      sessionId: toolbox.sessionId,
      systemPrompt: [systemPrompt, ...instructions].filter(Boolean).join('\n\n') || undefined,
      tools,
      think: (text) => this.#showPiece('thought', text),
      callTool: (call) => void reply.calls.push(call),
      keep: (extra) => void (this.answer.extra = extra),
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
    const { toolbox, signal, reserve } = this.#options
    const frontend = { ...this.#options.frontend, show: (update: Update) => this.#show(update) }
    const fields = calls.flatMap((call) => [call.id, call.name, call.arguments])
    if (fields.some((field) => typeof field !== 'string'))
      throw new Error("a tool call's id, name and arguments must be strings")
    for (const [index, asked] of calls.entries()) {
      reserve(JSON.stringify(asked).length)
      const call = { ...asked, result: await toolbox.run(asked, frontend, signal) }
      const reply = index === 0 ? this.answer : undefined
      if (reply) this.steps.push({ ...reply, calls: [] })
      this.steps.at(-1)!.calls.push(call)
      this.answer = { content: '' }
      this.#save({ reply, call })
      reserve(call.result.length)
    }
  }

  async #showPiece(type: 'text' | 'thought', text: unknown): Promise<void> {
    if (this.#hasEnded || this.#options.signal.aborted) return
    if (typeof text !== 'string')
      throw new Error(`the model must yield strings, and yielded ${typeof text}`)
    if (++this.#pieceCount > MAX_PIECES)
      throw badRequestError(`the answer has more pieces than the limit of ${MAX_PIECES}`)
    this.#options.reserve(text.length)
    if (type === 'text') this.answer.content += text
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

export function exchangeOf(prompt: string, { steps, answer }: TurnResult): Exchange {
  return [
    { role: 'user', content: prompt, ...(steps.length > 0 && { steps: [...steps] }) },
    { ...answer, role: 'assistant' },
  ]
}

export const sizeOf = (exchange: Exchange): number => JSON.stringify(exchange).length

/** Dropping a third of the text at once takes fewer refused requests than one turn at a time. */
function turnsInOldestThird(history: readonly Exchange[]): number {
  const sizes = history.map(sizeOf)
  const third = sizes.reduce((sum, size) => sum + size) / 3
  let count = 0
  for (let size = 0; size < third; count++) size += sizes[count]!
  return count
}
