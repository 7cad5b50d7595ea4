// What a plugin would get, in a form that can be shown.

import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import type { Plugin } from 'cordis'
import type { PreviewFacts } from '../../config/composed.ts'
import {
  type ConfigEntry,
  type Expression,
  holdsExpression,
  INCLUDE_NAMES,
  isExpression,
  isGroup,
  isMap,
  isPlainMap,
  mapExpressions,
  variablesIn,
} from '../../config/entry.ts'
import { attempt } from '../../report/cause.ts'
import { mapSecrets, maskValue, secretsInConfig } from '../../report/secrets/data.ts'

type Standard = Partial<StandardJSONSchemaV1.Props> & Partial<StandardSchemaV1.Props>

/** An expression that only a start can run stays as it is written. */
export function evaluateEntry(
  options: ConfigEntry,
  plugin: Plugin | undefined,
  evaluate: (expression: Expression) => unknown,
  isSecret: (variable: string) => boolean,
): PreviewFacts {
  if (!plugin || isGroup(options) || INCLUDE_NAMES.includes(options.name)) return {}
  const standard: Standard = { ...plugin.Config?.['~standard'] }
  const derived = new Set<unknown>()
  const filled = mapExpressions(options.config, (expression) => {
    const value = evaluate(expression)
    const names = variablesIn(expression.__jsExpr).filter(isSecret)
    // A variable's own value is masked by the usual rules, which spare the rest of a URL.
    const isDerived = names.length > 0 && !names.some((name) => process.env[name] === value)
    if (isDerived && !isExpression(value))
      for (const text of secretsInConfig({ secret: value })) derived.add(text)
    return value
  })
  const result = holdsExpression(filled) ? undefined : attempt(() => standard.validate?.(filled))
  const value = result && 'value' in result && !result.issues ? result.value : filled
  // Only here are the schema and the derived values known. `maskComposed` masks the rest.
  const hide = (inner: unknown, isMarked: boolean, key: string): unknown =>
    key === '__jsExpr'
      ? inner
      : maskValue(inner, isMarked || derived.has(String(inner)), (text) => text)
  const masked = mapSecrets(value, hide, { schema: plugin.Config })
  return {
    config: { value: attempt(() => JSON.parse(JSON.stringify(masked, showable))) },
    schema: attempt(() => standard.jsonSchema?.input({ target: 'draft-07' })),
  }
}

/** What JSON would lose or empty is named by its kind. */
function showable(_key: string, value: unknown): unknown {
  if (typeof value === 'function') return '(a function)'
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value)))
    return `(${value})`
  return isMap(value) && !isPlainMap(value) && !isExpression(value)
    ? `(an instance of ${Object(value).constructor.name})`
    : value
}
