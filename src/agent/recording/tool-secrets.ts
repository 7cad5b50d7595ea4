import type { Redactor } from '../../report/redactor.ts'
import { isSecretName, MASK, secretSpans } from '../../report/secrets.ts'
import type { Update } from '../frontend.ts'
import { isMap } from '../text.ts'

/** Not parsed, since a result or a model's arguments may be cut off, or only partly JSON. */
const JSON_FIELD = /("([\w.-]{1,100})"\s*:\s*")((?:[^"\\]|\\.){1,16384})/g

/**
 * Masks what a tool's input or result has under a key such as `password`. `redactor` learns those
 * values, since a prompt or an answer may repeat them.
 */
export function maskSecretFields(update: Update, redactor: Redactor): Update {
  function hide(key: string, value: string): string {
    // What is under a plain `key` is more often a word that the answer needs.
    const isSecretInProse = secretSpans(`${key}=a-value`).length > 0
    if (isSecretInProse) redactor.addConfig({ [key]: value })
    return MASK
  }

  function inText(text: string): string {
    return text.replace(JSON_FIELD, (field, start: string, key: string, value: string) =>
      isSecretName(key, value) ? start + hide(key, value) : field,
    )
  }

  function inValue(value: unknown, secretKey?: string): unknown {
    if (Array.isArray(value)) return value.map((item) => inValue(item, secretKey))
    if (isMap(value)) {
      const entries = Object.entries(value).map(([key, item]) => {
        const isSecret = isSecretName(key, typeof item === 'string' ? item : '')
        return [key, inValue(item, isSecret ? key : secretKey)]
      })
      return Object.fromEntries(entries)
    }
    if (typeof value !== 'string' && typeof value !== 'number') return value
    if (secretKey) return hide(secretKey, String(value))
    return typeof value === 'string' ? inText(value) : value
  }

  if (update.type === 'call') return { ...update, input: inValue(update.input) }
  if (update.type !== 'status') return update
  return { ...update, output: update.output && inText(update.output) }
}
