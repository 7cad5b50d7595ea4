import type { Context } from 'cordis'
import { describeCause } from '../report/cause.ts'
import { badRequestError, type Message } from './contracts.ts'
import { optionalText, wholeNumber } from './settings.ts'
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

/** Its steps are not masked. */
export interface EndedTurn extends Pick<TurnResult, 'updates' | 'steps'> {
  /** Counts up in the order of asking, across all conversations. */
  turn: number
  /** The number of the previous turn in this conversation's history. */
  after?: number
  prompt: string
  stop?: TurnStop
  error?: string
}

declare module 'cordis' {
  interface Events {
    /** @internal */
    'agent/turn-end'(turn: EndedTurn): void
  }
}

/** Counters that all of an agent's conversations share. */
export class Totals {
  turns = 0
  characters = 0
}

/** One history of prompts and answers. It runs one turn at a time. */
export class Conversation {
  readonly id: string
  readonly #ctx: Context
  readonly #config: ConversationSettings
  readonly #totals: Totals
  readonly #toolbox: Toolbox
  /** The prompt and the answer of each turn. */
  readonly #history: Message[][] = []
  readonly #warnedTopics = new Set<string>()
  #characters = 0
  #previousTurn: number | undefined
  #queue: Promise<unknown> = Promise.resolve()

  constructor(ctx: Context, config: ConversationSettings, totals = new Totals(), id?: string) {
    this.id = id ?? crypto.randomUUID()
    this.#ctx = ctx
    this.#config = config
    this.#totals = totals
    this.#toolbox = new Toolbox(ctx, this.id)
  }

  async ask(request: TurnRequest): Promise<TurnStop> {
    // What a turn holds counts from the time that it is queued. After it, only the history counts.
    let reserved = 0
    const reserve = (characters: number): void => {
      if (this.#totals.characters + characters > MAX_CHARACTERS) throw badRequestError(TOO_LONG)
      this.#addCharacters(characters)
      reserved += characters
    }
    reserve(request.prompt.length)
    const result = this.#queue
      .then(() => (request.signal.aborted ? 'cancelled' : this.#runTurn(request, reserve)))
      .finally(() => this.#addCharacters(-reserved))
    // The error is dropped, since its stack would keep the whole turn in memory.
    this.#queue = result.catch(() => {})
    return result
  }

  /** Waits for the queued turns, and then frees this conversation's share of the size limit. */
  async close(): Promise<void> {
    await this.#queue
    this.#addCharacters(-this.#characters)
  }

  async #runTurn(request: TurnRequest, reserve: (count: number) => void): Promise<TurnStop> {
    const { prompt, frontend } = request
    const warnOnce = async (topic: string, message: string): Promise<void> => {
      if (this.#warnedTopics.has(topic)) return
      this.#warnedTopics.add(topic)
      await frontend.warn(message)
    }
    const forget = (count: number): Promise<void> => {
      for (const old of this.#history.splice(0, count)) this.#addCharacters(-sizeOf(old))
      return warnOnce('turns-dropped', TURNS_DROPPED)
    }
    const shared = { model: this.#ctx.model, toolbox: this.#toolbox, history: this.#history }
    const options = { ...this.#config, ...request, ...shared, reserve, forget, warnOnce }
    const turn: TurnResult = { updates: [], steps: [], answer: { content: '' } }
    const number = ++this.#totals.turns
    const ended: EndedTurn = { ...turn, turn: number, after: this.#previousTurn, prompt }
    try {
      ended.stop = await runTurn(turn, options)
    } catch (error) {
      ended.error = describeCause(error)
      throw error
    } finally {
      this.remember(prompt, turn)
      if (!turn.isLeftOut) this.#previousTurn = number
      this.#ctx.emit('agent/turn-end', ended)
    }
    const hasText = turn.updates.some((update) => update.type === 'text' && update.text.trim())
    if (ended.stop === 'end_turn' && !hasText) await frontend.warn('the model gave an empty answer')
    return ended.stop
  }

  /** Adds a turn to the history: one that has ended, or one that an earlier process saved. */
  remember(prompt: string, turn: TurnResult): void {
    if (turn.isLeftOut) return
    this.#history.push([promptMessage(prompt, turn), { ...turn.answer, role: 'assistant' }])
    this.#addCharacters(sizeOf(this.#history.at(-1)!))
  }

  #addCharacters(characters: number): void {
    this.#characters += characters
    this.#totals.characters += characters
  }
}

const sizeOf = (messages: Message[]): number => JSON.stringify(messages).length
