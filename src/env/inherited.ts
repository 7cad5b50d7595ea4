// The variables that a parent process has worked out for us, such as a supervisor.
import type { Environment } from '../system/folders.ts'
import { type EnvLayer, type EnvOrigin, recordOf } from './layers/layers.ts'

export interface Inherited {
  variables: readonly { name: string; value: string; origin: EnvOrigin; uses: readonly string[] }[]
  /** Files not to read again, because they are broken now or can be read only once. */
  settled: readonly string[]
}

const RANKS = ['default', 'user', 'project']

export function inheritedValues(inherited: Inherited | undefined, layer: string): Environment {
  return recordOf(
    (inherited?.variables ?? [])
      .filter(({ origin }) => origin.layer === layer)
      .map(({ name, value }) => [name, value]),
  )
}

/**
 * Adds, just below our own file layers of each kind, the inherited defaults that we do not declare
 * and the values of the files that we did not read.
 */
export function withInheritedLayers(
  files: readonly EnvLayer[],
  inherited: Inherited | undefined,
  declared: object,
): EnvLayer[] {
  const wasRead = new Set(files.map(({ file }) => file))
  const layers = (inherited?.variables ?? []).flatMap(({ name, value, origin, uses }) => {
    const { layer, file, line } = origin
    if (!RANKS.includes(layer) || (file ? wasRead.has(file) : Object.hasOwn(declared, name)))
      return []
    // Looking at a variable is what records it as used.
    const derive = (env: Environment): string => {
      for (const used of uses) Reflect.get(env, used)
      return value
    }
    return [{ name: layer, file, values: { [name]: { value, line, derive } } }]
  })
  return [...layers, ...files].sort((a, b) => RANKS.indexOf(a.name) - RANKS.indexOf(b.name))
}
