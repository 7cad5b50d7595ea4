// Turns each KEY=VALUE into a change of an entry. No message quotes a value, which may be a secret.

import { isExpression, mapExpressions, variablesIn } from '../../config/entry.ts'
import type { KeyPath } from '../../config/place.ts'
import { parseYaml } from '../../config/read/yaml.ts'
import { type Change, changed, valueAt } from '../../edit/write/data.ts'
import { NotSaved } from '../../edit/write/files.ts'
import { attempt } from '../../report/cause.ts'
import { listSome } from '../../report/line.ts'

export interface Setting {
  /** It starts at the entry. */
  path: KeyPath
  text: string
}

/** `list[1].port` is `list.1.port`. Undefined if it is no setting. */
export function parseSetting(pair: string): Setting | undefined {
  const [, key, text] = /^([^=]*)=(.*)$/s.exec(pair) ?? []
  const keys = key?.replace(/\[(\d+)\]/g, '.$1').split('.')
  return keys?.every(Boolean) ? { path: ['config', ...keys], text: text! } : undefined
}

export function withSetting(options: object, { path, text }: Setting): object {
  return withChange(options, { path, value: valueOf(text, valueAt(options, path), path) })
}

/** A copy of an entry's options with the change. It refuses one that would lose something else. */
export function withChange(options: object, change: Change): object {
  const { path, value } = change
  const above = path.map((_, depth) => valueAt(options, path.slice(0, depth)))
  const replaced = isExpression(value) ? undefined : valueAt(options, path)
  const codes: string[] = []
  mapExpressions(above.find(isExpression) ?? replaced, ({ __jsExpr }) => codes.push(__jsExpr))
  if (codes.length > 0) {
    const names = [...new Set(codes.flatMap(variablesIn))]
    const remedy = names.length > 0 ? `set the variable ${listSome(names)}` : 'edit the expression'
    throw new NotSaved(`"${keyOf(path)}" is set by a !!js expression; ${remedy} instead`)
  }
  const list = above.findIndex(
    (one, depth) =>
      Array.isArray(one) && !(/^\d+$/.test(`${path[depth]}`) && Number(path[depth]) <= one.length),
  )
  if (list >= 0)
    throw new NotSaved(`"${keyOf(path.slice(0, list))}" is a list, and has no item "${path[list]}"`)
  return changed(options, change) as object
}

/** Undefined deletes the key. */
function valueOf(text: string, old: unknown, path: KeyPath): unknown {
  if (text === 'null') return undefined
  if (text.startsWith('!!js ') && !/^!!js +["']/.test(text)) return { __jsExpr: text.slice(5) }
  const [parsed] = attempt(() => parseYaml(text)) ?? []
  if (/^(?:!!js +)?(["']).*\1$/s.test(text)) return parsed ?? text
  if (typeof old === 'string') return text
  if (text === 'true' || text === 'false') return parsed
  // In place of a number, 0.50 is one too.
  const number =
    typeof old === 'number' ? text.replace(/(\.\d*?)0+$/, '$1').replace(/\.$/, '') : text
  if (Number.isFinite(parsed) && String(parsed) === number && Math.abs(Number(text)) < 2 ** 53)
    return parsed
  if (!/^(?:\[.*\]|\{.*:.*\}|\{\s*\})$/s.test(text)) return text
  if (parsed) return parsed
  throw new NotSaved(
    `the value of ${keyOf(path)} is no valid list or map; for text, put quotes around it, as in KEY='"…"'`,
  )
}

function keyOf(path: KeyPath): string {
  return path.slice(1).join('.') || String(path[0])
}
