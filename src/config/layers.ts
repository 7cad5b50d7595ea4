// The patches that lie over a config, and whose ids reach every file of its tree.

import { dirname } from 'node:path'
import { listSome } from '../report/line.ts'
import type { Position, Problem } from '../report/problem.ts'
import { isPresent } from '../system/folders.ts'
import type { ConfigDocument } from './document.ts'
import { INCLUDE_NAMES } from './entry.ts'
import { boxInstances } from './instances.ts'
import { findOversized } from './limits.ts'
import { checkPatch, type Patch, type Patcher, patchProblem, type PlacedPatch } from './patch.ts'
import { findFile, modePatchOf } from './path.ts'
import { inside, type Place } from './place.ts'

/** A patch, or the path or URL of a file of them. */
export type PatchSource = Patch | string | URL

/** A config and its layers. Later ones win, in the order of these fields. */
export interface TreeSource {
  config: string
  /** The bin's, or those given to `boot`. */
  patches?: readonly PatchSource[]
  /** Chooses a patch file beside the config, if there is one. */
  mode?: string
  /** A patch file that need not exist. */
  userPatch?: string
  /** From `--patch`, or from a test. */
  lastPatches?: readonly PatchSource[]
  /** The code that gave the patches which are no files. */
  caller?: Position
}

export interface Layer extends PlacedPatch {
  /** Its id is the full id of one entry, and also the end of another's. */
  isFullId?: boolean
}

/**
 * The ids of the includes that lead to an entry, and its own. An include with none counts as ''.
 */
export type IdPath = readonly string[]

export function readLayers(
  source: TreeSource,
  read: (file: string) => ConfigDocument,
  problems: Problem[],
): Layer[] {
  const { config, mode, userPatch, caller = { file: config } } = source
  const place: Place = { locate: () => caller, path: [], isCode: true }

  function fromFile(file: string, isOptional = false): Layer[] {
    const document = read(file)
    if ('items' in document) return fromList(document.items, document.place, dirname(file))
    if ('problem' in document) problems.push(document.problem)
    else if (!isOptional || isPresent(file)) problems.push(unreadPatchFile(file, document))
    return []
  }

  function fromList(items: readonly unknown[], list: Place, folder: string): Layer[] {
    return items.flatMap((item, index) => {
      const placed = checkPatch(item, inside(list, index), problems)
      return placed ? [{ ...placed, folder }] : []
    })
  }

  function fromSource(given: PatchSource): Layer[] {
    if (typeof given === 'string' || given instanceof URL)
      return fromFile(findFile(String(given), [dirname(config), '.']))
    const boxed = boxInstances({ ...given, use: undefined }) as Patch
    const oversized = findOversized([boxed])
    if ('use' in Object(given)) boxed.use = given.use
    else delete boxed.use
    if (!oversized) return fromList([boxed], place, dirname(config))
    problems.push(patchProblem(place, { code: 'config-limit', text: oversized.excess }))
    return []
  }

  return [
    ...[source.patches ?? []].flat().flatMap(fromSource),
    ...(mode === undefined ? [] : fromFile(modePatchOf(config, mode), true)),
    ...(userPatch === undefined ? [] : fromFile(userPatch, true)),
    ...[source.lastPatches ?? []].flat().flatMap(fromSource),
  ]
}

/** Applies the layers that concern one file. Gives the entry that each has changed. */
export function applyLayers(
  patcher: Patcher,
  layers: readonly Layer[],
  scope: IdPath,
): [Layer, IdPath][] {
  const matches: [Layer, IdPath][] = []
  for (const layer of layers) {
    if (layer.patch.id === undefined) {
      if (scope.length === 0) patcher.apply(layer)
      continue
    }
    const wanted = String(layer.patch.id)
    const isMeant = (path: IdPath): boolean =>
      layer.isFullId ? path.join(':') === wanted : `:${fullId(path)}`.endsWith(`:${wanted}`)
    // What is inserted into an include goes to the top of its file.
    if (layer.patch.insert && scope.at(-1) && isMeant(scope)) patcher.apply(layer)
    const id = wanted.split(':').at(-1)!
    const target = patcher.byId.get(id)
    if (!target || !isMeant([...scope, id])) continue
    if (!layer.patch.insert || !INCLUDE_NAMES.includes(target.name)) patcher.apply(layer, target)
    matches.push([layer, [...scope, id]])
  }
  return matches
}

export function fullId(path: IdPath): string {
  return path.filter(Boolean).join(':')
}

export function ambiguousPatch({ patch, place }: Layer, paths: readonly IdPath[]): Problem {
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

function unreadPatchFile(
  file: string,
  { failure, reason }: Extract<ConfigDocument, { failure: string }>,
): Problem {
  const codes = {
    missing: 'config-missing',
    unreadable: 'config-unreadable',
    'too-large': 'config-limit',
  } as const
  const message = `the patch file ${reason}`
  return { code: codes[failure], severity: 'error', message, position: { file } }
}

/** A replay depends on no file of the mode's or the user's. */
export function withMode(
  source: TreeSource,
  { mode, snapshotMode }: { mode: string | undefined; snapshotMode: string | undefined },
): TreeSource {
  const isReplay = snapshotMode === 'replay'
  return isReplay ? { ...source, mode: undefined, userPatch: undefined } : { ...source, mode }
}
