import type { Context } from 'cordis'
import { describeCause } from '../report/cause.ts'
import type { Frontend, Message, Step, Update } from './contracts.ts'
import { optionalText, settings, wholeNumber } from './settings.ts'
import { Toolbox } from './tools/toolbox.ts'
import { Turn, type TurnStop } from './turn.ts'

/** For all of an agent's conversations together. */
const MAX_CHARACTERS = 32_000_000

export interface ConversationSettings {
  systemPrompt: string | undefined
  maxTurnRequests: number
}

export const Config = settings<ConversationSettings>({
  systemPrompt: optionalText,
  maxTurnRequests: wholeNumber(1, 1000, 25),
})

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

/** Gives the function that starts a conversation. */
export function conversationsOf(ctx: Context, config: ConversationSettings): () => Conversation {
  const totals = { turns: 0, characters: 0 }
  return () => new Conversation(ctx, config, totals)
}

/** One history of prompts and answers. */
export class Conversation {
  readonly id: string = crypto.randomUUID()
  readonly #ctx: Context
  readonly #config: ConversationSettings
  readonly #totals: Totals
  readonly #toolbox: Toolbox
  readonly #history: Message[] = []
  #characters = 0
  #latest: number | undefined
  #idle: Promise<unknown> = Promise.resolve()

  constructor(ctx: Context, config: ConversationSettings, totals: Totals) {
    this.#ctx = ctx
    this.#config = config
    this.#totals = totals
    this.#toolbox = new Toolbox(ctx, this.id)
  }

  /** A prompt waits for the turn before it, and counts towards the limit while it does. */
  async ask(prompt: string, signal: AbortSignal, frontend: Frontend): Promise<TurnStop> {
    let reserved = 0
    const reserve = (characters: number): void => {
      this.#assertRoom(characters)
      this.#count(characters)
      reserved += characters
    }
    reserve(prompt.length)

    const asked = this.#idle.then(async () => {
      const historyLength = this.#history.length
      try {
        return signal.aborted ? 'cancelled' : await this.#take(prompt, signal, frontend, reserve)
      } finally {
        if (this.#history.length === historyLength) this.#count(-reserved)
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
    prompt: string,
    signal: AbortSignal,
    frontend: Frontend,
    reserve: (characters: number) => void,
  ): Promise<TurnStop> {
    const turn = new Turn({
      ...this.#config,
      model: this.#ctx.model,
      toolbox: this.#toolbox,
      history: this.#history,
      sessionId: this.id,
      prompt,
      signal,
      frontend,
      reserve,
    })
    const { updates, steps } = turn
    const ended: EndedTurn = {
      turn: ++this.#totals.turns,
      after: this.#latest,
      prompt,
      updates,
      steps,
    }
    try {
      ended.stop = await turn.run()
    } catch (error) {
      ended.error = describeCause(error)
      throw error
    } finally {
      this.#ctx.emit('agent/turn-end', ended)
    }
    if (ended.stop !== 'refusal' && updates.some(({ type }) => type !== 'thought')) {
      this.#history.push(...turn.messages())
      this.#latest = ended.turn
    }
    const hasText = updates.some((update) => update.type === 'text' && update.text.trim())
    if (ended.stop === 'end_turn' && !hasText) await frontend.warn('the model gave an empty answer')
    return ended.stop
  }

  #assertRoom(characters: number): void {
    if (this.#totals.characters + characters <= MAX_CHARACTERS) return
    const limit = `longer than the limit of ${MAX_CHARACTERS} characters`
    throw new Error(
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
