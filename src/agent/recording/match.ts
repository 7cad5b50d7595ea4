import { MASK } from '../../report/secrets/names.ts'
import type { Message } from '../contracts.ts'
import { countWords, type RecordedTurn } from './format.ts'

const LEFT_OUT = 'left out'

/** Finds the recorded turn that answers a conversation. */
export class Matcher {
  /**
   * The latest run first, so that recording again replaces an answer. Within a run, in the order of
   * asking.
   */
  readonly #turns: RecordedTurn[]
  readonly #previous = new Map<RecordedTurn, RecordedTurn | undefined>()
  /** How many turns came before each in its conversation. */
  readonly #depth = new Map<RecordedTurn | undefined, number>()
  readonly #played = new Set<RecordedTurn>()

  constructor(turns: readonly RecordedTurn[]) {
    const lastLine = new Map(turns.map(({ run }, index) => [run, index]))
    this.#turns = turns.toSorted(
      (a, b) => lastLine.get(b.run)! - lastLine.get(a.run)! || a.turn - b.turn,
    )
    const byName = new Map(turns.map((turn) => [`${turn.run} ${turn.turn}`, turn]))
    for (const turn of this.#turns) {
      const previous = byName.get(`${turn.run} ${turn.after}`)
      this.#previous.set(turn, previous)
      this.#depth.set(turn, (this.#depth.get(previous) ?? -1) + 1)
    }
  }

  /**
   * A conversation that was recorded several times gets each answer in turn, and then the last one
   * again.
   */
  take(messages: readonly Message[]): RecordedTurn | undefined {
    const candidates = this.withPrompt(messages.at(-1)!.content)
    const without = (isLeftOut: (answer: Message) => boolean): Message[] =>
      messages.filter((_, at) => !messages[at | 1] || !isLeftOut(messages[at | 1]!))
    // A recording says which turns were in the history. One that failed or gave nothing may not be.
    const histories = [
      without(({ extra }) => extra === LEFT_OUT),
      without(
        ({ extra, content }) => extra === LEFT_OUT || (extra === undefined && content === ''),
      ),
    ]
    const matches =
      histories
        .map((history) => candidates.filter((turn) => this.#follows(turn, history)))
        .find((found) => found.length > 0) ?? []
    const exact = matches.filter((turn) => turn.promptWords === undefined)
    const best = exact.length > 0 ? exact : matches
    const latest = best.filter((turn) => turn.run === best[0]!.run)
    const turn = latest.find((candidate) => !this.#played.has(candidate)) ?? latest.at(-1)
    if (turn) this.#played.add(turn)
    return turn
  }

  /** To keep with the turn's answer, for later calls of `take`. */
  markOf(turn: RecordedTurn): string | undefined {
    const isIncomplete = turn.error !== undefined || turn.stop === 'refusal' || turn.answer === ''
    if (!isIncomplete) return undefined
    return [...this.#previous.values()].includes(turn) ? 'kept' : LEFT_OUT
  }

  withPrompt(prompt: string): RecordedTurn[] {
    return this.#turns.filter((turn) => hasPrompt(turn, prompt))
  }

  #follows(last: RecordedTurn, messages: readonly Message[]): boolean {
    // Without this, a prompt that was asked many times would have each of its histories compared.
    if (this.#depth.get(last) !== Math.floor(messages.length / 2)) return false
    let turn = last
    for (let at = messages.length - 2; at > 0; at -= 2) {
      const earlier = this.#previous.get(turn)!
      // A replayed answer is only a start of the recorded one if the client cancelled it sooner.
      if (
        !earlier.answer.startsWith(messages[at]!.content) ||
        !hasPrompt(earlier, messages[at - 1]!.content)
      )
        return false
      turn = earlier
    }
    return turn.after === undefined
  }
}

/**
 * Replay does not know the secrets of the recording, so a mask stands for any text of as many
 * words.
 */
function hasPrompt({ prompt: recorded, promptWords }: RecordedTurn, prompt: string): boolean {
  if (recorded === prompt) return true
  if (promptWords === undefined) return false
  const [first, ...rest] = recorded.split(MASK) as [string, ...string[]]
  const last = rest.pop()
  if (last === undefined || !prompt.startsWith(first) || !prompt.endsWith(last)) return false
  let end = first.length
  for (const part of rest) {
    const at = prompt.indexOf(part, end)
    if (at < 0) return false
    end = at + part.length
  }
  return end < prompt.length - last.length && countWords(prompt) === promptWords
}
