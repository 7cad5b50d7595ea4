// Turns a live tree into the records that the rules read.
import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import { type ConfigEntry, holdsExpression, isExpression, isGroup } from '../config/entry.ts'
import { placeOf, positionOf } from '../config/place.ts'
import {
  ACTIVE,
  ancestorsOf,
  extendsCordis3Service,
  holderOf,
  isDisposed,
  isEntryFiber,
  liveFibers,
  ownName,
  providedServices,
  visibleService,
} from '../tree/cordis-internals.ts'
import type { Imported } from '../tree/import-plugin.ts'
import type { Tracker } from '../tree/tracker.ts'
import { notLoaded } from './failures.ts'
import { disabledFailure, fiberFailure, mayHaveThrown, outcomeOf, withoutFiber } from './outcome.ts'
import {
  type ChildRecord,
  type EntryIdentity,
  type EntryRecord,
  NO_SERVICES,
  type Oddity,
} from './record.ts'

type FiberFacts = Omit<EntryRecord, 'id' | 'specifier' | 'optional'>

/**
 * Every entry, each before what it holds, and then the plugins that were mounted with no entry.
 * A context that `boot` did not make has no tracker, and gives less.
 */
export function readRecords(ctx: Context, tracker?: Tracker): EntryRecord[] {
  const fibersOf = new Map<Entry | undefined, Fiber[]>()
  for (const fiber of liveFibers(ctx)) {
    if (!fibersOf.has(fiber.entry)) fibersOf.set(fiber.entry, [])
    fibersOf.get(fiber.entry)!.push(fiber)
  }
  const entries = inConfigOrder([...(ctx.root.get('loader')?.entries() ?? [])])
  const loose = (fibersOf.get(undefined) ?? []).map((fiber): EntryRecord => ({
    ...fiberFacts(fiber, [], tracker),
    ...identityOfFiber(fiber),
    id: `#${fiber.uid}`,
  }))
  // Only entries must not wait, and the loader's own fibers are of no interest while they work.
  const notable = loose.filter(
    ({ state, provides }) =>
      state === 'failed' || state === 'starting' || provides.some((name) => name !== 'loader'),
  )
  return [
    ...entries.map((entry) => entryRecord(entry, fibersOf.get(entry) ?? [], tracker)),
    ...notable,
  ]
}

/** For a stand-in context that has only `loader.entries()`, as a unit test may pass. */
export function bareRecords(ctx: Context): EntryRecord[] {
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

/** What the records say of an entry's plugin. */
export function importFacts(imported: Imported | undefined): Partial<EntryRecord> {
  if (!imported) return {}
  const { url, plugin, hiddenExport } = imported
  return {
    wasImported: true,
    url,
    hiddenExport,
    isCordis3Service: plugin && extendsCordis3Service(plugin),
    declaredServices: plugin && [plugin.provide].flat().filter((name) => typeof name === 'string'),
  }
}

export function identityOf(entry: Entry): EntryIdentity {
  const place = placeOf(entry.options)
  return {
    specifier: entry.options.name,
    optional: isOptional(entry),
    patched: place?.patched,
    get position() {
      // plugin-include keeps no lines, but it does know its file.
      const { filename } = entry.parent.tree as { filename?: string }
      return place ? positionOf(place) : filename ? { file: filename } : undefined
    },
  }
}

export function identityOfFiber(fiber: Fiber): EntryIdentity {
  if (fiber.entry) return identityOf(fiber.entry)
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
  const options = entry.options as ConfigEntry
  const own = fibers.find(isEntryFiber)
  const imported = tracker?.imports.get(entry)
  // A group is imported and started whatever its `disabled` says.
  const mayBeOff = !imported || options.group
  const facts = own
    ? fiberFacts(
        own,
        fibers.filter((fiber) => fiber !== own),
        tracker,
      )
    : { ...NO_SERVICES, ...withoutFiber(entry, tracker) }
  // Assigned and not spread, so that `position` stays a getter.
  return Object.assign(identityOf(entry), importFacts(imported), facts, {
    id: entry.id,
    parent: holderOf(entry)?.id,
    options,
    url: imported?.url ?? tracker?.urls.get(entry),
    hasUpdatedItself: tracker?.updatedEntries.has(entry),
    disabledBy:
      mayBeOff && isExpression(options.disabled)
        ? tracker?.expressionValue(entry, options.disabled)
        : undefined,
    ...(own && options.group && mayHaveThrown(own, tracker) && disabledFailure(entry)),
  })
}

function fiberFacts(fiber: Fiber, children: readonly Fiber[], tracker?: Tracker): FiberFacts {
  const { state, failure } = outcomeOf(fiber, tracker)
  const injects = Object.keys(fiber.inject)
  // A child of a plugin that failed is being disposed, whatever state it shows.
  const isOrphan = (child: Fiber): boolean =>
    ancestorsOf(child).some((above) => isDisposed(above) || fiberFailure(above, tracker))
  return {
    state,
    failure,
    injects,
    awaits: state === 'waiting' ? awaitedServices(fiber, injects) : [],
    provides: [fiber, ...children].flatMap(
      (one) => tracker?.fibers.get(one)?.provided ?? providedServices(one),
    ),
    children: children
      .filter((child) => !isOrphan(child))
      .map((child) => childRecord(child, tracker)),
    oddities: odditiesOf(fiber, tracker),
    startMs: tracker?.fibers.get(fiber)?.startMs,
  }
}

function childRecord(child: Fiber, tracker?: Tracker): ChildRecord {
  return {
    name: ownName(child),
    ...outcomeOf(child, tracker),
    missing: Object.keys(child.inject).filter((service) => !visibleService(child, service)),
    oddities: odditiesOf(child, tracker),
  }
}

function odditiesOf(fiber: Fiber, tracker?: Tracker): Oddity[] {
  return [...(tracker?.fibers.get(fiber)?.oddities ?? [])].filter(
    (one) => !tracker!.emitted?.has(one),
  )
}

function awaitedServices(fiber: Fiber, injects: readonly string[]): EntryRecord['awaits'] {
  const services = injects.map((service) => ({ service, found: visibleService(fiber, service) }))
  const unmet = services.filter(({ found }) => found?.ctx.fiber.state !== ACTIVE)
  // With every service up, it can only be that one's own check says no.
  const awaited = unmet.length > 0 ? unmet : services.filter(({ found }) => found!.check)
  return awaited.map(({ service, found }) => ({ service, isVisible: found !== undefined }))
}
