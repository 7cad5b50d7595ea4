// The entries of a config in the loader's form, and the values in them.

import type { ProblemCode } from '../report/codes.ts'
import { type Problem, problem, type ProblemDetails } from '../report/problem.ts'
import { inside, type KeyPath, type Place, positionOf, setPlace } from './place.ts'

/** The loader's form of `!!js`, which it evaluates when the entry starts. */
export interface Expression {
  __jsExpr: string
}

/** YAML reads `!!js a ? b : c` and `{{ a }}` as a map whose key is a map. This is that key. */
export const MAP_AS_KEY = '[object Object]'

export const QUOTE_EXPRESSION = 'put quotes around all that follows !!js'

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** A map that is neither an expression nor an instance of a class. */
export function isPlainMap(value: unknown): value is Record<string, unknown> {
  const prototype: unknown = isMap(value) && Object.getPrototypeOf(value)
  return (prototype === Object.prototype || prototype === null) && !isExpression(value)
}

export function holdsExpression(
  value: unknown,
  matches = (_code: string): boolean => true,
): boolean {
  if (isExpression(value)) return matches(value.__jsExpr)
  if (typeof value !== 'object' || value === null) return false
  return Object.values(value).some((inner) => holdsExpression(inner, matches))
}

/** A copy of `value`, with each expression replaced. */
export function mapExpressions(value: unknown, replace: (found: Expression) => unknown): unknown {
  if (isExpression(value)) return replace(value)
  if (Array.isArray(value)) return value.map((item) => mapExpressions(item, replace))
  if (!isMap(value)) return value
  return Object.fromEntries(
    Object.entries(value).map(([key, inner]) => [key, mapExpressions(inner, replace)]),
  )
}

/** The variables that an expression names. */
export function variablesIn(code: string): string[] {
  return Array.from(code.matchAll(/\benv\W{1,3}(\w+)/g), ([, name]) => name!)
}

export function isExpression(value: unknown): value is Expression {
  return isMap(value) && '__jsExpr' in value
}

/** The keys of an entry, apart from its id and its name. In a patch, each replaces that key. */
export interface EntryKeys {
  config?: unknown
  group?: boolean | null
  disabled?: boolean | Expression | null
  optional?: boolean | null
  mayWait?: boolean | null
  inject?: readonly string[] | Record<string, unknown> | null
  isolate?: Record<string, unknown> | null
  intercept?: Record<string, unknown> | null
  label?: string | null
  /** Tools mark their own keys with $ or _. */
  [key: `${'$' | '_'}${string}`]: unknown
}

/** An entry of a config, in the loader's form. It may have keys that the loader ignores. */
export interface ConfigEntry extends EntryKeys, Record<string, unknown> {
  id?: string
  name: string
}

/** A problem without its subject and its place. The text follows the subject: "has no name". */
export interface Fault extends Pick<ProblemDetails, 'hint' | 'severity'> {
  code: ProblemCode
  text: string
  /** The keys that lead from the subject to the value at fault, if it has a position of its own. */
  at?: KeyPath
  /** The id that the `plugin` tool takes to get rid of it. */
  id?: string
}

/** The id of the include that `boot` adds to mount the config. */
export const ROOT_ID = 'root'

export const INCLUDE_NAMES: readonly string[] = [
  'cordis:include',
  '@cordisjs/plugin-include',
  '@deepseek-ai/cordis-plugin-include',
]
export const GROUP_NAMES: readonly string[] = [
  'cordis:group',
  '@cordisjs/plugin-group',
  '@deepseek-ai/cordis-plugin-group',
]

/** `- bundle: NAME`, in a patch file or in the app's own config. */
export function isBundleItem(item: unknown): item is { bundle: unknown; patches?: unknown } {
  return isMap(item) && 'bundle' in item && !('name' in item) && !('id' in item)
}

export const MISPLACED_BUNDLE: Fault = {
  code: 'patch-invalid',
  text: 'names a bundle, which is not allowed here',
  hint: "move it to a patch file, or to the top of the app's own config",
}

export function isGroup(entry: ConfigEntry): boolean {
  return GROUP_NAMES.includes(entry.name) || (entry.group === true && Array.isArray(entry.config))
}

/** The entries directly inside a group; none for any other entry. */
export function membersOf(entry: ConfigEntry): ConfigEntry[] {
  return isGroup(entry) && Array.isArray(entry.config) ? (entry.config as ConfigEntry[]) : []
}

export function withMembers(entries: readonly ConfigEntry[]): ConfigEntry[] {
  return entries.flatMap((entry) => [entry, ...withMembers(membersOf(entry))])
}

export function problemAt(place: Place, subject: string, fault: Fault): Problem {
  const { code, text, at = [], ...details } = fault
  const message = `${subject} ${text}`
  const position = positionOf(inside(place, ...at))
  return problem(code, { ...details, message, position, patchOrigin: place.patchOrigin })
}

/** A problem whose subject is the entry's name, if it has one. */
export function entryProblem(place: Place, { name }: { name?: unknown }, fault: Fault): Problem {
  if (!isName(name)) return problemAt(place, 'this entry', fault)
  return { ...problemAt(place, name, fault), entry: name }
}

export function isName(value: unknown): value is string {
  return typeof value === 'string' && value.trim() !== ''
}

/** Copies that know their places. The loader changes entries, and an alias may share an item. */
export function copyEntries(
  items: readonly unknown[],
  list: Place,
  problems: Problem[],
  { skipsBundles = false } = {},
): ConfigEntry[] {
  return items.flatMap((item, index) => {
    const place = inside(list, index)
    if (skipsBundles && isBundleItem(item)) return []
    if (!isMap(item)) {
      problems.push(problemAt(place, 'this entry', notAMap(item)))
      return []
    }
    const entry = { ...item } as ConfigEntry
    setPlace(entry, place)
    if (typeof item.id === 'number') entry.id = String(item.id)
    if (isGroup(entry)) entry.config = copyMembers(entry.config, inside(place, 'config'), problems)
    return [entry]
  })
}

/** A group's config that is not a list stays as it is, for `checkEntries` to report. */
export function copyMembers(config: unknown, place: Place, problems: Problem[]): unknown {
  return Array.isArray(config) ? copyEntries(config, place, problems) : (config ?? [])
}

export function invalidEntry(text: string, hint?: string): Fault {
  return { code: 'entry-invalid', text, hint }
}

function notAMap(item: unknown): Fault {
  if (item === null) return invalidEntry('is empty', 'remove the stray "-"')
  const text = typeof item === 'string' ? item.slice(0, 200) : ''
  if (text.includes(':\u00a0')) return invalidEntry('has a no-break space after its key')
  // Quote only what looks like a specifier, since other text could be a misplaced secret.
  const [, specifier = './plugin.js'] = /^(?:name:)?([\w@:./-]*[/.-][\w@./-]*)$/.exec(text) ?? []
  return invalidEntry('is not a map', `write "- name: ${specifier}"`)
}
