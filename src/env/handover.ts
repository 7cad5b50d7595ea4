import { MASK } from '../report/secrets.ts'
import type { Environment } from '../system/folders.ts'
import type { FileLayers } from './file-layers.ts'
import { type EnvEntry, type EnvLayer, type EnvOrigin, recordOf } from './layers.ts'
import { type FoundNote, markOf, type NotedVariable } from './note.ts'

/**
 * A supervisor's note, with only those variables that still hold the value which the supervisor
 * gave them.
 */
export interface Handover extends FoundNote {
  variables: (NotedVariable & { value: string })[]
}

const RANKS = ['default', 'user', 'project']

export function acceptNote(note: FoundNote, env: Environment): Handover {
  const variables = note.variables.flatMap((variable) => {
    const value = env[variable.name]
    return value !== undefined && markOf(value) === variable.mark ? [{ ...variable, value }] : []
  })
  return { ...note, variables }
}

export function handedValues(handed: Handover | undefined, layer: string): Environment {
  return recordOf(
    (handed?.variables ?? [])
      .filter(({ origin }) => origin.layer === layer)
      .map(({ name, value }) => [name, value]),
  )
}

/**
 * Adds, just below our own layers of each kind, the supervisor's defaults and file values that we
 * did not read ourselves.
 */
export function withHandedLayers(
  files: FileLayers,
  handed: Handover | undefined,
  declared: object,
): FileLayers {
  if (!handed) return files
  const wasRead = new Set(files.layers.map(({ file }) => file))
  const layers = handed.variables.flatMap(({ name, value, origin, shadowed, uses }) => {
    if (
      !RANKS.includes(origin.layer) ||
      (origin.file ? wasRead.has(origin.file) : Object.hasOwn(declared, name))
    )
      return []
    const layerOf = ({ layer, file, line }: EnvOrigin, entry: EnvEntry): EnvLayer => ({
      name: layer,
      file,
      values: { [name]: { ...entry, line } },
    })
    // Looking at a variable is what records it as used.
    const derive = (env: Environment): string => {
      for (const used of uses) Reflect.get(env, used)
      return value
    }
    const below = shadowed.filter(({ file }) => file && origin.file).reverse()
    return [
      ...below.map((unused) => layerOf(unused, { value: MASK })),
      layerOf(origin, { value, derive }),
    ]
  })
  return {
    ...files,
    layers: [...layers, ...files.layers].sort(
      (a, b) => RANKS.indexOf(a.name) - RANKS.indexOf(b.name),
    ),
  }
}
