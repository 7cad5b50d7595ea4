// What the rules read: a tree as plain data, with no cordis in it.

import type { ConfigEntry, Fault } from '../../config/entry.ts'
import {
  type EntryPlace,
  patchOf,
  type Place,
  placeOf,
  positionOf,
  rankOf,
} from '../../config/place.ts'
import { type Position, problem, type Problem } from '../../report/problem.ts'
import { secretsInConfig } from '../../report/secrets/data.ts'
import type { LiveConfig } from '../../report/secrets/redactor.ts'
import type { Stall } from '../../system/wait.ts'
import type { IgnoredAction } from '../../tree/tracker.ts'

/** `unknown` is for a preview, where only a start could tell. */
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
  /** Where a higher layer has brought it about, if not in this entry. */
  place?: Place
}

/** One instance of a plugin: an entry's own, or a child. */
export interface PluginRecord {
  state: EntryState
  failure?: Failure
  /** An async effect that was rejected and not awaited. While it starts, that is no failure yet. */
  failedEffect?: Failure
  /** Its config, with `!!js` evaluated. The secrets in it are masked in its problems. */
  given?: LiveConfig
  /** It waits for the loader, and is not told that the tree is up. */
  isHeld?: boolean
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

/** An entry's part of a boot. All but `startMs` are there only if the imports were timed. */
export interface Timing {
  /** When its import began, from the beginning of the boot. Absent if it has started again since. */
  beganMs?: number
  importMs?: number
  /** Between its import and its start. */
  waitMs?: number
  startMs?: number
}

export interface EntryRecord extends EntryIdentity, PluginRecord, Timing {
  id: string
  /** The id of the group or include that holds it. */
  parent?: string
  /** The entry as the config has it. A plugin with no entry has none. */
  options?: ConfigEntry
  /** The folder of the file that it is mounted from. */
  folder?: string
  /** The module that the specifier resolved to. */
  url?: string
  /** The same as a stack shows it. It costs a look at the disk, so it is read only on need. */
  readonly realFile?: string
  /** A named export that the module's default export hides from the loader. */
  hiddenExport?: string
  /** Its plugin extends the `Service` of cordis 3. */
  isCordis3Service?: boolean
  /** What its `!!js` expression for `disabled` gave. */
  disabledBy?: unknown
  injects: string[]
  /** The injects that it is waiting for, and whether each is there but not ready. */
  awaits: { service: string; isVisible: boolean }[]
  /** Its children's services too. */
  provides: string[]
  /** What its plugin names in `provide`. Absent until the plugin is imported. */
  declaredServices?: string[]
  /** What it would provide if it started. It costs a look at the disk, so it is read only on need. */
  readonly offers?: string[]
  /** Where `disabled` was written for it, or for what holds it. */
  disabledAt?: Place
  /** In a preview: what is wrong with its config now, before any provider has started. */
  configFailure?: Failure
  children: ChildRecord[]
}

/**
 * A rule gives the problems of one kind. `stall` says why the wait for the tree ended, if it did.
 */
export type Rule = (entries: readonly EntryRecord[], stall?: Stall) => Problem[]

/** The problem of an entry. It is an error unless the entry is optional. */
export function blame(entry: EntryIdentity, failure: Failure): Problem {
  const { code, text, key, place, path = [], secrets = [], ...details } = failure
  const { specifier, optional } = entry
  const patched = patchOf(entry, [key ?? 'name', ...path])
  // A merge has many values, so its line is the value's own.
  const patch = place ?? (patched && patched.path.length > 1 ? patched.value : patched?.patch)
  return problem(code, {
    ...details,
    secrets: [...secrets, ...secretsOf(entry)],
    severity: optional ? 'warning' : 'error',
    message: `${specifier} ${text}`,
    position: patch ? positionOf(patch) : entry.position,
    entry: specifier,
    subject: entry,
    layer: patch?.layer,
  })
}

export function secretsOf({ given }: Pick<PluginRecord, 'given'>): string[] {
  return secretsInConfig(given?.config, given?.schema)
}

/** A warning about an entry that works. */
export function advise(entry: EntryIdentity, failure: Failure): Problem {
  return { ...warnAbout(entry, failure), isAdvice: true }
}

export function warnAbout(entry: EntryIdentity, failure: Failure): Problem {
  return { ...blame(entry, failure), severity: 'warning' }
}

/** The lists of an entry that has no running plugin. */
export const NO_SERVICES = { injects: [], awaits: [], provides: [], children: [] }

/** The place that made an entry run: where it is written, or the patch that switched it on. */
export function mountedAt({ options }: EntryRecord): Place | undefined {
  const place = options && placeOf(options)
  const patches = [['name'], ['disabled']].map((path) => place && patchOf(place, path)?.patch)
  return [place, ...patches].reduce((a, b) => (rankOf(b) > rankOf(a) ? b : a))
}
