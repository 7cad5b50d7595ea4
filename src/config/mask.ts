// A config with its secrets masked, in the shape that it had.

import type { Mask } from '../report/redactor.ts'
import { isSecretName, MASK, secretsAfterColon } from '../report/secrets.ts'
import type { ComposedEntry } from './composed.ts'
import { isExpression, isMap, variablesIn } from './entry.ts'

/** These hold only names and switches, and a service may well be called `token`. */
const SHOWN_KEYS = ['id', 'name', 'inject', 'isolate']

export function maskComposed(entries: readonly ComposedEntry[], mask: Mask): ComposedEntry[] {
  return entries.map((entry) => {
    const name = mask(String(entry.options.name), { entry: entry.options.name })
    const options = Object.entries(entry.options).map(([key, value]) =>
      SHOWN_KEYS.includes(key) ? [key, value] : maskMember(key, value, mask),
    )
    return {
      ...entry,
      options: { ...Object.fromEntries(options), name },
      specifier: mask(String(entry.specifier), { entry: entry.specifier }),
      schema: maskDefaults(entry.schema, mask),
      entries: entry.entries && maskComposed(entry.entries, mask),
    }
  })
}

function maskValue(value: unknown, mask: Mask, isSecret = false): unknown {
  if (isExpression(value)) return { __jsExpr: maskCode(value.__jsExpr, mask, isSecret) }
  if (Array.isArray(value)) return value.map((item) => maskValue(item, mask, isSecret))
  if (isMap(value))
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => maskMember(key, item, mask, isSecret)),
    )
  if (typeof value === 'string') return isSecret && value ? MASK : maskText(value, mask)
  return isSecret && typeof value === 'number' ? MASK : value
}

function maskMember(key: string, value: unknown, mask: Mask, isSecret = false): [string, unknown] {
  // YAML reads `{ password:hunter2 }` as one key with no value.
  if (value === null && key.includes(':'))
    return [isSecret ? key.replace(/:.+/s, `:${MASK}`) : maskText(key, mask), null]
  const isSecretKey = isSecretName(key, typeof value === 'string' ? value : '')
  return [key, maskValue(value, mask, isSecret || isSecretKey)]
}

function maskText(text: string, mask: Mask): string {
  const hide = (shown: string, secret: string): string => shown.replace(`:${secret}`, `:${MASK}`)
  return mask(secretsAfterColon(text).reduce(hide, text))
}

/** A quoted text is a secret too under a secret's key, or in `process.env.API_KEY ?? 'abc'`. */
function maskCode(code: string, mask: Mask, isSecret: boolean): string {
  const hasFallback =
    /^[\w.[\]'"]+\s*(?:\?\?|\|\|)/.test(code) &&
    variablesIn(code).some((name) => isSecretName(name))
  const quoted = /(?<!env\[)(['"`])((?:\\.|(?!\1)[^\\])*)\1|env\[.*?\]/gs
  return code.replace(quoted, (whole, quote?: string, text?: string) =>
    quote ? quote + ((isSecret || hasFallback) && text ? MASK : mask(text!)) + quote : whole,
  )
}

/** A default in a plugin's schema may have come from the environment. */
function maskDefaults(schema: unknown, mask: Mask, name = ''): unknown {
  if (Array.isArray(schema)) return schema.map((one) => maskDefaults(one, mask, name))
  if (!isMap(schema)) return schema
  const masked = Object.entries(schema).map(([key, value]) =>
    key === 'default' && name !== 'properties'
      ? [key, maskValue(value, mask, isSecretName(name))]
      : [key, maskDefaults(value, mask, key.endsWith('Of') ? name : key)],
  )
  return Object.fromEntries(masked)
}
