// The records that the rules read, which describe a tree as plain data with no cordis in it, and the
// functions that turn an entry's failure into a problem.

import type { ConfigEntry, Fault } from '../../config/entry.ts'
import {
  type EntryPlace,
  lastPatchOf,
  type Place,
  placeOf,
  positionOf,
  rankOf,
} from '../../config/place.ts'
import { type Position, problem, type Problem } from '../../report/problem.ts'
import { secretsInConfig } from '../../report/secrets/data.ts'
import type { LiveConfig } from '../../report/secrets/redactor.ts'
import type { ImportWarnings } from '../../tree/imports/import-plugin.ts'
import type { IgnoredAction } from '../../tree/tracker.ts'

/** `unknown` is for `check`, which starts no plugin. */
export type EntryState =
  | 'unknown'
  | 'disabled'
  | 'importing'
  | 'waiting'
  | 'starting'
  | 'active'
  | 'failed'
  | 'stopping'
  | 'stopped'

/** What is wrong with one plugin, in words that follow its name. */
export interface Failure
  extends Fault, Omit<Problem, 'code' | 'severity' | 'message' | 'position' | 'entry' | 'id'> {
  /** The entry's key whose value is at fault. If a patch set it, the patch is the place to fix. */
  key?: 'config' | 'disabled' | 'inject'
  /** The keys that lead on from there to the value at fault. */
  path?: readonly string[]
  /** The place to fix, if a later patch has caused it somewhere other than in this entry. */
  place?: Place
  /** Its package has to be installed, so a hint may give the command for this project. */
  needsInstall?: boolean
}

/** One instance of a plugin: an entry's own, or a child. */
export interface PluginRecord {
  state: EntryState
  failure?: Failure
  /** An async effect that was rejected and not awaited. While it starts, that is no failure yet. */
  failedEffect?: Failure
  /** Its config, with `!!js` evaluated. The secrets in it are masked in its problems. */
  given?: LiveConfig
  /** It awaits the loader, and is kept waiting since the tree is not healthy. */
  awaitsLoader?: boolean
  ignored?: IgnoredAction[]
}

/** A plugin that an entry's plugin mounted, at any depth. */
export interface ChildRecord extends PluginRecord {
  name?: string
  /** The injects that nothing provides to it. */
  missing: string[]
}

/** What a problem needs in order to name an entry. */
export interface EntryIdentity extends Pick<EntryPlace, 'patched'>, Pick<PluginRecord, 'given'> {
  specifier: string
  /** Costs a second parse of the config, so it is read only for a problem. */
  readonly position?: Position
  /** It, or something above it, is marked optional. */
  optional: boolean
}

/** An entry's part of a boot. All but `startMs` are set only if the imports were timed. */
export interface Timing {
  /** When its import began, from the beginning of the boot. Absent if it has started again since. */
  beganMs?: number
  importMs?: number
  /** Between its import and its start. */
  waitMs?: number
  startMs?: number
}

export interface EntryRecord extends EntryIdentity, PluginRecord, Timing, ImportWarnings {
  id: string
  /** The id of the group or include that it stands in. */
  parent?: string
  /** The entry as the config has it. A plugin with no entry has none. */
  options?: ConfigEntry
  /** The folder of the file that it is mounted from. */
  folder?: string
  /** The module that the specifier resolved to. */
  url?: string
  injects: string[]
  /** The injects that it is waiting for, and whether each is there but not ready. */
  awaits: { service: string; isVisible: boolean }[]
  /** The services that it and its children have provided. */
  provides: string[]
  /** What its plugin names in `provide`. Absent until the plugin is imported. */
  declaredServices?: string[]
  /** What it would provide if it started. For an include, that reads its file. */
  expectedServices?: () => string[]
  /** Where `disabled` was written for it, or for one of its parents. */
  disabledAt?: Place
  /** It counts as disabled, since it needs a service that the command has disabled. */
  isLeftOut?: boolean
  children: ChildRecord[]
}

/** The problem of an entry. It is an error unless the entry is optional. */
export function blame(entry: EntryIdentity, failure: Failure): Problem {
  const {
    code,
    text,
    key,
    place,
    path = [],
    secrets = [],
    needsInstall: _needsInstall,
    ...details
  } = failure
  const { specifier, optional } = entry
  const patched = lastPatchOf(entry, [key ?? 'name', ...path])
  // A patch that merges may set many values, so point at the one at fault.
  const isMerge = patched !== undefined && patched.path.length > 1
  const patch = place ?? (isMerge ? patched.value : patched?.patch)
  return problem(code, {
    ...details,
    secrets: [...secrets, ...secretsOf(entry)],
    severity: optional ? 'warning' : 'error',
    message: `${specifier} ${text}`,
    position: patch ? positionOf(patch) : entry.position,
    entry: specifier,
    subject: entry,
    patchOrigin: patch?.patchOrigin,
  })
}

export function secretsOf({ given }: Pick<PluginRecord, 'given'>): string[] {
  return secretsInConfig(given?.config, given?.schema)
}

/** A warning about an entry that works. */
export function advise(entry: EntryIdentity, failure: Failure): Problem {
  return { ...warnAbout(entry, failure), isAdvice: true }
}

/** A warning about something that did go wrong. */
export function warnAbout(entry: EntryIdentity, failure: Failure): Problem {
  return { ...blame(entry, failure), severity: 'warning' }
}

/** The lists of an entry that has no running plugin. */
export const NO_SERVICES = { injects: [], awaits: [], provides: [], children: [] }

/** The place that made an entry run: where it is written, or the patch that switched it on. */
export function mountedAt({ options }: EntryRecord): Place | undefined {
  const place = options && placeOf(options)
  const patches = [['name'], ['disabled']].map((path) => place && lastPatchOf(place, path)?.patch)
  return [place, ...patches].reduce((a, b) => (rankOf(b) > rankOf(a) ? b : a))
}

/** What it has provided, or names in `provide`. */
export function servicesOf({ provides, declaredServices = [] }: EntryRecord): string[] {
  return [...new Set([...provides, ...declaredServices])]
}

export function isOffForCommand({ state, disabledAt, isLeftOut }: EntryRecord): boolean {
  return isLeftOut ?? (state === 'disabled' && disabledAt?.patchOrigin?.kind === 'command')
}
