// What a tree is composed from: a config, and the patches that apply to all of its files.

import type { Position } from '../report/problem.ts'
import type { Environment } from '../system/folders.ts'
import type { Patch } from './patches/patch.ts'

/** A patch, or the path or URL of a patch file. */
export type PatchSource = Patch | string | URL

/** Patches apply in the order of these fields, so later ones win. */
export interface TreeSource {
  config: string
  /** The bin's, or those given to `boot`. */
  patches?: readonly PatchSource[]
  /** Chooses a patch file beside the config, if there is one. */
  mode?: string
  /** The user's patch file. It need not exist, and may have any extension that a config may. */
  userPatch?: string
  /** Those of the command that is run. */
  commandPatches?: readonly PatchSource[]
  /** From `--patch`, or from a test. */
  lastPatches?: readonly PatchSource[]
  /** Where to report a problem of a patch that was given in code. */
  caller?: Position
  /** The app's environment, if not `process.env`. Only its names are read, to lint `${NAME}`. */
  variables?: Environment
  /** The config ships with the bin, and is not a project's. */
  isBuiltIn?: boolean
  /** Such as `acme plugin`, if the bin has that tool. */
  pluginCommand?: string
  /** Unsaved texts by their paths. Each is read in place of its file. */
  drafts?: Readonly<Record<string, string>>
  /** A package that is not linked yet. The user's files get the one in this folder's node_modules. */
  draftPackage?: { name: string; folder: string }
}

/** What a bin adds to a config: its patches, and where they come from. */
export type PatchSources = Omit<TreeSource, 'config' | 'mode' | 'variables'>

/** A replay skips the mode's patch file and the user's, so that it runs alike everywhere. */
export function withMode(
  source: TreeSource,
  { mode, snapshotMode }: { mode: string | undefined; snapshotMode: string | undefined },
): TreeSource {
  const isReplay = snapshotMode === 'replay'
  return isReplay ? { ...source, mode: undefined, userPatch: undefined } : { ...source, mode }
}

/**
 * How to get the app to start again, if the problem comes from the user's patch file. `action` is
 * a command of the `plugin` tool, and `cost` says what else that command would do.
 */
export function wayOutOf(
  { pluginCommand, drafts }: TreeSource,
  origin: { kind: string } | undefined,
  action: readonly string[],
  cost = '',
): string | undefined {
  // A draft that fails is not written, so there is nothing to recover from.
  if (origin?.kind !== 'user' || drafts) return
  const isSafeInShell = action.every((word) => /^[\w@][\w@:./-]*$/.test(word))
  return pluginCommand && isSafeInShell
    ? `to get the app back, run "${pluginCommand} ${action.join(' ')}"${cost}, or add --safe`
    : 'to start without your patch file, add --safe'
}
