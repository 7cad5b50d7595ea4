// Turns a live tree into the records that the rules read.

import { realpathSync } from 'node:fs'
import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import { type ConfigEntry, holdsExpression, isGroup } from '../../config/entry.ts'
import { type Place, placeOf, positionOf, switchOf } from '../../config/place.ts'
import { attempt } from '../../report/cause.ts'
import {
  ACTIVE,
  ancestorsOf,
  holderOf,
  isDisposed,
  isEntryFiber,
  liveFibers,
  missingMembers,
  ownName,
  providedServices,
  visibleService,
} from '../../tree/cordis/internals.ts'
import type { ImportSpan } from '../../tree/imports/import-queue.ts'
import type { StartNotes, Tracker } from '../../tree/tracker.ts'
import { notLoaded } from '../failures.ts'
import { leftOutByCommand } from '../promises.ts'
import { importFacts } from './import-facts.ts'
import { offersOf } from './offers.ts'
import { disabledFacts, outcomeOf, withoutFiber } from './outcome.ts'
import {
  type ChildRecord,
  type EntryIdentity,
  type EntryRecord,
  NO_SERVICES,
  type Timing,
} from './record.ts'

type FiberFacts = Omit<EntryRecord, 'id' | 'specifier' | 'optional'>

/**
 * Every entry, each before what it holds, and then the plugins that were mounted with no entry.
 * A context that `boot` did not make has no tracker, and gives less.
 */
export function readRecords(ctx: Context, tracker?: Tracker): EntryRecord[] {
  if (!tracker && missingMembers(ctx.root ?? ctx).length > 0) return bareRecords(ctx)
  const fibersOf = new Map<Entry | undefined, Fiber[]>()
  for (const fiber of liveFibers(ctx)) {
    if (!fibersOf.has(fiber.entry)) fibersOf.set(fiber.entry, [])
    fibersOf.get(fiber.entry)!.push(fiber)
  }
  const entries = inConfigOrder([...(ctx.root.get('loader')?.entries() ?? [])])
  const loose = (fibersOf.get(undefined) ?? []).map((fiber): EntryRecord => ({
    ...fiberFacts(fiber, [], tracker),
    ...identityOfFiber(fiber, tracker),
    id: `#${fiber.uid}`,
  }))
  // Only entries must not wait, and the loader's own fibers are of no interest while they work.
  const notable = loose.filter(
    ({ state, provides }) =>
      state === 'failed' || state === 'starting' || provides.some((name) => name !== 'loader'),
  )
  const records = entries.map((entry) => entryRecord(entry, fibersOf.get(entry) ?? [], tracker))
  for (const record of leftOutByCommand(records))
    Object.assign(record, { state: 'disabled', awaits: [] })
  return [...records, ...notable]
}

/** For a context of which only `loader.entries()` can be read: a test's fake, or a fork's. */
function bareRecords(ctx: Context): EntryRecord[] {
  return [...(ctx.loader?.entries() ?? [])]
    .filter(({ fiber, disabled }) => !fiber && !disabled)
    .map(({ options }, index) => ({
      ...NO_SERVICES,
      id: String(index),
      specifier: options.name,
      optional: false,
      state: 'failed',
      failure: notLoaded(undefined),
    }))
}

export function identityOf(entry: Entry, tracker?: Tracker): EntryIdentity {
  const place = placeOf(entry.options)
  return {
    specifier: entry.options.name,
    optional: isOptional(entry),
    patched: place?.patched,
    given: tracker?.starts.get(entry),
    get position() {
      // plugin-include keeps no lines, but it does know its file.
      const { filename } = entry.parent.tree as { filename?: string }
      return place ? positionOf(place) : filename ? { file: filename } : undefined
    },
  }
}

export function identityOfFiber(fiber: Fiber, tracker?: Tracker): EntryIdentity {
  if (fiber.entry) return identityOf(fiber.entry, tracker)
  return { specifier: ownName(fiber) ?? 'a plugin with no entry', optional: false }
}

/** The loader lists entries in the order in which their imports happened to end. */
function inConfigOrder(entries: readonly Entry[]): Entry[] {
  const byOptions = new Map(entries.map((entry) => [entry.options, entry]))
  const expand = (entry: Entry): Entry[] => {
    const members = (entry.subgroup?.data ?? [])
      .map((options) => byOptions.get(options))
      .filter((member) => member !== undefined)
    return [entry, ...members.flatMap(expand)]
  }
  return [
    ...new Set(
      entries
        .filter((entry) => !holderOf(entry))
        .flatMap(expand)
        .concat(entries),
    ),
  ]
}

/** An expression of this entry, or of one that holds it, reads a checksum. */
export function usesChecksum(entry: Entry | undefined): boolean {
  if (!entry) return false
  const options = entry.options as ConfigEntry
  const own = [options.disabled, isGroup(options) ? undefined : options.config]
  const readsOne = (code: string): boolean => code.includes('CORDIS_CHECKSUM')
  return holdsExpression(own, readsOne) || usesChecksum(holderOf(entry))
}

function isOptional(entry: Entry | undefined): boolean {
  return (
    entry !== undefined &&
    (Boolean((entry.options as ConfigEntry).optional) || isOptional(holderOf(entry)))
  )
}

function entryRecord(entry: Entry, fibers: readonly Fiber[], tracker?: Tracker): EntryRecord {
  const own = fibers.find(isEntryFiber)
  const children = fibers.filter((fiber) => fiber !== own)
  const imported = tracker?.imports.get(entry)
  const url = imported?.url ?? tracker?.urls.get(entry)
  // Assigned and not spread, so that `position` stays a getter. Later facts win.
  const record = Object.assign(
    identityOf(entry, tracker),
    own ? fiberFacts(own, children, tracker) : { ...NO_SERVICES, ...withoutFiber(entry, tracker) },
    {
      ...importFacts(imported),
      ...(imported?.span && timingOf(entry, children, imported.span, tracker!)),
      // A group is started whatever its `disabled` says, and any other running entry is enabled.
      ...((!own || entry.options.group) && disabledFacts(entry, tracker)),
    } as object,
    {
      id: entry.id,
      parent: holderOf(entry)?.id,
      options: entry.options as ConfigEntry,
      folder: attempt(() => resolve(fileURLToPath(entry.parent.tree.ctx.baseUrl!))),
      url,
      disabledAt: own ? undefined : disabledAt(entry),
    },
  )
  const realFile = (): string | undefined => attempt(() => realpathSync(new URL(url!)))
  const offers = (): string[] => {
    const { options, folder } = record
    if (!tracker) return []
    if (!tracker.offers.has(options))
      tracker.offers.set(options, offersOf(options, folder!, tracker.sources))
    return tracker.offers.get(options)!
  }
  return Object.defineProperties(record, { realFile: { get: realFile }, offers: { get: offers } })
}

function timingOf(
  entry: Entry,
  children: readonly Fiber[],
  { began, ended }: Required<ImportSpan>,
  tracker: Tracker,
): Timing {
  const own = tracker.starts.get(entry)
  const importMs = ended - began
  if (own?.isDuringBoot === false) return { importMs }
  const beganMs = began - tracker.createdAt
  if (own?.startMs === undefined) return { beganMs, importMs, waitMs: own && own.startedAt - ended }
  // The boot waits for its children too. Their starts may overlap, or have waits between them.
  const starts = children
    .map((child) => tracker.fibers.get(child))
    .filter((notes) => notes?.isDuringBoot && notes.startMs !== undefined)
  let [startMs, endedAt] = [own.startMs, own.startedAt + own.startMs]
  for (const { startedAt, startMs: ms } of (starts as StartNotes[]).sort(
    (a, b) => a.startedAt - b.startedAt,
  )) {
    startMs += Math.max(startedAt + ms! - Math.max(startedAt, endedAt), 0)
    endedAt = Math.max(endedAt, startedAt + ms!)
  }
  return { beganMs, importMs, waitMs: endedAt - ended - startMs, startMs }
}

function disabledAt(entry: Entry | undefined): Place | undefined {
  if (!entry?.options.disabled) return entry && disabledAt(holderOf(entry))
  const place = placeOf(entry.options)
  return place && switchOf(place)
}

function fiberFacts(fiber: Fiber, children: readonly Fiber[], tracker?: Tracker): FiberFacts {
  const outcome = outcomeOf(fiber, tracker)
  const injects = Object.keys(fiber.inject)
  // A child of a plugin that failed is being disposed, whatever state it shows.
  const isOrphan = (child: Fiber): boolean =>
    ancestorsOf(child).some(
      (above) => above.runtime && (isDisposed(above) || outcomeOf(above, tracker).failure),
    )
  return {
    ...outcome,
    injects,
    awaits: outcome.state === 'waiting' ? awaitedServices(fiber, injects) : [],
    provides: [fiber, ...children].flatMap(
      (one) => tracker?.fibers.get(one)?.provided ?? providedServices(one),
    ),
    children: children
      .filter((child) => !isOrphan(child))
      .map((child) => childRecord(child, tracker)),
    startMs: tracker?.fibers.get(fiber)?.startMs,
  }
}

function childRecord(child: Fiber, tracker?: Tracker): ChildRecord {
  const missing = Object.keys(child.inject).filter((service) => !visibleService(child, service))
  return { ...outcomeOf(child, tracker), name: ownName(child), missing }
}

function awaitedServices(fiber: Fiber, injects: readonly string[]): EntryRecord['awaits'] {
  const services = injects.map((service) => ({ service, found: visibleService(fiber, service) }))
  const unmet = services.filter(({ found }) => found?.ctx.fiber.state !== ACTIVE)
  // With every service up, it can only be that one's own check says no.
  const awaited = unmet.length > 0 ? unmet : services.filter(({ found }) => found!.check)
  return awaited.map(({ service, found }) => ({ service, isVisible: found !== undefined }))
}
