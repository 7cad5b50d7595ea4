// Values in a config that do not reach the plugin as they were written.

import {
  type ConfigEntry,
  INCLUDE_NAMES,
  isExpression,
  isGroup,
  MAP_AS_KEY,
} from '../config/entry.ts'
import { type KeyPath, originOf, type Place, placeOf, positionOf } from '../config/place.ts'
import type { Problem } from '../report/problem.ts'
import { advise, type EntryRecord, type Failure } from './record.ts'

export function doubtfulValues(entries: readonly EntryRecord[]): Problem[] {
  return entries.flatMap(({ options, wasImported }) =>
    options && wasImported ? doubtsAbout(options) : [],
  )
}

/** It needs no running tree, so strict mode can ask before anything starts. */
export function doubtsAbout(options: ConfigEntry): Problem[] {
  const place = placeOf(options)
  // What these two hold is checked in the entries that it ends up in.
  if (!place || isGroup(options) || INCLUDE_NAMES.includes(options.name)) return []
  // In a merge, `{ port:81 }` deletes the key "port:81", and so leaves no value to look at.
  const deleted = (place.patched ?? [])
    .filter(({ path }) => path.reduce<unknown>((at, key) => Object(at)[key], options) === undefined)
    .map(({ path }): [KeyPath, unknown] => [path, null])
  const leaves = [...leavesOf(options.config, ['config']), ...deleted]
  return leaves.flatMap(([path, value]) => {
    const origin = (): Place => originOf(place, path)
    const misread = misreadKey(String(path.at(-1)), value, origin)
    const doubt =
      misread ??
      misreadBlock(value, origin) ??
      roundedInteger(value, origin) ??
      unexpandedReference(value) ??
      encrypted(value)
    if (!doubt) return []
    const entry = { specifier: options.name, optional: false, position: positionOf(origin()) }
    // A misread key holds a value, which may be a secret.
    const shown = misread ? path.slice(0, -1) : path
    return [advise(entry, { ...doubt, text: `${doubt.text} (at ${shown.join('.')})` })]
  })
}

function leavesOf(value: unknown, path: KeyPath): [KeyPath, unknown][] {
  if (isExpression(value)) return []
  if (typeof value !== 'object' || value === null) return [[path, value]]
  return Object.entries(value).flatMap(([key, inner]) => leavesOf(inner, [...path, key]))
}

function misreadKey(key: string, value: unknown, origin: () => Place): Failure | undefined {
  if (key === MAP_AS_KEY) {
    const hint = 'put quotes around all of it, or all that follows !!js'
    return { code: 'config-misread', text: 'is given a value that YAML reads as a map', hint }
  }
  if (value !== null || !key.includes(':')) return
  const afterKey = origin().text?.split(key).slice(1) ?? []
  // One that is written in quotes, or with a colon after it, was meant as a key.
  if (afterKey.length === 0 || afterKey.some((text) => /^(?:["']|\s*:)/.test(text))) return
  return {
    code: 'config-misread',
    text: 'is given a key and a value with no space after the colon, which YAML reads as one key',
    hint: 'add the space',
  }
}

/** On a line of its own under a key, `port:81` is text, and no map. A URL or an ARN is meant so. */
function misreadBlock(value: unknown, origin: () => Place): Failure | undefined {
  const pair = /^([a-z_][\w-]*):(?:\w+:\/\/|[^\s/:][^\s:]*(?:\s|$))/i
  const key = typeof value === 'string' && pair.exec(value)?.[1]
  if (!key) return
  const underKey = new RegExp(`\\w: *(?:#.*)?(?:\\r?\\n *(?:#.*)?)+${key}:\\S`)
  if (!underKey.test(origin().text ?? '')) return
  return {
    code: 'config-misread',
    text: 'is given a key and a value with no space after the colon, which YAML reads as text',
    hint: 'add the space, or put quotes around the text',
  }
}

function roundedInteger(value: unknown, origin: () => Place): Failure | undefined {
  if (!Number.isInteger(value) || Number.isSafeInteger(value)) return
  const size = Math.abs(value as number)
  // `1e18` is as large, and loses nothing.
  const written = origin().text?.match(/\d{16,}/g) ?? []
  if (!written.some((digits) => Number(digits) === size && digits !== String(size))) return
  return {
    code: 'config-integer-rounded',
    text: 'has an integer that is too large for a number, and is rounded',
    hint: 'put quotes around it',
  }
}

function unexpandedReference(value: unknown): Failure | undefined {
  if (typeof value !== 'string' || !value.includes('${')) return
  const names = Array.from(value.matchAll(/\$\{([A-Za-z_]\w*)[-+?:}]/g), ([, name]) => name!)
  const name = names.find((one) => Object.hasOwn(process.env, one))
  if (!name) return
  return {
    code: 'config-not-expanded',
    text: `gets "\${${name}}" as it is written, since a config expands no variables`,
    hint: `write !!js process.env.${name}`,
  }
}

function encrypted(value: unknown): Failure | undefined {
  if (typeof value !== 'string' || !/^encrypted:[\w+/=]{20}/.test(value)) return
  const hint = 'keep it in .env, where dotenvx decrypts it, and read it with !!js'
  return { code: 'env-encrypted', text: 'has a value that is still encrypted', hint }
}
