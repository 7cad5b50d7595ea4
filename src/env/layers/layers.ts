import { describeCause } from '../../report/cause.ts'
import { type Position, problem, type Problem } from '../../report/problem.ts'
import type { Environment } from '../../system/folders.ts'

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

/** A value that was not used, as it was written. */
export interface UnusedValue extends EnvOrigin {
  value: string
}

export interface EnvVariable {
  value: string
  origin: EnvOrigin
  /** What the other layers said, highest first. */
  shadowed: readonly UnusedValue[]
  /**
   * The variables that this value drew on, directly or through others. Some may be unset. Its own
   * name means a lower layer's.
   */
  uses: readonly string[]
}

export interface ResolvedEnv {
  values: Readonly<Record<string, string>>
  variables: Readonly<Record<string, EnvVariable>>
  problems: readonly Problem[]
}

/** What one layer says about one variable. */
export interface Candidate extends Omit<EnvEntry, 'line'> {
  origin: EnvOrigin
}

/** Each variable's candidates, lowest first. A layer that fails adds none. */
export function stackLayers(
  layers: readonly EnvLayer[],
  report: (problem: Problem) => void,
): Map<string, Candidate[]> {
  const stacks = new Map<string, Candidate[]>()
  for (const layer of layers) {
    try {
      for (const [name, candidate] of candidatesOf(layer))
        stacks.set(name, [...(stacks.get(name) ?? []), candidate])
    } catch (cause) {
      const message = `the "${layer.name}" layer failed: ${describeCause(cause)}`
      report(problem('env-layer-failed', { message, position: originPosition(layer), cause }))
    }
  }
  return stacks
}

export function originPosition({ file, line }: Omit<EnvOrigin, 'layer'>): Position | undefined {
  return file === undefined ? undefined : { file, line }
}

/** A value from a file has a position. For the others, the name says where to look. */
export function describeVariable(name: string, { layer, file }: EnvOrigin): string {
  const place = { launch: ' in the launch environment', override: ' on the command line' }[layer]
  return file || !place ? name : name + place
}

/** With no prototype, so that `constructor` and `__proto__` are names like any other. */
export function recordOf<T>(entries: Iterable<readonly [string, T]>): Record<string, T> {
  const record: Record<string, T> = Object.create(null)
  for (const [name, value] of entries) record[name] = value
  return record
}

function candidatesOf({ name: layer, file, values }: EnvLayer): [string, Candidate][] {
  return Object.entries(typeof values === 'function' ? values() : values).flatMap(
    ([name, entry]): [string, Candidate][] => {
      if (entry === undefined) return []
      const { value, line, template, derive } =
        typeof entry === 'string' ? ({ value: entry } as EnvEntry) : { ...entry }
      if (typeof value !== 'string' || value.includes('\0'))
        throw new TypeError(`${name} must be text with no zero byte`)
      return [
        [
          name,
          {
            value,
            template,
            derive,
            origin: Object.freeze(file === undefined ? { layer } : { layer, file, line }),
          },
        ],
      ]
    },
  )
}

/**
 * The sorted names that were added, changed or removed. A first start, with no `before`, has none.
 */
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
