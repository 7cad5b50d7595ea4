// The tree as the `config` command shows it: one nested list that loads from the config's folder,
// with its secrets masked.

import { dirname, resolve } from 'node:path'
import { groupBy } from '../report/collections.ts'
import type { Position } from '../report/problem.ts'
import { mapSecrets, maskValue, type WalkOptions } from '../report/secrets/data.ts'
import { secretsAfterColon } from '../report/secrets/forms.ts'
import { isSecretName } from '../report/secrets/names.ts'
import type { Mask } from '../report/secrets/redactor.ts'
import { AFTER_PRELUDE } from './boilerplate.ts'
import { type ConfigEntry, INCLUDE_NAMES, isGroup, isMap, variablesIn } from './entry.ts'
import { idOf, type OutlineEntry } from './outline.ts'
import { findFile, pathFrom } from './path.ts'
import { originsOf, placeOf, positionOf } from './place.ts'

export interface ComposedEntry {
  /** The id that a patch would use, such as `west:api`. */
  id?: string
  source: Position
  /** Its keys, without the entries that it holds. */
  options: ConfigEntry
  /** Each value that a patch gave or deleted. */
  patched: { path: string[]; source: Position }[]
  /** The file of an include, which is shown as a group. */
  included?: string
  entries?: ComposedEntry[]
  /** Its plugin, as its own file spells it. */
  specifier: string
  /** The JSON Schema of its plugin's `Config`, once that has been imported. */
  schema?: unknown
}

/** What `config --evaluated` learns by importing an entry's plugin. */
export interface EvaluatedEntry extends Pick<ComposedEntry, 'schema'> {
  /** What its plugin would get. */
  config?: { value: unknown }
}

/** `evaluated` has one item for each entry. */
export function composedEntries(
  config: string,
  entries: readonly OutlineEntry[],
  evaluated: readonly EvaluatedEntry[] = [],
): ComposedEntry[] {
  const childrenOf = groupBy(entries.entries(), ([, { parent }]) => parent)
  const byId = groupBy(entries, ({ options }) => options.id)
  const takenIds = new Set(byId.keys())

  /** Two files may use the same id, but one list may not. So `api` in `west` becomes `west-api`. */
  function uniqueId(entry: OutlineEntry): string | undefined {
    const { options, scope } = entry
    if (scope.length === 0 || byId.get(options.id)!.length === 1) return options.id
    const stem = idOf(entry)!.replaceAll(':', '-')
    let id = stem
    for (let number = 2; takenIds.has(id); number++) id = `${stem}-${number}`
    takenIds.add(id)
    return id
  }

  function compose([index, entry]: [number, OutlineEntry]): ComposedEntry {
    const { included } = entry
    const { config: evaluatedConfig, schema } = evaluated[index] ?? {}
    const hasEntries = included !== undefined || isGroup(entry.options)
    let options = optionsFrom(dirname(config), entry)
    // The id and the name come first.
    if (options.id) options = Object.assign({ id: '', name: '' }, options, { id: uniqueId(entry) })
    if (evaluatedConfig) options.config = evaluatedConfig.value
    if (hasEntries) delete options.config
    return {
      id: idOf(entry),
      source: positionOf(placeOf(entry.options)!),
      options,
      patched: patchedValues(entry),
      included,
      specifier: entry.options.name,
      schema,
      entries: hasEntries ? (childrenOf.get(entry) ?? []).map(compose) : undefined,
    }
  }

  return (childrenOf.get(undefined) ?? []).map(compose)
}

export function flattenComposed(entries: readonly ComposedEntry[]): ComposedEntry[] {
  return entries.flatMap((entry) => [entry, ...flattenComposed(entry.entries ?? [])])
}

/** The values that patches gave an entry, without those that a later patch has replaced. */
function patchedValues({ options }: OutlineEntry): ComposedEntry['patched'] {
  const place = placeOf(options)!
  const originOf = originsOf(place)
  return (place.patched ?? [])
    .filter((patched) => originOf(patched.path).patched === patched)
    .map(({ path, value }) => ({ path, source: positionOf(value) }))
}

/** A copy of the entry's options, with paths that start at `folder`. */
function optionsFrom(folder: string, { options, file, included }: OutlineEntry): ConfigEntry {
  const copy = { ...options }
  const { name, config } = options
  if (included) {
    copy.name = 'cordis:group'
    delete copy[AFTER_PRELUDE]
  } else if (INCLUDE_NAMES.includes(name) && isMap(config) && typeof config.path === 'string') {
    copy.config = { ...config, path: pathFrom(folder, findFile(config.path, [dirname(file)])) }
  } else if (typeof name === 'string' && name.startsWith('.') && dirname(file) !== folder) {
    copy.name = pathFrom(folder, resolve(dirname(file), name))
  }
  return copy
}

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
