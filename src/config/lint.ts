// Finds values that YAML and the loader accept, but that would not reach a plugin as written.

import type { Problem } from '../report/problem.ts'
import { isCiphertext } from '../report/secrets/names.ts'
import type { Environment } from '../system/folders.ts'
import { ENTRY_KEYS } from './check.ts'
import {
  type ConfigEntry,
  type Fault,
  INCLUDE_NAMES,
  isExpression,
  isGroup,
  isPlainMap,
  MAP_AS_KEY,
  membersOf,
  entryProblem,
} from './entry.ts'
import { inside, originsOf, type Place, placeOf, type Spelling, spellingOf } from './place.ts'

/** A key with its value, or an item of a list. */
interface Setting {
  key: string
  value: unknown
  /** Costs a second parse of the file, so a rule asks only when the value looks wrong. */
  spelling: (pattern?: RegExp) => Spelling | undefined
  variables: Environment
}

/** The keys of an entry under which its plugin, or a service, gets settings. */
const SETTINGS_KEYS = ['config', 'intercept', 'inject']

/** As in `01234` and `0e12`, but not in `1.05`, `2024-01-05` or `10:05`. */
const LEADING_ZERO = /(?<![\w.]|\d[:-])0[\d_e]/i

const UNSPACED_KEY: Fault = {
  code: 'config-misread',
  text: 'is given a key and a value with no space after the colon, which YAML reads as one key',
  hint: 'add the space, or put quotes around the key',
}

/** It runs after the patches, so a value that is replaced or disabled is not reported. */
export function lintEntries(entries: readonly ConfigEntry[], variables: Environment): Problem[] {
  return entries.flatMap((entry) => {
    if (entry.disabled && !isExpression(entry.disabled)) return []
    if (isGroup(entry)) return lintEntries(membersOf(entry), variables)
    // What an include holds is linted in the entries that it ends up in.
    if (INCLUDE_NAMES.includes(entry.name) || typeof entry.name !== 'string') return []
    return [...misplacedSettings(entry), ...lintSettings(entry, variables)]
  })
}

/** An empty key is read as null, which deletes. Commenting out its lines is enough to make one. */
export function emptyKeys(patch: Record<string, unknown>, place: Place): Fault[] {
  const entryKeys = ENTRY_KEYS.filter((key) => patch[key] === null).map((key) => [key])
  return [...nullsIn(patch.merge, ['merge']), ...entryKeys].flatMap((at): Fault[] => {
    const spelling = spellingOf(inside(place, ...at))
    if (!spelling || spelling.value) return []
    if (isUnspacedKey(spelling)) return [{ ...withPath(UNSPACED_KEY, at.slice(0, -1)), at }]
    const text = `leaves "${at.join('.')}" empty, which would delete all that it holds`
    return [{ code: 'patch-invalid', text, hint: 'write null to delete it, or remove the key', at }]
  })
}

function nullsIn(map: unknown, path: readonly string[]): string[][] {
  return Object.entries(isPlainMap(map) ? map : {}).flatMap(([key, value]) =>
    value === null ? [[...path, key]] : nullsIn(value, [...path, key]),
  )
}

/** A key that nothing reads. The web UI reads `label`, and tools mark their keys with $ or _. */
export function isStrayKey(key: string): boolean {
  return /^[a-z]/i.test(key) && key !== 'label' && !ENTRY_KEYS.includes(key)
}

/** With no space after its colon a key holds its value, which may be a secret. */
export function withoutValue(key: string): string {
  return key.split(':')[0]!
}

function misplacedSettings(entry: ConfigEntry): Problem[] {
  const stray = entry.config === null && Object.keys(entry).find(isStrayKey)
  if (!stray) return []
  const text = `has an empty "config", with "${withoutValue(stray)}" beside it`
  const hint = 'indent what belongs under "config:"'
  const fault: Fault = { code: 'config-misplaced', severity: 'warning', text, hint }
  return [entryProblem(placeOf(entry)!, entry, fault)]
}

function lintSettings(entry: ConfigEntry, variables: Environment): Problem[] {
  const problems: Problem[] = []
  let origins: ReturnType<typeof originsOf> | undefined

  function visit(value: unknown, path: string[]): void {
    const origin = (): Place => (origins ??= originsOf(placeOf(entry)!))(path)
    const spelling: Setting['spelling'] = (pattern) => spellingOf(origin(), pattern)
    const key = path.at(-1)!
    const setting = { key, value, spelling, variables }
    // YAML reads a numeric key as a number first, and then turns it into text.
    const keyFault =
      misreadKey(setting) ?? misreadNumber(Number(key), (pattern) => spelling(pattern)?.key)
    const fault =
      keyFault ??
      misreadText(setting) ??
      misreadNumber(value, (pattern) => spelling(pattern)?.value) ??
      unexpandedVariable(setting) ??
      untaggedExpression(setting) ??
      stillEncrypted(value)
    // A misread key holds a value, which may be a secret.
    const shown = keyFault ? path.slice(0, -1) : path
    if (fault) problems.push(entryProblem(origin(), entry, withPath(fault, shown)))
    else if (typeof value === 'object' && value !== null && !isExpression(value))
      for (const [key, inner] of Object.entries(value)) visit(inner, [...path, key])
  }

  for (const key of SETTINGS_KEYS) if (key in entry) visit(entry[key], [key])
  return problems
}

function withPath(fault: Fault, path: readonly string[]): Fault {
  return { ...fault, text: `${fault.text} (at ${path.join('.')})` }
}

function misreadKey({ key, value, spelling }: Setting): Fault | undefined {
  if (key === MAP_AS_KEY) {
    const hint = 'put quotes around all of it, or all that follows !!js'
    return { code: 'config-misread', text: 'is given a value that YAML reads as a map', hint }
  }
  return value === null && key.includes(':') && isUnspacedKey(spelling()) ? UNSPACED_KEY : undefined
}

/** `{ port:81 }`. A key in quotes, or with a colon after it, was meant as a key. */
function isUnspacedKey({ key = '', value }: Partial<Spelling> = {}): boolean {
  return value === undefined && /^[^"'].*:/.test(key)
}

/** On a line of its own under a key, `port:81` is text. It only warns, since so is `redis:7`. */
function misreadText({ key, value, spelling }: Setting): Fault | undefined {
  const pair = /^[a-z_][\w-]*:(?:\w+:\/\/|[^\s/:][^\s:]*(?:\s|$))/i
  const isItem = /^\d+$/.test(key)
  if (typeof value !== 'string' || isItem || !pair.test(value)) return
  const written = spelling()
  if (!written?.isBelowKey || !pair.test(written.value!)) return
  return {
    code: 'config-misread',
    severity: 'warning',
    text: 'is given a key and a value with no space after the colon, which YAML reads as text',
    hint: 'add the space, or put quotes around the text',
  }
}

function misreadNumber(
  value: unknown,
  source: (pattern?: RegExp) => string | undefined,
): Fault | undefined {
  if (typeof value !== 'number' || Number.isNaN(value)) return
  const size = Math.abs(value)
  const isSafe = size <= Number.MAX_SAFE_INTEGER
  const written =
    source(isSafe ? LEADING_ZERO : undefined)?.replace(/^(?:!!int\s+)?[-+]?/, '') ?? ''
  if (written.search(LEADING_ZERO) === 0) {
    const hint = 'put quotes around it, or remove the zero; an octal number starts with 0o'
    return { code: 'config-misread', text: 'has a number that would lose its leading zero', hint }
  }
  if (isSafe || !isRounded(size, written)) return
  return {
    code: 'config-integer-rounded',
    text: 'has an integer that is too large for a number, and would be rounded',
    hint: 'put quotes around it',
  }
}

/** For a number past the safe range. `1e18` and `6.02e23` are meant so, while `4821e37` is an id. */
function isRounded(size: number, written: string): boolean {
  const [, digits, exponent] = /^(0[box][\da-f]+$|\d+)(e\d+)?$/i.exec(written) ?? []
  if (!digits || size === Infinity) return digits !== undefined
  if (exponent) return digits.length > 1
  // A number may hold an integer exactly, and print other digits.
  const isPrintedInFull = /^\d+$/.test(digits) && size < 1e21
  return BigInt(digits) !== BigInt(isPrintedInFull ? String(size) : size)
}

/** Inside a longer text `${NAME}` may be for a template, so it only warns, and only if it is set. */
function unexpandedVariable({ value, variables }: Setting): Fault | undefined {
  if (typeof value !== 'string' || !value.includes('${')) return
  const isWhole = /^\$\{(?:[A-Z_][A-Z\d_]*(?::?[-+?][^}]*)?|\{\s*env\.\w[^}]*\})\}$/.test(
    value.trim(),
  )
  const forms = /\$\{(?:\{\s*env\.(?<koishi>\w+)|(?<shell>[A-Za-z_]\w*)[-+?:}])/g
  for (const match of value.matchAll(forms)) {
    const { koishi, shell } = match.groups!
    if (!isWhole && !koishi && !Object.hasOwn(variables, shell!)) continue
    const written = koishi ? `\${{ env.${koishi} }}` : `\${${shell}}`
    return {
      code: 'config-not-expanded',
      severity: isWhole ? 'error' : 'warning',
      text: `would get the text "${written}", because a config does not expand variables`,
      hint: `write !!js process.env.${koishi ?? shell}`,
    }
  }
}

/** A bare `env.PROD` is left alone, since it may be a file's name. */
function untaggedExpression({ value, spelling }: Setting): Fault | undefined {
  const code = /^(?:process\.env\.[A-Z][A-Z\d_]*$|(?:process\.)?env\.[A-Z][A-Z\d_]* (?:\?\?|\|\|))/
  if (typeof value !== 'string' || !code.test(value) || spelling()?.value !== value) return
  return {
    code: 'config-misread',
    text: 'is given an expression with no !!js, which YAML reads as text',
    hint: 'put !!js before it, or quotes around the text',
  }
}

function stillEncrypted(value: unknown): Fault | undefined {
  if (typeof value !== 'string' || !isCiphertext(value)) return
  return {
    code: 'config-encrypted',
    text: 'has a value that is still encrypted',
    hint: 'keep it in .env, where dotenvx decrypts it, and read it with !!js',
  }
}
