import type { StopReason } from '../model.ts'

export type Finish = StopReason | 'tool_calls'

/** The spellings of `finish_reason` among vendors. */
const FINISHES: [Finish | undefined, RegExp][] = [
  // Some servers write "not yet" as text.
  [undefined, /^(?:null|none)$/i],
  ['end_turn', /^(?:stop(?:ped|_?sequence|_word)?|eo[gst](?:_token)?|end(?:_?turn|_of_\w+)?)$/i],
  ['end_turn', /^(?:completed?|finish(?:ed)?|done|normal|success)$/i],
  ['tool_calls', /^(?:tool|function)[_-]?(?:calls?|use)$/i],
  ['max_tokens', /^(?:(?:model_|max_)?length|max_(?:output_)?tokens|token_limit)$/i],
  ['max_tokens', /^model_context_window_exceeded$/i],
  ['refusal', /^(?:content_filter(?:ed|:.*)?|refusal|sensitive|guardrail_intervened)$/i],
  ['refusal', /^(?:safety|recitation|blocklist|prohibited_content|spii)$/i],
]
const FAILURES = new Map([
  ['abort', 'the server aborted it (finish_reason abort)'],
  [
    'insufficient_system_resource',
    'the server ran out of resources (insufficient_system_resource)',
  ],
])

/** Throws for a reason that it does not know, since vendors name their failures freely. */
export function finishOf(reason: unknown, quote: (text: string) => string): Finish | undefined {
  if (!reason) return undefined
  const text = typeof reason === 'string' ? reason : JSON.stringify(reason)
  const known = FINISHES.find(([, spellings]) => spellings.test(text))
  if (known) return known[0]
  const cause = FAILURES.get(text) ?? `the server ended it with finish_reason ${quote(text)}`
  throw new Error(`the model's answer was cut off: ${cause}`)
}
