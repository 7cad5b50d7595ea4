// The lines of a saved session. A turn has one for its prompt, one for each call and one for its
// end, so a kill or a damaged line costs only that part.

import { createHash } from 'node:crypto'
import type { ResourceLink, TextResourceContents } from '@agentclientprotocol/sdk'
import { attempt } from '../../report/cause.ts'
import { mapSecrets } from '../../report/secrets/data.ts'
import { secretsInValue } from '../../report/secrets/forms.ts'
import { isPlainWord, MASK } from '../../report/secrets/names.ts'
import type { Redactor } from '../../report/secrets/redactor.ts'
import { spellingsOf } from '../../report/secrets/values.ts'
import { parseJson } from '../../system/state.ts'
import type { Message } from '../contracts.ts'
import { areUpdates } from '../recording/format.ts'
import type { TurnPart, TurnResult } from '../turn.ts'

const VERSION = 2
const TITLE_LENGTH = 80

/**
 * A secret is saved as `***{NAME#digest}`, with no name if no variable holds it, and as `***{#}` if
 * only a part of it is there. Version 1 has `***{NAME:length}`, for plain words only. `***{}` stands
 * for a written `***{`.
 */
const PLACEHOLDER = /\*\*\*\{(?:\w*#[\da-f]*|\w+:\d+)?\}/g

export type PromptBlock =
  | { type: 'text'; text: string }
  | ({ type: 'resource_link' } & ResourceLink)
  | { type: 'resource'; resource: TextResourceContents }

export type SavedTurn = TurnResult & { prompt: PromptBlock[] }
/** A turn's first part has its prompt. */
export type SavedPart = TurnPart & { prompt?: PromptBlock[] }

export interface Line {
  /** These three are only on a turn's first line, and the first two on the session's too. */
  cordisSession?: number
  cwd?: string
  title?: string
  /** Shared by the lines of one turn. */
  turnId?: string
  part?: SavedPart
  /** Version 1 has a whole turn on each line. */
  turn?: Pick<TurnPart, 'updates'> & { prompt: string; exchange?: [Message, Message] }
}

/** The line as it is written, with no known secret in it. */
export function formatLine({ cwd, title, turnId, part }: Line, redactor: Redactor): string {
  const names = new Map(knownSpellings(redactor).map(([name, spelling]) => [spelling, name]))
  const mask = redactor.exactMasker({
    maskFor: (secret) => (names.has(secret) ? placeholder(names.get(secret)!, secret) : '***{#}'),
  })
  return JSON.stringify({
    cordisSession: cwd && VERSION,
    cwd,
    title: title && redactor.mask(title).slice(0, TITLE_LENGTH),
    turnId,
    part: mapTexts(part, (text) => mask(text.replaceAll('***{', '***{}'))),
  })
}

/**
 * A secret comes back while it is still known, under the same name. Without `withSecrets` only plain words do,
 * such as the key `ollama`, since those are ordinary text too.
 */
export function parseTurns(text: string, redactor: Redactor, withSecrets: boolean): SavedTurn[] {
  const known = new Map([['***{}', '***{']])
  for (const [name, spelling] of knownSpellings(redactor)) {
    if (isPlainWord(spelling)) known.set(`***{${name}:${spelling.length}}`, spelling)
    if (isPlainWord(spelling) || withSecrets) known.set(placeholder(name, spelling), spelling)
  }
  const restore = (saved: string): string =>
    saved.replace(PLACEHOLDER, (one) => known.get(one) ?? MASK)
  const turns = new Map<unknown, SavedTurn>()
  for (const [index, json] of text.split('\n').entries()) {
    const line: Line = Object(parseJson(json))
    if (line.cordisSession! > VERSION)
      throw new Error('a later release has saved this session; upgrade cordis-boot')
    const parts = attempt(() => partsOf(mapTexts(line, restore))) ?? []
    for (const part of parts) addPart(turns, line.turnId ?? index, part)
  }
  return [...turns.values()]
}

/** Throws, or returns none, for a damaged line. */
function partsOf({ part, turn }: Line): SavedPart[] {
  if (!turn) return [part!].filter(isValid)
  const [{ steps = [] } = {}, answer] = turn.exchange ?? []
  const parts: SavedPart[] = [
    { prompt: [{ type: 'text', text: turn.prompt }], updates: turn.updates },
    ...steps.flatMap(({ calls, ...reply }) =>
      calls.map((call, index) => ({ updates: [], call, ...(index === 0 && { reply }) })),
    ),
    { updates: [], answer, isLeftOut: !answer },
  ]
  return parts.every(isValid) ? parts : []
}

function isValid({ prompt = [], updates, reply, call, answer }: SavedPart): boolean {
  const texts = [
    ...prompt.map((block) => {
      if (block.type === 'text') return block.text
      return block.type === 'resource_link' ? block.uri : block.resource.text
    }),
    ...(call ? [call.id, call.name, call.arguments, call.result] : []),
    ...[reply, answer].map((message) => (message ? message.content : '')),
  ]
  return areUpdates(updates) && texts.every((text) => typeof text === 'string')
}

/** A turn whose end was not saved has an empty answer, as a cancelled one has. */
function addPart(turns: Map<unknown, SavedTurn>, id: unknown, part: SavedPart): void {
  const { prompt, updates, reply, call, answer, isLeftOut } = part
  if (prompt) turns.set(id, { prompt, updates: [], steps: [], answer: { content: '' } })
  const turn = turns.get(id)
  if (!turn) return
  for (const update of updates) turn.updates.push(update)
  if (reply) turn.steps.push({ ...reply, calls: [] })
  if (call) turn.steps.at(-1)?.calls.push(call)
  Object.assign(turn, answer && { answer }, { isLeftOut })
}

/** Each way in which a text may hold a known value, or a secret inside it. Variables come last. */
function knownSpellings(redactor: Redactor): [name: string, spelling: string][] {
  const sources = redactor.secrets()
  const unnamed = sources.flatMap(({ values = [] }) => values.map((value) => ['', value] as const))
  const ofApp = sources.flatMap(({ variables = [] }) => variables)
  return [...unnamed, ...Object.entries(process.env), ...ofApp]
    .filter(([name]) => /^\w*$/.test(name))
    .flatMap(([name, value = '']) =>
      [value, ...secretsInValue(value)]
        .flatMap(spellingsOf)
        .map((one): [string, string] => [name, one]),
    )
}

/** The digest keeps a new value out of the old one's place. It is short, to say little of the secret. */
function placeholder(name: string, secret: string): string {
  return `***{${name}#${createHash('sha256').update(secret).digest('hex').slice(0, 4)}}`
}

function mapTexts<T>(data: T, change: (text: string) => string): T {
  return mapSecrets(data, (value) => (typeof value === 'string' ? change(value) : value)) as T
}
