import type { Context } from 'cordis'
import { describeCause } from '../problems/cause.ts'
import { type Message, STOP_REASONS, type StopReason } from './model.ts'

const MAX_CHARACTERS = 32_000_000
const MAX_PIECES = 1_000_000

export interface Turn {
  /** Counts up in the order of asking, across all conversations. */
  turn: number
  /** The latest turn in the history that the model was given. */
  after?: number
  prompt: string
  answer: string
  stop?: StopReason
  error?: string
}

declare module 'cordis' {
  interface Events {
    'agent/turn-end'(turn: Turn): void
  }
}

type Show = (piece: string) => Promise<void>

/** Gives the function that starts a conversation. Their turns are numbered together. */
export function conversationsOf(ctx: Context): () => Conversation {
  let turnsAsked = 0
  return () => new Conversation(ctx, () => ++turnsAsked)
}

/** One history of prompts and answers. It takes one turn at a time. */
export class Conversation {
  readonly #ctx: Context
  readonly #nextNumber: () => number
  readonly #history: Message[] = []
  #room = MAX_CHARACTERS
  #latest: number | undefined

  constructor(ctx: Context, nextNumber: () => number) {
    this.#nextNumber = nextNumber
    this.#ctx = ctx
  }

  /** Ends as soon as `signal` aborts, even if the model ignores it. */
  async ask(prompt: string, signal: AbortSignal, show: Show): Promise<StopReason> {
    if (signal.aborted) return 'cancelled'
    const turn: Turn = { turn: this.#nextNumber(), after: this.#latest, prompt, answer: '' }
    const ended = new AbortController()
    const cancelled = new Promise<StopReason>((resolve) => {
      signal.addEventListener('abort', () => resolve('cancelled'), { signal: ended.signal })
    })
    try {
      turn.stop = await Promise.race([cancelled, this.#stream(turn, signal, show)])
    } catch (error) {
      turn.error = describeCause(error)
      throw error
    } finally {
      ended.abort()
      this.#ctx.emit('agent/turn-end', turn)
    }
    if (turn.stop !== 'refusal' && turn.answer) this.#remember(turn)
    return turn.stop
  }

  async #stream(turn: Turn, signal: AbortSignal, show: Show): Promise<StopReason> {
    this.#assertRoom(turn)
    const reply = this.#ctx.model.reply(
      this.#history.concat({ role: 'user', content: turn.prompt }),
      signal,
    )
    let returned: unknown
    let pieces = 0
    // `for await` alone would drop what the model returns.
    for await (const piece of (async function* () {
      returned = yield* reply
    })()) {
      if (signal.aborted) break
      if (typeof piece !== 'string')
        throw new Error(`the model must yield strings, and yielded ${typeof piece}`)
      if (++pieces > MAX_PIECES)
        throw new Error(`the answer has more pieces than the limit of ${MAX_PIECES}`)
      turn.answer += piece
      this.#assertRoom(turn)
      if (piece) await show(piece)
    }
    return STOP_REASONS.find((reason) => reason === returned) ?? 'end_turn'
  }

  #assertRoom({ prompt, answer }: Turn): void {
    if (prompt.length + answer.length <= this.#room) return
    throw new Error(
      `the conversation is longer than the limit of ${MAX_CHARACTERS} characters; start a new one`,
    )
  }

  #remember({ turn, prompt, answer }: Turn): void {
    this.#history.push({ role: 'user', content: prompt }, { role: 'assistant', content: answer })
    this.#room -= prompt.length + answer.length
    this.#latest = turn
  }
}
