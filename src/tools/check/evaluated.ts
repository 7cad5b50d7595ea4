// For `config --evaluated` and the config's schema: what each plugin would get, in a form that can
// be shown. It works from the files, so it also helps with a config that is too faulty to mount.

import { dirname } from 'node:path'
import type { StandardJSONSchemaV1, StandardSchemaV1 } from '@standard-schema/spec'
import { Inject, type Plugin } from 'cordis'
import { composedEntries, type ComposedEntry, type EvaluatedEntry } from '../../config/composed.ts'
import {
  type ConfigEntry,
  holdsExpression,
  INCLUDE_NAMES,
  isExpression,
  isGroup,
  isMap,
  isPlainMap,
  mapExpressions,
  variablesIn,
} from '../../config/entry.ts'
import type { OutlineEntry } from '../../config/outline.ts'
import { folderUrl } from '../../config/path.ts'
import { placeOf } from '../../config/place.ts'
import { attempt } from '../../report/cause.ts'
import { mapSecrets, maskValue, secretsInConfig } from '../../report/secrets/data.ts'
import { secretsInValue } from '../../report/secrets/forms.ts'
import { isSecretName } from '../../report/secrets/names.ts'
import { waitFor } from '../../system/wait.ts'
import { importPlugin, fallbackUrlsOf } from '../../tree/imports/import-plugin.ts'
import { ImportQueue } from '../../tree/imports/import-queue.ts'
import type { CheckInput } from './expressions.ts'

type Standard = Partial<StandardJSONSchemaV1.Props> & Partial<StandardSchemaV1.Props>

export async function evaluatedTree(
  input: CheckInput,
  entries: readonly OutlineEntry[],
  timeout: number,
): Promise<ComposedEntry[]> {
  const { app } = input
  const fallbackUrls = fallbackUrlsOf(app.resolveFrom)
  const sources = { builtins: { ...app.builtins }, fallbackUrls, queue: new ImportQueue() }
  const facts: EvaluatedEntry[] = []
  const evaluating = entries.map(async ({ options, file, enabled }, index) => {
    const { name } = options
    if (!enabled || typeof name !== 'string' || isGroup(options) || INCLUDE_NAMES.includes(name))
      return
    const { plugin } = await importPlugin(name, folderUrl(dirname(file)), sources, placeOf(options))
    if (plugin) facts[index] = evaluateEntry(options, plugin, input)
  })
  await waitFor(Promise.all(evaluating), timeout)
  return composedEntries(app.config, entries, facts)
}

/** An expression that only a start can run stays as it is written. */
function evaluateEntry(options: ConfigEntry, plugin: Plugin, input: CheckInput): EvaluatedEntry {
  const { secrets, values } = input.env
  const isSecret = (name: string): boolean =>
    secrets.includes(name) || isSecretName(name) || secretsInValue(values[name] ?? '').length > 0
  const injects = Object.keys(Inject.resolve(options.inject, Inject.resolve(plugin.inject)))
  const standard: Standard = { ...plugin.Config?.['~standard'] }
  /** The texts that an expression has made from a secret. */
  const derived = new Set<unknown>()
  const filled = mapExpressions(options.config, (expression) => {
    const { value } = input.evaluate(expression, injects)
    const names = variablesIn(expression.__jsExpr).filter(isSecret)
    // A variable's own value is masked by the usual rules, which spare the rest of a URL.
    const isDerived = names.length > 0 && !names.some((name) => process.env[name] === value)
    if (isDerived && !isExpression(value))
      for (const text of secretsInConfig({ secret: value })) derived.add(text)
    return value
  })
  // The schema adds its defaults.
  const result = holdsExpression(filled) ? undefined : attempt(() => standard.validate?.(filled))
  const value = result && 'value' in result && !result.issues ? result.value : filled
  // Only here are the schema and the derived values known. `maskComposed` masks the rest.
  const hide = (inner: unknown, isMarked: boolean, key: string): unknown =>
    key === '__jsExpr'
      ? inner
      : maskValue(inner, isMarked || derived.has(String(inner)), (text) => text)
  const masked = mapSecrets(value, hide, { schema: plugin.Config })
  return {
    config: { value: attempt(() => JSON.parse(JSON.stringify(masked, nameUnprintable))) },
    schema: attempt(() => standard.jsonSchema?.input({ target: 'draft-07' })),
  }
}

/** What JSON would lose or empty is named by its kind. */
function nameUnprintable(_key: string, value: unknown): unknown {
  if (typeof value === 'function') return '(a function)'
  if (typeof value === 'bigint' || (typeof value === 'number' && !Number.isFinite(value)))
    return `(${value})`
  return isMap(value) && !isPlainMap(value) && !isExpression(value)
    ? `(an instance of ${Object(value).constructor.name})`
    : value
}
