// The patches that lie over a config, and whose ids reach every file of its tree.

import { listSome } from '../../report/line.ts'
import type { Position, Problem } from '../../report/problem.ts'
import { INCLUDE_NAMES } from '../entry.ts'
import type { Variables } from '../lint.ts'
import { type Patch, patchProblem, type PlacedPatch } from './patch.ts'
import type { Patcher } from './patcher.ts'

/** A patch, or the path or URL of a file of them. */
export type PatchSource = Patch | string | URL

/** A config and its layers. Later ones win, in the order of these fields. */
export interface TreeSource {
  config: string
  /** The bin's, or those given to `boot`. */
  patches?: readonly PatchSource[]
  /** Chooses a patch file beside the config, if there is one. */
  mode?: string
  /** A patch file that need not exist, and may have any extension that a config may. */
  userPatch?: string
  /** Those of the command that is run. */
  commandPatches?: readonly PatchSource[]
  /** From `--patch`, or from a test. */
  lastPatches?: readonly PatchSource[]
  /** The code that gave the patches which are no files. */
  caller?: Position
  /** The app's environment, if not `process.env`. Only its names are read, to lint `${NAME}`. */
  variables?: Variables
  /** The config is the bin's own, and no project's. */
  isBuiltIn?: boolean
  /** Such as `acme plugin`, if the bin has that tool. */
  pluginCommand?: string
  /** The text that some files would have after an edit, by their paths. */
  drafts?: Readonly<Record<string, string>>
}

export type Layers = Omit<TreeSource, 'config' | 'mode' | 'variables'>

export interface PatchLayer extends PlacedPatch {
  /** Its id is the full id of one entry, and also the end of another's. */
  isFullId?: boolean
  /** The last part of its id. */
  ownId?: string
}

/**
 * The ids of the includes that lead to an entry, and its own. An include with none counts as ''.
 */
export type IdPath = readonly string[]

/** Applies the layers that concern one file. Gives the entry that each has changed. */
export function applyLayers(
  patcher: Patcher,
  layers: readonly PatchLayer[],
  scope: IdPath,
): [PatchLayer, IdPath][] {
  const matches: [PatchLayer, IdPath][] = []
  const includeId = scope.at(-1)
  for (const layer of layers) {
    const { patch, ownId } = layer
    if (ownId === undefined) {
      if (scope.length === 0) patcher.apply(layer)
      continue
    }
    // What is inserted into an include goes to the top of its file.
    if (patch.insert && includeId && ownId === includeId && isMeant(layer, scope))
      patcher.apply(layer)
    const target = patcher.byId.get(ownId)
    if (!target || !isMeant(layer, [...scope, ownId])) continue
    if (!patch.insert || !INCLUDE_NAMES.includes(target.name)) patcher.apply(layer, target)
    matches.push([layer, [...scope, ownId]])
  }
  return matches
}

function isMeant({ patch: { id }, isFullId }: PatchLayer, path: IdPath): boolean {
  return isFullId ? path.join(':') === String(id) : `:${fullId(path)}`.endsWith(`:${id}`)
}

export function fullId(path: IdPath): string {
  return path.filter(Boolean).join(':')
}

export function ambiguousPatch({ patch, place }: PatchLayer, paths: readonly IdPath[]): Problem {
  const ids = new Set(paths.map((path) => `"${fullId(path)}"`))
  const canChoose = ids.size === paths.length && !ids.has(`"${patch.id}"`)
  return patchProblem(place, {
    code: 'patch-ambiguous',
    text: `is for the id "${patch.id}", which ${paths.length} entries have`,
    hint: canChoose
      ? `write one of ${listSome([...ids])}`
      : 'give each of their includes an id, and write it before a ":"',
  })
}

/** A replay depends on no file of the mode's or the user's. */
export function withMode(
  source: TreeSource,
  { mode, snapshotMode }: { mode: string | undefined; snapshotMode: string | undefined },
): TreeSource {
  const isReplay = snapshotMode === 'replay'
  return isReplay ? { ...source, mode: undefined, userPatch: undefined } : { ...source, mode }
}

/** For a fault in the user's layer: how to get the app back. `action` is for the `plugin` tool. */
export function wayOutOf(
  { pluginCommand }: TreeSource,
  layer: { kind: string } | undefined,
  action: string,
  cost = '',
): string | undefined {
  if (layer?.kind !== 'user') return
  // It is there to be pasted into a shell.
  const isPlain = /^[a-z]+ [\w@][\w@:./-]*$/.test(action)
  return pluginCommand && isPlain
    ? `to get the app back, run "${pluginCommand} ${action}"${cost}, or add --safe`
    : 'to start without your patch file, add --safe'
}
