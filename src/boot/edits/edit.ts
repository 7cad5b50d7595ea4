// One change that a plugin has made to the running tree.

import type { Entry } from '@cordisjs/plugin-loader'
import { type ConfigEntry, isGroup } from '../../config/entry.ts'
import type { Reporter } from '../../report/reporter.ts'
import type { Composition } from '../../tree/composition.ts'
import type { Tracker } from '../../tree/tracker.ts'
import type { BootHandle } from '../handle.ts'

/** An entry as it stood at one moment. */
export interface EntryState {
  options: ConfigEntry
  holder?: EntryState
  /** Its index among the entries of its holder. */
  position: number
  /** How many entries before it have no id either, and the same keys. */
  equalEntriesBefore: number
}

export interface Edit {
  entry: Entry
  /** Absent for an entry that was created. */
  before?: EntryState
  /** Absent for one that was removed. */
  after?: EntryState
  /** For one that was created or moved, the entry that follows it. */
  next?: EntryState
  isMove?: boolean
  /** The entry's work on it. It never rejects. */
  done: Promise<{ thrown: unknown } | undefined>
  /** The entry had failed already, so a failure says nothing of the edit. */
  wasFailed: boolean
  isRefused?: boolean
}

/** The edits of one running tree. */
export interface EditQueue {
  readonly options: EditOptions
  /** Those that are neither saved nor undone yet, oldest first. */
  readonly pending: readonly Edit[]
  /** The entries that have had a warning that their edits are not saved. */
  readonly warned: WeakSet<Entry>
  /** Puts the entry back as it was. */
  undo(edit: Edit): Promise<void> | void
}

export interface EditOptions {
  tracker: Tracker
  composition: Composition
  reporter: Reporter
  handle: BootHandle
  save?: SaveEdit
}

/** Rejects with the reason, if the edit cannot be saved. */
export type SaveEdit = (edit: Edit, queue: EditQueue) => Promise<void>

/** An id that we made up is in no file, and a group's members are entries of their own. */
export function ownKeysOf(options: ConfigEntry): Partial<ConfigEntry> {
  const { id, config, ...keys } = options
  return {
    ...(id && !id.startsWith('~') && { id }),
    ...keys,
    ...(config !== undefined && !isGroup(options) && { config }),
  }
}
