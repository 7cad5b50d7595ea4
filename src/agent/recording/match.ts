import { MASK } from '../../report/secrets/names.ts'
import type { Message } from '../contracts.ts'
import { countWords, type RecordedTurn } from './format.ts'

/** A recorded turn, linked to the one before it in its conversation. */
interface LinkedTurn extends RecordedTurn {
  previous?: LinkedTurn
  historyLength: number
  wasPlayed?: boolean
  /** Whether a later recorded turn has this one in its history. */
  hasNext?: boolean
}

interface HistoryItem {
  prompt: string
  answer: string
}

/** Finds the recorded turn that answers a conversation. */
export class Matcher {
  /** The latest run comes first, so that recording again replaces an answer. */
  readonly #turns: LinkedTurn[]

  constructor(turns: readonly RecordedTurn[]) {
    const lastLineOfRun = new Map(turns.map(({ run }, index) => [run, index]))
    const sorted = turns.toSorted(
      (a, b) => lastLineOfRun.get(b.run)! - lastLineOfRun.get(a.run)! || a.turn - b.turn,
    )
    const byId = new Map<string, LinkedTurn>()
    this.#turns = sorted.map((turn) => {
      const previous = byId.get(`${turn.run} ${turn.after}`)
      if (previous) previous.hasNext = true
      const linked = { ...turn, previous, historyLength: previous ? previous.historyLength + 1 : 0 }
      byId.set(`${turn.run} ${turn.turn}`, linked)
      return linked
    })
  }

  /** A conversation that was recorded several times gets each answer once, and then the last. */
  take(messages: readonly Message[]): LinkedTurn | undefined {
    const candidates = this.withPrompt(messages.at(-1)!.content)
    const history: HistoryItem[] = []
    for (let at = 0; at + 1 < messages.length; at += 2)
      history.push({ prompt: messages[at]!.content, answer: messages[at + 1]!.content })
    let matches = candidates.filter((turn) => hasHistory(turn, history))
    if (matches.length === 0) {
      // Recordings of earlier releases left a turn without an answer out of the history.
      const answered = history.filter(({ answer }) => answer !== '')
      matches = candidates.filter((turn) => hasHistory(turn, answered))
    }
    const unmasked = matches.filter((turn) => turn.promptWords === undefined)
    if (unmasked.length > 0) matches = unmasked
    const ofLatestRun = matches.filter((turn) => turn.run === matches[0]!.run)
    const turn = ofLatestRun.find(({ wasPlayed }) => !wasPlayed) ?? ofLatestRun.at(-1)
    if (turn) turn.wasPlayed = true
    return turn
  }

  withPrompt(prompt: string): LinkedTurn[] {
    return this.#turns.filter((turn) => hasPrompt(turn, prompt))
  }
}

function hasHistory(last: LinkedTurn, history: readonly HistoryItem[]): boolean {
  if (last.historyLength !== history.length) return false
  let turn = last
  for (const { prompt, answer } of history.toReversed()) {
    turn = turn.previous!
    // If the client cancelled the replay, it has only the start of the recorded answer.
    if (!turn.answer.startsWith(answer) || !hasPrompt(turn, prompt)) return false
  }
  return turn.after === undefined
}

/** A replay does not know the recording's secrets, so a mask matches any text of as many words. */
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
