// One change that a plugin has made to the running tree.

import type { Entry, EntryGroup } from '@cordisjs/plugin-loader'
import type { ConfigEntry } from '../../config/entry.ts'
import type { Problem } from '../../report/problem.ts'
import type { Composition } from '../../tree/composition.ts'
import type { StartNotes, Tracker } from '../../tree/tracker.ts'

/** An entry as it stood at one moment. */
export interface EntryState {
  /** The loader's own object, which later edits change. */
  live: ConfigEntry
  options: ConfigEntry
  group: EntryGroup
  /** The entries of its group, itself included. */
  siblings: ConfigEntry[]
  parent?: EntryState
}

export interface Edit {
  entry: Entry
  /** Absent for an entry that was created. */
  before?: EntryState
  /** Absent for one that was removed. */
  after?: EntryState
  isMove?: boolean
  /** The loader's objects for an entry that was created, and for its members. */
  created?: ConfigEntry[]
  /** The loader's work on it. It never rejects. */
  done?: Promise<unknown>
  /** What that work threw. `notes` are those of a config that the schema refused. */
  error?: { thrown: unknown; notes?: StartNotes }
}

/** Why an edit is not saved. */
export interface Unsaved {
  edit: Edit
  /** Worded to follow "since". */
  reason: string
  /** Saving it would do harm. Otherwise there is just no way to, and it may stay until the app ends. */
  isRefused?: boolean
  /** The error that the files would have with it. */
  problem?: Problem
}

/** Saves all of the edits, or none. */
export type SaveEdits = (
  edits: readonly Edit[],
  tree: { tracker: Tracker; composition: Composition },
) => Promise<Unsaved | undefined>

/** The keys of the entry that an update has set or deleted. */
export function changedKeys({ before, after }: Edit): string[] {
  const [old, now] = [before?.options, after?.options]
  return Object.keys({ ...old, ...now }).filter((key) => old?.[key] !== now?.[key])
}
