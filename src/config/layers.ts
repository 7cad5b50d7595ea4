// The patches that lie over a config, and whose ids reach every file of its tree.

import { dirname } from 'node:path'
import { displayPath, listSome } from '../report/line.ts'
import { type Position, type Problem, problem } from '../report/problem.ts'
import { isPresent } from '../system/folders.ts'
import { type ConfigDocument, READ_FAILURE_CODES } from './document.ts'
import { INCLUDE_NAMES } from './entry.ts'
import { boxInstances } from './instances.ts'
import { findOversized } from './limits.ts'
import type { Variables } from './lint.ts'
import { checkPatch, type Patch, type Patcher, patchProblem, type PlacedPatch } from './patch.ts'
import { findFile, modePatchOf, withEachExtension } from './path.ts'
import { inside, type LayerKind, type Place, placeInCode } from './place.ts'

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

export function readLayers(
  source: TreeSource,
  read: (file: string) => ConfigDocument,
  problems: Problem[],
): PatchLayer[] {
  const { config, mode, userPatch, caller = { file: config } } = source
  const place = placeInCode(caller)

  function fromFile(file: string): PatchLayer[] {
    const document = read(file)
    if ('items' in document) return fromList(document.items, document.place, dirname(file))
    problems.push('problem' in document ? document.problem : unreadPatchFile(file, document))
    return []
  }

  function fromOptionalFile(usual: string): PatchLayer[] {
    const files = withEachExtension(usual)
    // All are read, so that whoever watches or caches the documents sees any of them appear.
    for (const file of files) read(file)
    const present = files.filter(isPresent)
    if (present.length <= 1) return present.flatMap(fromFile)
    problems.push(ambiguousFile(present))
    return []
  }

  function fromList(items: readonly unknown[], list: Place, folder: string): PatchLayer[] {
    return items.flatMap((item, index) => {
      const placed = checkPatch(item, inside(list, index), problems)
      return placed
        ? [{ ...placed, folder, ownId: placed.patch.id?.toString().split(':').at(-1) }]
        : []
    })
  }

  function fromSource(given: PatchSource): PatchLayer[] {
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

  const fromSources = (given: readonly PatchSource[] = []): PatchLayer[] =>
    [given].flat().flatMap(fromSource)
  const byKind: [LayerKind, PatchLayer[]][] = [
    ['bin', fromSources(source.patches)],
    ['mode', mode === undefined ? [] : fromOptionalFile(modePatchOf(config, mode))],
    ['user', userPatch === undefined ? [] : fromOptionalFile(userPatch)],
    ['command', fromSources(source.commandPatches)],
    ['patch', fromSources(source.lastPatches)],
  ]
  let rank = 0
  for (const [kind, layers] of byKind)
    for (const { place: at } of layers) at.layer = { kind, rank: ++rank }
  return byKind.flatMap(([, layers]) => layers)
}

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

function unreadPatchFile(
  file: string,
  { failure, reason }: Extract<ConfigDocument, { failure: string }>,
): Problem {
  const message = `the patch file ${reason}`
  return problem(READ_FAILURE_CODES[failure], { message, position: { file } })
}

function ambiguousFile([file, ...others]: readonly string[]): Problem {
  return problem('patch-file-ambiguous', {
    message: `this patch file has the same name as ${others.map(displayPath).join(' and ')}, so it is unclear which is meant`,
    hint: 'put their patches in one, and remove the rest',
    position: { file: file! },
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
