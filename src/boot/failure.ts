import type { Fault } from '../config/entry.ts'
import { type Place, positionOf } from '../config/place.ts'
import { describeCause, describeThrow } from '../report/cause.ts'
import type { Position, Problem } from '../report/problem.ts'
import { maskSecrets, secretsIn } from '../report/secrets.ts'

/** Why one plugin is not running, in words that follow its name. */
export interface Failure extends Fault {
  cause?: unknown
  /** The entry's key whose value is at fault. If a patch set it, the patch is the place to mend. */
  key?: 'config' | 'disabled'
}

interface Blamed extends Pick<Place, 'patched'> {
  specifier: string
  position?: Position
  optional: boolean
}

interface SchemaIssue {
  message: string
  path?: readonly (PropertyKey | { key: PropertyKey })[]
}

/** What cordis makes of a thrown value that is no Error. */
const LOST_VALUES = new Map([['[object Object]', 'it threw an object that is not an Error'], ['Error', 'it gave no reason']])

export function blame(entry: Blamed, { code, text, hint, cause, key }: Failure): Problem {
  const { specifier, optional } = entry
  const patch = key && entry.patched?.[key]
  const position = patch ? positionOf(patch) : entry.position
  return { code, severity: optional ? 'warning' : 'error', message: `${specifier} ${text}`, hint, position, entry: specifier, cause }
}

/** `config` is what the plugin was given, so that the secrets in it can be masked. */
export function startFailure(cause: unknown, config: unknown): Failure {
  const lost = LOST_VALUES.get(describeCause(cause))
  if (lost) return { code: 'start-failed', text: `failed to start: ${lost}`, hint: 'throw an Error with a message', cause }
  const text = maskSecrets(`failed to start: ${describeThrow(cause)}`, secretsIn(config))
  return { code: 'start-failed', text, hint: startHint(text), cause }
}

/** cordis overflows its stack while it logs an error that is its own cause, and that error is lost. */
export function unloggableFailure(cause: unknown): Failure {
  const text = `failed to start, with an error that cordis could not log: ${describeCause(cause)}`
  return { code: 'start-failed', text, hint: 'look for an error that is its own cause', cause }
}

export function expressionFailure(key: 'config' | 'disabled', cause: unknown): Failure {
  return { code: 'expression-failed', key, text: `has a !!js expression in "${key}" that threw: ${describeCause(cause)}`, cause }
}

/** Worded from the issues, since cordis's message garbles a path that holds `{ key }` objects. */
export function schemaFailure(issues: readonly SchemaIssue[], config: unknown, cause?: unknown): Failure {
  const listed = issues.map(({ message, path = [] }) => {
    const keys = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.')
    return keys ? `${message} (at ${keys})` : message
  })
  return { code: 'plugin-config-invalid', key: 'config', text: maskSecrets(`has an invalid config: ${listed.join(', ')}`, secretsIn(config)), cause }
}

function startHint(text: string): string | undefined {
  const service = /cannot get property "(.+?)" without inject/.exec(text)?.[1]
  if (service) return `add "${service}" to the plugin's inject`
  if (text.includes('Invalid effect')) return 'a plugin may return only a disposer, a promise or nothing'
}
