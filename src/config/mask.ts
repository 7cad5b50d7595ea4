// A config with its secrets masked, in the shape that it had.

import { mapSecrets, maskValue, type WalkOptions } from '../report/secrets/data.ts'
import { secretsAfterColon } from '../report/secrets/forms.ts'
import { isSecretName, MASK } from '../report/secrets/names.ts'
import type { Mask } from '../report/secrets/redactor.ts'
import type { ComposedEntry } from './composed.ts'
import { isMap, variablesIn } from './entry.ts'

/** These hold only names and switches, and a service may well be called `token`. */
const SHOWN_KEYS = ['id', 'name', 'inject', 'isolate']

export function maskComposed(entries: readonly ComposedEntry[], mask: Mask): ComposedEntry[] {
  return entries.map((entry) => {
    const { options, specifier, schema } = entry
    const masked = maskConfig(options, mask)
    const shown = Object.entries(options).filter(([key]) => SHOWN_KEYS.includes(key))
    const name = mask(String(options.name), { entry: options.name })
    return {
      ...entry,
      options: { ...(masked as object), ...Object.fromEntries(shown), name },
      specifier: mask(String(specifier), { entry: specifier }),
      schema: maskDefaults(schema, mask),
      entries: entry.entries && maskComposed(entry.entries, mask),
    }
  })
}

function maskConfig(config: unknown, mask: Mask, options?: WalkOptions): unknown {
  const maskText = (text: string): string => mask(text, { secrets: secretsAfterColon(text) })
  return mapSecrets(
    config,
    (value, isSecret, key) =>
      key === '__jsExpr'
        ? maskCode(String(value), mask, isSecret)
        : maskValue(value, isSecret, maskText),
    options,
  )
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
      ? [key, maskConfig(value, mask, { schema, isSecret: isSecretName(name, value) })]
      : [key, maskDefaults(value, mask, key.endsWith('Of') ? name : key)],
  )
  return Object.fromEntries(masked)
}
