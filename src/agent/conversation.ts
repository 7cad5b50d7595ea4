import type { Context } from 'cordis'
import { describeCause, errorCode } from '../report/cause.ts'
import { type Frontend, MODEL_ERRORS, type Step, type Update } from './contracts.ts'
import { optionalText, wholeNumber } from './settings.ts'
import { Toolbox } from './tools/toolbox.ts'
import { type Exchange, refusal, Turn, type TurnSetup, type TurnStop } from './turn.ts'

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

export interface EndedTurn {
  /** Counts up in the order of asking, across all conversations. */
  turn: number
  /** The latest turn in the history that the model was given. */
  after?: number
  prompt: string
  updates: Update[]
  /** The calls and their results as the model has them, and so unmasked. */
  steps: Step[]
  stop?: TurnStop
  error?: string
  /** As it went into the history, unless it stayed out. */
  exchange?: Exchange
}

declare module 'cordis' {
  interface Events {
    /** @internal */
    'agent/turn-end'(turn: EndedTurn): void
  }
}

/** What an agent's conversations count together. */
interface Totals {
  turns: number
  characters: number
}

/** A conversation of an earlier run. */
export interface Resumed {
  id: string
  turns: readonly Pick<EndedTurn, 'updates' | 'exchange'>[]
}

/** Gives the function that starts a conversation. */
export function conversationsOf(
  ctx: Context,
  config: ConversationSettings,
): (resumed?: Resumed) => Conversation {
  const totals = { turns: 0, characters: 0 }
  return (resumed) => new Conversation(ctx, config, totals, resumed)
}

/** One history of prompts and answers. */
export class Conversation {
  readonly id: string
  readonly #ctx: Context
  readonly #config: ConversationSettings
  readonly #totals: Totals
  readonly #toolbox: Toolbox
  /** Each with the characters that it counts for. */
  readonly #history: { exchange: Exchange; characters: number }[] = []
  #hasDropped = false
  #characters = 0
  #latest: number | undefined
  #idle: Promise<unknown> = Promise.resolve()

  constructor(ctx: Context, config: ConversationSettings, totals: Totals, resumed?: Resumed) {
    this.id = resumed?.id ?? crypto.randomUUID()
    this.#ctx = ctx
    this.#config = config
    this.#totals = totals
    this.#toolbox = new Toolbox(ctx, this.id)
    for (const { updates, exchange } of resumed?.turns ?? []) {
      for (const update of updates)
        if (update.type === 'call') this.#toolbox.callsShown = Number(update.id.replace(/\D/g, ''))
      if (!exchange) continue
      const characters = JSON.stringify(exchange).length
      this.#history.push({ exchange, characters })
      this.#count(characters)
    }
  }

  /** A prompt waits for the turn before it, and counts towards the limit while it does. */
  async ask(
    prompt: string,
    signal: AbortSignal,
    frontend: Frontend,
    onEnd?: (turn: EndedTurn) => void,
  ): Promise<TurnStop> {
    let reserved = 0
    const reserve = (characters: number): void => {
      this.#assertRoom(characters)
      this.#count(characters)
      reserved += characters
    }
    reserve(prompt.length)

    const asked = this.#idle.then(async () => {
      let exchange: Exchange | undefined
      try {
        if (signal.aborted) return 'cancelled'
        return await this.#take({ prompt, signal, frontend, reserve }, (ended) => {
          ;({ exchange } = ended)
          onEnd?.(ended)
        })
      } finally {
        if (exchange) this.#history.push({ exchange, characters: reserved })
        else this.#count(-reserved)
      }
    })
    // The error is dropped, since its stack would keep the whole turn in memory.
    this.#idle = asked.catch(() => {})
    return asked
  }

  /** Gives its room to the other conversations, once its turns have ended. */
  async close(): Promise<void> {
    await this.#idle
    this.#count(-this.#characters)
  }

  async #take(
    asked: Pick<TurnSetup, 'prompt' | 'signal' | 'frontend' | 'reserve'>,
    onEnd: (turn: EndedTurn) => void,
  ): Promise<TurnStop> {
    const { prompt, frontend } = asked
    const turn = new Turn({
      ...this.#config,
      ...asked,
      model: this.#ctx.model,
      toolbox: this.#toolbox,
      history: this.#history.map(({ exchange }) => exchange),
      sessionId: this.id,
    })
    const { updates, steps } = turn
    const ended: EndedTurn = {
      turn: ++this.#totals.turns,
      after: this.#latest,
      prompt,
      updates,
      steps,
    }
    let isRefused = false
    try {
      ended.stop = await turn.run()
      isRefused = ended.stop === 'refusal'
    } catch (error) {
      ended.error = describeCause(error)
      isRefused = errorCode(error) === MODEL_ERRORS.badRequest
      throw error
    } finally {
      // What was refused would be refused again with each later prompt.
      if (!isRefused || steps.length > 0) {
        ended.exchange = turn.messages()
        this.#latest = ended.turn
      }
      for (const { characters } of this.#history.splice(0, turn.dropped)) this.#count(-characters)
      onEnd(ended)
      this.#ctx.emit('agent/turn-end', ended)
    }
    if (turn.dropped > 0 && !this.#hasDropped) {
      this.#hasDropped = true
      await frontend.warn(
        "the conversation has outgrown the model's context, so its oldest turns are left out from now on",
      )
    }
    const hasText = updates.some((update) => update.type === 'text' && update.text.trim())
    if (ended.stop === 'end_turn' && !hasText) await frontend.warn('the model gave an empty answer')
    return ended.stop
  }

  #assertRoom(characters: number): void {
    if (this.#totals.characters + characters <= MAX_CHARACTERS) return
    const limit = `longer than the limit of ${MAX_CHARACTERS} characters`
    throw refusal(
      this.#characters === this.#totals.characters
        ? `the conversation is ${limit}; start a new one`
        : `all sessions together are ${limit}; close one, or restart the agent`,
    )
  }

  #count(characters: number): void {
    this.#characters += characters
    this.#totals.characters += characters
  }
}
