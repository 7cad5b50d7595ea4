import { errorCode } from '../report/cause.ts'
import { unlessAborted } from './abort.ts'
import { badRequestError, MODEL_ERRORS, STOP_REASONS } from './contracts.ts'
import type { Frontend, Message, Model, ReplyContext, Step, ToolCall, Update } from './contracts.ts'
import { cut } from './text.ts'
import type { Toolbox } from './tools/toolbox.ts'

const MAX_PIECES = 1_000_000
/** A tool's result is never cut to less than this. */
const MIN_CUT_LENGTH = 200

export const TURN_STOPS = [...STOP_REASONS, 'max_turn_requests'] as const
export type TurnStop = (typeof TURN_STOPS)[number]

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
  /** Called with no part as the turn starts. Then called after each tool call, and at the end. */
  save?: (part?: TurnPart) => void
}

interface TurnOptions extends TurnRequest {
  model: Model
  toolbox: Toolbox
  /** The earlier turns, oldest first. */
  history: readonly Message[][]
  systemPrompt?: string
  maxTurnRequests: number
  /** Counts characters towards the conversations' size limit, and throws past it. */
  reserve: (characters: number) => void
  /** Takes the oldest turns out of `history`. */
  forget: (count: number) => Promise<void>
  warnOnce: ReplyContext['warnOnce']
}

type Reply = { stop: TurnStop; calls: ToolCall[] }

/**
 * The agent's loop for one prompt: ask the model, run the tools that it calls, and ask again. It
 * fills in `turn`, and ends as soon as the signal aborts, even if the model or a tool ignores that.
 */
export async function runTurn(turn: TurnResult, options: TurnOptions): Promise<TurnStop> {
  const { prompt, signal, model, toolbox, history, systemPrompt, reserve, warnOnce } = options
  const frontend = { ...options.frontend, show }
  let savedUpdates = 0
  let pieceCount = 0
  let isRefused = false
  let hasEnded = false

  try {
    options.save?.()
    for (let requests = 1; ; requests++) {
      const { stop, calls } = await unlessAborted(askWithinContext(), signal)
      isRefused = stop === 'refusal'
      // The calls of a reply that was cut short may be incomplete.
      if (stop !== 'end_turn' || calls.length === 0) return stop
      // No request is left in which the model could read the results.
      if (requests >= options.maxTurnRequests) return 'max_turn_requests'
      await runTools(calls)
      signal.throwIfAborted()
    }
  } catch (error) {
    if (signal.aborted) return 'cancelled'
    isRefused = errorCode(error) === MODEL_ERRORS.badRequest
    throw error
  } finally {
    hasEnded = true
    // Keep the calls that ran even if the turn fails, or the model might repeat them.
    turn.isLeftOut = isRefused && turn.steps.length === 0
    save(turn.isLeftOut ? { isLeftOut: true } : { answer: turn.answer })
  }

  /**
   * While the request is too long, asks again with a third fewer old turns, and then with shorter
   * tool results. The turns are dropped for good only once a request has fitted.
   */
  async function askWithinContext(dropped = 0): Promise<Reply> {
    const piecesBefore = pieceCount
    try {
      const reply = await askModel(history.slice(dropped).flat())
      if (dropped > 0 && !hasEnded) await options.forget(dropped)
      return reply
    } catch (error) {
      const hasAnswered = pieceCount > piecesBefore
      if (errorCode(error) !== MODEL_ERRORS.tooLong || hasAnswered || signal.aborted) throw error
      if (dropped === history.length) await halveLongestResults(error)
      return askWithinContext(dropped + Math.ceil((history.length - dropped) / 3))
    }
  }

  async function halveLongestResults(cause: unknown): Promise<void> {
    const calls = turn.steps.flatMap((step) => step.calls)
    const longest = calls.reduce((most, { result }) => Math.max(most, result.length), 0)
    const length = Math.floor(longest / 2)
    if (length < MIN_CUT_LENGTH) {
      const message = "the prompt is too large for the model's context, even with no history"
      throw badRequestError(message, cause)
    }
    await warnOnce('result-cut', "a tool's result was cut to fit the model's context")
    for (const call of calls) call.result = cut(call.result, length, "to fit the model's context")
  }

  async function askModel(earlier: Message[]): Promise<Reply> {
    const { tools, instructions } = await toolbox.list(frontend, signal)
    const reply: Reply = { stop: 'end_turn', calls: [] }
    const stream = model.reply([...earlier, promptMessage(prompt, turn)], signal, {
      sessionId: toolbox.sessionId,
      systemPrompt: [systemPrompt, ...instructions].filter(Boolean).join('\n\n') || undefined,
      tools,
      think: (text) => showPiece('thought', text),
      callTool: (call) => void reply.calls.push(call),
      keep: (extra) => void (turn.answer.extra = extra),
      warnOnce,
      show,
    })
    // `for await` ignores a generator's return value, which here is the stop reason.
    async function* pieces(): AsyncGenerator<string> {
      const returned = yield* stream
      if (returned && TURN_STOPS.includes(returned)) reply.stop = returned
    }
    for await (const piece of pieces()) {
      if (signal.aborted) break
      await showPiece('text', piece)
    }
    return reply
  }

  async function runTools(calls: readonly ToolCall[]): Promise<void> {
    const fields = calls.flatMap((call) => [call.id, call.name, call.arguments])
    if (fields.some((field) => typeof field !== 'string'))
      throw new Error("a tool call's id, name and arguments must be strings")
    for (const [index, asked] of calls.entries()) {
      reserve(JSON.stringify(asked).length)
      const call = { ...asked, result: await toolbox.run(asked, frontend, signal) }
      const reply = index === 0 ? turn.answer : undefined
      if (reply) turn.steps.push({ ...reply, calls: [] })
      turn.steps.at(-1)!.calls.push(call)
      turn.answer = { content: '' }
      save({ reply, call })
      reserve(call.result.length)
    }
  }

  async function showPiece(type: 'text' | 'thought', text: unknown): Promise<void> {
    if (hasEnded || signal.aborted) return
    if (typeof text !== 'string')
      throw new Error(`the model must yield strings, and yielded ${typeof text}`)
    if (++pieceCount > MAX_PIECES)
      throw badRequestError(`the answer has more pieces than the limit of ${MAX_PIECES}`)
    reserve(text.length)
    if (type === 'text') turn.answer.content += text
    if (text) await show({ type, text })
  }

  async function show(update: Update): Promise<void> {
    if (hasEnded) return
    const last = turn.updates.at(-1)
    if ('text' in update && last?.type === update.type) last.text += update.text
    else turn.updates.push({ ...update })
    await options.frontend.show(update)
  }

  function save(part: Omit<TurnPart, 'updates'>): void {
    options.save?.({ updates: turn.updates.slice(savedUpdates), ...part })
    savedUpdates = turn.updates.length
  }
}

export function promptMessage(content: string, { steps }: TurnResult): Message {
  return { role: 'user', content, ...(steps.length > 0 && { steps: [...steps] }) }
}
