import type { Context } from 'cordis'
import { optionalText, wholeNumber } from '../app/plugin-settings.ts'
import { badRequestError, type Message } from './contracts.ts'
import { Toolbox } from './tools/toolbox.ts'
import { promptMessage, runTurn, type TurnRequest, type TurnResult, type TurnStop } from './turn.ts'

/** For all of an agent's conversations together. */
const MAX_CHARACTERS = 32_000_000
const TOO_LONG = `the open conversations are longer than the limit of ${MAX_CHARACTERS} characters; close one, or start a new one`
const TURNS_DROPPED =
  "the conversation has outgrown the model's context, so its oldest turns are left out from now on"

export const CONVERSATION_SETTINGS = {
  systemPrompt: optionalText,
  maxTurnRequests: wholeNumber(1, 1000, 25),
}
export type ConversationSettings = { systemPrompt?: string; maxTurnRequests: number }

export type RunningTurn = TurnResult & { sessionId: string; prompt: string }

declare module 'cordis' {
  interface Events {
    /** @internal A listener wraps the turn, which `run` fills in. Its steps are not masked. */
    'agent/turn'(turn: RunningTurn, run: () => Promise<TurnStop>): Promise<TurnStop>
  }
}

/** One history of prompts and answers. It runs one turn at a time. */
export class Conversation {
  readonly id: string
  readonly #ctx: Context
  readonly #config: ConversationSettings
  /** All of an agent's conversations share this count. */
  readonly #total: { characters: number }
  readonly #toolbox: Toolbox
  /** The prompt and the answer of each turn. */
  readonly #history: Message[][] = []
  readonly #warnedTopics = new Set<string>()
  #queue: Promise<unknown> = Promise.resolve()

  constructor(ctx: Context, config: ConversationSettings, total = { characters: 0 }, id?: string) {
    this.id = id ?? crypto.randomUUID()
    this.#ctx = ctx
    this.#config = config
    this.#total = total
    this.#toolbox = new Toolbox(ctx, this.id)
  }

  async ask(request: TurnRequest): Promise<TurnStop> {
    // What a turn holds counts from the time that it is queued. After it, only the history counts.
    let reserved = 0
    const reserve = (characters: number): void => {
      if (this.#total.characters + characters > MAX_CHARACTERS) throw badRequestError(TOO_LONG)
      this.#total.characters += characters
      reserved += characters
    }
    reserve(request.prompt.length)
    const result = this.#queue
      .then(() => (request.signal.aborted ? 'cancelled' : this.#runTurn(request, reserve)))
      .finally(() => (this.#total.characters -= reserved))
    // The error is dropped, since its stack would keep the whole turn in memory.
    this.#queue = result.catch(() => {})
    return result
  }

  /** Waits for the queued turns, and then frees this conversation's share of the size limit. */
  async close(): Promise<void> {
    await this.#queue
    this.#forget(this.#history.length)
  }

  async #runTurn(request: TurnRequest, reserve: (count: number) => void): Promise<TurnStop> {
    const { prompt, frontend } = request
    const warnOnce = async (topic: string, message: string): Promise<void> => {
      if (this.#warnedTopics.has(topic)) return
      this.#warnedTopics.add(topic)
      await frontend.warn(message)
    }
    const forget = (count: number): Promise<void> => {
      this.#forget(count)
      return warnOnce('turns-dropped', TURNS_DROPPED)
    }
    const shared = { model: this.#ctx.model, toolbox: this.#toolbox, history: this.#history }
    const options = { ...this.#config, ...request, ...shared, reserve, forget, warnOnce }
    const answer = { content: '' }
    const turn: RunningTurn = { sessionId: this.id, prompt, updates: [], steps: [], answer }
    const stop = await this.#ctx
      .waterfall('agent/turn', turn, () => runTurn(turn, options))
      .finally(() => this.remember(prompt, turn))
    const hasText = turn.updates.some((update) => update.type === 'text' && update.text.trim())
    if (stop === 'end_turn' && !hasText) await frontend.warn('the model gave an empty answer')
    return stop
  }

  /** Adds a turn to the history: one that has ended, or one that an earlier process saved. */
  remember(prompt: string, turn: TurnResult): void {
    if (turn.isLeftOut) return
    this.#history.push([promptMessage(prompt, turn), { ...turn.answer, role: 'assistant' }])
    this.#total.characters += JSON.stringify(this.#history.at(-1)).length
  }

  #forget(count: number): void {
    for (const old of this.#history.splice(0, count))
      this.#total.characters -= JSON.stringify(old).length
  }
}
