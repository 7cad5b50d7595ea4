// Masks the secrets in the tree that the `config` command shows.

import { mapSecrets, maskValue, type WalkOptions } from '../report/secrets/data.ts'
import { secretsAfterColon } from '../report/secrets/forms.ts'
import { isSecretName } from '../report/secrets/names.ts'
import type { Mask } from '../report/secrets/redactor.ts'
import type { ComposedEntry } from './composed.ts'
import { isMap, variablesIn } from './entry.ts'

/** These hold no secrets, but may name a service such as `token`, which would be masked. */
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

/** Masks the string literals of an expression: all of them in `process.env.API_KEY ?? 'abc'`. */
function maskCode(code: string, mask: Mask, isUnderSecretKey: boolean): string {
  const hasFallback = /^[\w.[\]'"]+\s*(?:\?\?|\|\|)/.test(code)
  const isSecret =
    isUnderSecretKey || (hasFallback && variablesIn(code).some((name) => isSecretName(name)))
  const literalOrEnvIndex = /(?<!env\[)(['"`])((?:\\.|(?!\1)[^\\])*)\1|env\[.*?\]/gs
  return code.replace(literalOrEnvIndex, (whole, quote?: string, text?: string) =>
    quote ? `${quote}${maskValue(text, isSecret, mask) as string}${quote}` : whole,
  )
}

/** A default in a plugin's schema may have come from the environment. */
function maskDefaults(schema: unknown, mask: Mask, name = ''): unknown {
  if (Array.isArray(schema)) return schema.map((one) => maskDefaults(one, mask, name))
  if (!isMap(schema)) return schema
  const masked = Object.entries(schema).map(([key, value]) => {
    // Under `properties`, "default" is the name of a setting.
    if (key === 'default' && name !== 'properties')
      return [key, maskConfig(value, mask, { schema, isSecret: isSecretName(name, value) })]
    // The branches of `anyOf`, `oneOf` and `allOf` describe the same setting.
    return [key, maskDefaults(value, mask, key.endsWith('Of') ? name : key)]
  })
  return Object.fromEntries(masked)
}
