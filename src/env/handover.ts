// Going away: use inherited.ts and system/note.ts.
import type { Supervision } from '../system/note.ts'
import type { FileLayers } from './file-layers.ts'
import { type Inherited, withInheritedLayers } from './inherited.ts'

export { inheritedValues as handedValues } from './inherited.ts'
export const DEFAULT_TIMEOUT = 30_000

export interface Handover extends Supervision {
  told: string[]
  reply: (step: string, timeout?: number) => void
}

export function acceptNote(note: Handover, _env: unknown): Handover {
  return note
}

export function withHandedLayers(
  files: FileLayers,
  handed: Inherited | undefined,
  declared: object,
): FileLayers {
  return { ...files, layers: withInheritedLayers(files.layers, handed, declared) }
}
