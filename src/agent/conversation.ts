import type { Context } from 'cordis'
import { describeCause } from '../report/cause.ts'
import { badRequestError } from './contracts.ts'
import { optionalText, wholeNumber } from './settings.ts'
import { Toolbox } from './tools/toolbox.ts'
import {
  type Exchange,
  exchangeOf,
  Turn,
  type TurnRequest,
  type TurnResult,
  type TurnStop,
} from './turn.ts'

/** For all of an agent's conversations together. */
const MAX_CHARACTERS = 32_000_000

export interface ConversationSettings {
  systemPrompt: string | undefined
  maxTurnRequests: number
}

export const CONVERSATION_SETTINGS = {
  systemPrompt: optionalText,
  maxTurnRequests: wholeNumber(1, 1000, 25),
}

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
  readonly #history: { exchange: Exchange; characters: number }[] = []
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

  /** Adds a turn that an earlier process saved. */
  restore(prompt: string, turn: TurnResult): void {
    for (const update of turn.updates)
      if (update.type === 'call') this.#toolbox.continueAfter(update.id)
    if (turn.isLeftOut) return
    const exchange = exchangeOf(prompt, turn)
    const characters = JSON.stringify(exchange).length
    this.#history.push({ exchange, characters })
    this.#addCharacters(characters)
  }

  async ask(request: TurnRequest): Promise<TurnStop> {
    // A queued prompt takes memory too. Once its turn starts, the turn counts it.
    this.#reserve(request.prompt.length)
    const result = this.#queue.then(() => {
      this.#addCharacters(-request.prompt.length)
      return request.signal.aborted ? 'cancelled' : this.#runTurn(request)
    })
    // The error is dropped, since its stack would keep the whole turn in memory.
    this.#queue = result.catch(() => {})
    return result
  }

  /** Waits for the queued turns, and then frees this conversation's share of the size limit. */
  async close(): Promise<void> {
    await this.#queue
    this.#addCharacters(-this.#characters)
  }

  async #runTurn(request: TurnRequest): Promise<TurnStop> {
    const { prompt, frontend } = request
    const warnOnce = async (topic: string, message: string): Promise<void> => {
      if (this.#warnedTopics.has(topic)) return
      this.#warnedTopics.add(topic)
      await frontend.warn(message)
    }
    const turn = new Turn({
      ...this.#config,
      ...request,
      model: this.#ctx.model,
      toolbox: this.#toolbox,
      history: this.#history.map(({ exchange }) => exchange),
      reserve: (characters) => this.#reserve(characters),
      warnOnce,
    })
    const { updates, steps } = turn
    const number = ++this.#totals.turns
    const ended: EndedTurn = { turn: number, after: this.#previousTurn, prompt, updates, steps }
    try {
      ended.stop = await turn.run()
    } catch (error) {
      ended.error = describeCause(error)
      throw error
    } finally {
      const dropped = this.#history.splice(0, turn.droppedTurns)
      for (const { characters } of dropped) this.#addCharacters(-characters)
      if (turn.isLeftOut) {
        this.#addCharacters(-turn.characters)
      } else {
        this.#history.push({ exchange: exchangeOf(prompt, turn), characters: turn.characters })
        this.#previousTurn = number
      }
      this.#ctx.emit('agent/turn-end', ended)
    }
    if (turn.droppedTurns > 0)
      await warnOnce(
        'turns-dropped',
        "the conversation has outgrown the model's context, so its oldest turns are left out from now on",
      )
    const hasText = updates.some((update) => update.type === 'text' && update.text.trim())
    if (ended.stop === 'end_turn' && !hasText) await frontend.warn('the model gave an empty answer')
    return ended.stop
  }

  #reserve(characters: number): void {
    if (this.#totals.characters + characters > MAX_CHARACTERS) {
      const tooLong = `longer than the limit of ${MAX_CHARACTERS} characters`
      throw badRequestError(
        this.#characters === this.#totals.characters
          ? `the conversation is ${tooLong}; start a new one`
          : `all sessions together are ${tooLong}; close one, or restart the agent`,
      )
    }
    this.#addCharacters(characters)
  }

  #addCharacters(characters: number): void {
    this.#characters += characters
    this.#totals.characters += characters
  }
}
