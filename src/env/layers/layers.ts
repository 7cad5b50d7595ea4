import { dirname, resolve } from 'node:path'
import { type Position, problem, type Problem } from '../../report/problem.ts'
import { type Environment, expandHome } from '../../system/folders.ts'

export interface EnvEntry {
  /** As written. */
  value: string
  line?: number
  /** Takes the place of `value`, once its references, such as `${NAME}`, are expanded. */
  template?: string
  /** Takes the place of `value`. It sees the final values of the other variables. */
  derive?: (env: Environment) => string | undefined
}

type LayerValues = Readonly<Record<string, string | EnvEntry | undefined>>

export interface EnvLayer {
  name: string
  file?: string
  /** `undefined` sets nothing, while an empty string is a value. */
  values: LayerValues | (() => LayerValues)
}

export interface EnvOrigin {
  layer: string
  file?: string
  line?: number
}

export interface EnvVariable {
  value: string
  origin: EnvOrigin
  /** What the other layers said, highest first, as it was written. */
  shadowed: readonly (EnvOrigin & { value: string })[]
  /**
   * The variables that this value refers to, directly or through others. Some may be unset. Its own
   * name means the value of a lower layer.
   */
  uses: readonly string[]
}

export interface ResolvedEnv {
  values: Readonly<Record<string, string>>
  variables: Readonly<Record<string, EnvVariable>>
  problems: readonly Problem[]
}

export function originPosition({ file, line }: Omit<EnvOrigin, 'layer'>): Position | undefined {
  return file === undefined ? undefined : { file, line }
}

/** A variable's name for a message. With no file to point at, it says where the value was set. */
export function describeVariable(name: string, { layer, file }: EnvOrigin): string {
  const place = { launch: ' in the shell', override: ' on the command line' }[layer]
  return file || !place ? name : name + place
}

/**
 * Why a text is no valid value. `complaint` follows the variable's name and never quotes the
 * value. `detail` and `hint` may quote it, so they are left out for a secret.
 */
export interface Complaint {
  complaint: string
  detail?: string
  hint?: string
}

export function invalidValue(
  name: string,
  value: string,
  origin: EnvOrigin,
  why: Complaint,
): Problem {
  const { complaint, detail, hint } = why
  const hasQuotes = !origin.file && /^(["']).*\1$/s.test(value)
  return problem('env-invalid', {
    message: `${describeVariable(name, origin)} ${complaint}${detail ? ` (${detail})` : ''}`,
    hint: hasQuotes ? "remove the quotes around it, which Docker's --env-file leaves on" : hint,
    position: originPosition(origin),
    variable: name,
  })
}

/** A variable's value as a path. One that is set in a file starts from that file's folder. */
export function absolutePathIn(
  { value, origin }: EnvVariable,
  cwd: string,
  env: Environment,
): string {
  return resolve(origin.file ? dirname(origin.file) : cwd, expandHome(value, env))
}

/** With no prototype, so that `constructor` and `__proto__` are names like any other. */
export function recordOf<T>(entries: Iterable<readonly [string, T]>): Record<string, T> {
  const record: Record<string, T> = Object.create(null)
  for (const [name, value] of entries) record[name] = value
  return record
}

/** The sorted names that were added, changed or removed. None if there is no `before`. */
export function envDelta(before: Environment | undefined, after: Environment): string[] {
  if (before === undefined) return []
  const [old, now] = [recordOf(Object.entries(before)), recordOf(Object.entries(after))]
  return Object.keys({ ...old, ...now })
    .filter((name) => old[name] !== now[name])
    .sort()
}

export function withoutUnset(env: Environment): Environment {
  return recordOf(Object.entries(env).filter(([, value]) => value !== undefined))
}
