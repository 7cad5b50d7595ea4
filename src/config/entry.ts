import type { ProblemCode } from '../report/codes.ts'
import { type Problem, problem } from '../report/problem.ts'
import { inside, type Place, positionOf, setPlace } from './place.ts'

/** The loader's form of `!!js`, which it evaluates when the entry starts. */
export interface Expression {
  __jsExpr: string
}

/** YAML takes `!!js a ? b : c` and `{{ a }}` for maps whose key is a map, and gives this key. */
export const MAP_AS_KEY = '[object Object]'

export const QUOTE_EXPRESSION = 'put quotes around all that follows !!js'

export function isMap(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** Neither an expression nor, in a patch from code, an instance of a class. */
export function isPlainMap(value: unknown): value is Record<string, unknown> {
  const prototype: unknown = isMap(value) && Object.getPrototypeOf(value)
  return (prototype === Object.prototype || prototype === null) && !isExpression(value)
}

export function holdsExpression(value: unknown, fits = (_code: string): boolean => true): boolean {
  if (isExpression(value)) return fits(value.__jsExpr)
  if (typeof value !== 'object' || value === null) return false
  return Object.values(value).some((inner) => holdsExpression(inner, fits))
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

/** An entry of a config, in the loader's form. Tools may add keys of their own. */
export interface ConfigEntry {
  id?: string
  name: string
  config?: unknown
  group?: boolean | null
  disabled?: boolean | Expression | null
  optional?: boolean | null
  mayWait?: boolean | null
  inject?: string[] | Record<string, unknown> | null
  [key: string]: unknown
}

/** What is wrong with an entry, in words that follow its name. */
export interface Fault {
  code: ProblemCode
  text: string
  hint?: string
  /** The id that the `plugin` tool takes to get rid of it. */
  id?: string
}

/** The id of the include through which `boot` mounts the config. It is no entry of the user's. */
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
  text: 'names a bundle where none can be applied',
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

export function problemAt(
  place: Place,
  entry: string | undefined,
  subject: string,
  { code, text, hint, id }: Fault,
): Problem {
  const position = positionOf(place)
  return problem(code, {
    message: `${subject} ${text}`,
    hint,
    entry,
    position,
    layer: place.layer,
    id,
  })
}

/** Fresh entries that know their places. The loader changes entries, and aliases may share them. */
export function copyEntries(
  items: readonly unknown[],
  list: Place,
  problems: Problem[],
  takesBundles = false,
): ConfigEntry[] {
  return items.flatMap((item, index) => {
    const place = inside(list, index)
    if (isBundleItem(item) && takesBundles) return []
    if (!isMap(item)) {
      problems.push(problemAt(place, undefined, 'this entry', notAMap(item)))
      return []
    }
    const entry = { ...item } as ConfigEntry
    setPlace(entry, place)
    if (typeof item.id === 'number') entry.id = String(item.id)
    if (isGroup(entry)) entry.config = copyMembers(entry.config, inside(place, 'config'), problems)
    return [entry]
  })
}

/** A config that is no list is left for the entry's own check to name. */
export function copyMembers(config: unknown, place: Place, problems: Problem[]): unknown {
  return Array.isArray(config) ? copyEntries(config, place, problems) : (config ?? [])
}

function notAMap(item: unknown): Fault {
  if (item === null)
    return { code: 'entry-invalid', text: 'is empty', hint: 'remove the stray "-"' }
  if (typeof item === 'string' && item.includes(':\u00a0'))
    return { code: 'entry-invalid', text: 'has a no-break space after its key' }
  // Only what looks like a specifier is quoted; other text could be a misplaced secret.
  const specifier =
    typeof item === 'string'
      ? /^(?:name:)?([\w@:./-]*[/.-][\w@./-]*)$/.exec(item.slice(0, 200))?.[1]
      : undefined
  return {
    code: 'entry-invalid',
    text: 'is not a map',
    hint: `write "- name: ${specifier ?? './plugin.js'}"`,
  }
}
