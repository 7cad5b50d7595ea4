// The kinds of value that both an app's fields and our own settings use. Every start reads the
// settings, so this file imports none of the code for declarations.

import { didYouMean } from '../../report/suggest.ts'

export interface ValueType<T> {
  type: string
  /** What a good value is. It follows "must be". */
  expects: string
  /** Its JSON Schema. */
  json: Record<string, unknown>
  /** Gives undefined for bad text. */
  parse(text: string): T | undefined
  hint?(text: string): string | undefined
  /** Writes a default as text. Defaults to `String`. */
  format?(value: T): string
}

export const FLAG_TYPE: ValueType<boolean> = {
  type: 'flag',
  expects: 'true or false (or 1/0, yes/no, on/off)',
  json: { type: 'boolean' },
  parse(text) {
    if (/^(?:1|true|yes|on)$/i.test(text.trim())) return true
    if (/^(?:0|false|no|off)$/i.test(text.trim())) return false
  },
}

export function textType(pattern?: RegExp): ValueType<string> {
  return {
    type: 'text',
    expects: pattern ? `text that matches ${pattern}` : 'text',
    json: { type: 'string', pattern: pattern?.source },
    // `test` would keep state for a pattern with the `g` flag.
    parse: (text) => (!pattern || text.search(pattern) >= 0 ? text : undefined),
  }
}

export function enumType<const Choice extends string>(
  choices: readonly Choice[],
): ValueType<Choice> {
  return {
    type: 'enum',
    expects: `one of ${choices.join(', ')}`,
    json: { type: 'string', enum: choices },
    parse: (text) => choices.find((choice) => choice === text),
    hint: (text) => didYouMean(text, choices),
  }
}
