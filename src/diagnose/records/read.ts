// Turns a live tree into the records that the rules read.

import { resolve } from 'node:path'
import { fileURLToPath } from 'node:url'
import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber } from 'cordis'
import { type ConfigEntry, holdsExpression, isGroup } from '../../config/entry.ts'
import { lastPatchOf, type Place, placeOf, positionOf } from '../../config/place.ts'
import { attempt } from '../../report/cause.ts'
import { groupBy } from '../../report/collections.ts'
import {
  ACTIVE,
  ancestorsOf,
  isDisposed,
  isEntryFiber,
  liveFibers,
  missingMembers,
  ownName,
  parentEntryOf,
  providedServices,
  visibleService,
} from '../../tree/cordis/internals.ts'
import type { Tracker } from '../../tree/tracker.ts'
import { notLoaded } from '../rules/failures.ts'
import { leaveOutForCommand } from '../service-graph.ts'
import { expectedServicesOf } from './expected-services.ts'
import { disabledFacts, pluginRecord, timingOf, withoutFiber } from './plugin-state.ts'
import { type ChildRecord, type EntryIdentity, type EntryRecord, NO_SERVICES } from './record.ts'

type FiberFacts = Omit<EntryRecord, 'id' | 'specifier' | 'optional'>

/**
 * Every entry, each before its members, and then the plugins that were mounted with no entry.
 * A context that `boot` did not make has no tracker, so its records say less.
 */
export function readRecords(ctx: Context, tracker?: Tracker): EntryRecord[] {
  if (!tracker && missingMembers(ctx.root ?? ctx).length > 0) return unloadedEntries(ctx)
  const fibersOf = groupBy(liveFibers(ctx), ({ entry }) => entry)
  const entries = inConfigOrder([...(ctx.root.get('loader')?.entries() ?? [])])
  const withoutEntry = (fibersOf.get(undefined) ?? []).map((fiber): EntryRecord => ({
    ...fiberFacts(fiber, [], tracker),
    ...identityOfFiber(fiber, tracker),
    id: `#${fiber.uid}`,
  }))
  // A plugin with no entry may wait. It matters only if it fails, hangs or provides a service.
  const notable = withoutEntry.filter(
    ({ state, provides }) =>
      state === 'failed' || state === 'starting' || provides.some((name) => name !== 'loader'),
  )
  const records = entries.map((entry) => entryRecord(entry, fibersOf.get(entry) ?? [], tracker))
  leaveOutForCommand(records, ({ awaits }) => awaits.map(({ service }) => service))
  return [...records, ...notable]
}

/** For a context of which only `loader.entries()` can be read: a test's fake, or a fork's. */
function unloadedEntries(ctx: Context): EntryRecord[] {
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
      if (place) return positionOf(place)
      // plugin-include keeps no lines, but it does know its file.
      const { filename } = entry.parent.tree as { filename?: string }
      return filename ? { file: filename } : undefined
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
  const ordered = entries.filter((entry) => !parentEntryOf(entry)).flatMap(expand)
  // In the middle of an update, an entry may be in no group's list.
  return [...new Set([...ordered, ...entries])]
}

/** An expression of this entry, or of one of its parents, reads a checksum. */
export function usesChecksum(entry: Entry | undefined): boolean {
  if (!entry) return false
  const options = entry.options as ConfigEntry
  const own = [options.disabled, isGroup(options) ? undefined : options.config]
  const readsOne = (code: string): boolean => code.includes('CORDIS_CHECKSUM')
  return holdsExpression(own, readsOne) || usesChecksum(parentEntryOf(entry))
}

function isOptional(entry: Entry | undefined): boolean {
  if (!entry) return false
  return Boolean((entry.options as ConfigEntry).optional) || isOptional(parentEntryOf(entry))
}

function entryRecord(entry: Entry, fibers: readonly Fiber[], tracker?: Tracker): EntryRecord {
  const options = entry.options as ConfigEntry
  const folder = attempt(() => resolve(fileURLToPath(entry.parent.tree.ctx.baseUrl!)))
  const fiber = fibers.find(isEntryFiber)
  const children = fibers.filter((one) => one !== fiber)
  const imported = tracker?.imports.get(entry)
  let expected: string[] | undefined
  const facts = {
    id: entry.id,
    parent: parentEntryOf(entry)?.id,
    options,
    folder,
    url: imported?.url ?? tracker?.urls.get(entry),
    hiddenExport: imported?.hiddenExport,
    isCordis3Service: imported?.isCordis3Service,
    declaredServices:
      imported?.plugin &&
      [imported.plugin.provide].flat().filter((name) => typeof name === 'string'),
    disabledAt: fiber ? undefined : disabledAt(entry),
    ...(fiber
      ? fiberFacts(fiber, children, tracker)
      : { ...NO_SERVICES, ...withoutFiber(entry, tracker) }),
    ...timingOf(entry, children, tracker),
    // A group is started whatever its `disabled` says, and any other running entry is enabled.
    ...((!fiber || options.group) && disabledFacts(entry, tracker)),
    expectedServices: () =>
      (expected ??= expectedServicesOf(options, folder!, entry.loader.builtins)),
  }
  // Assigned and not spread, so that `position` stays a getter.
  return Object.assign(identityOf(entry, tracker), facts)
}

function disabledAt(entry: Entry | undefined): Place | undefined {
  if (!entry) return
  if (!entry.options.disabled) return disabledAt(parentEntryOf(entry))
  const place = placeOf(entry.options)
  return place && (lastPatchOf(place, ['disabled'])?.patch ?? place)
}

function fiberFacts(fiber: Fiber, children: readonly Fiber[], tracker?: Tracker): FiberFacts {
  const own = pluginRecord(fiber, tracker)
  const injects = Object.keys(fiber.inject)
  // A child of a plugin that failed is being disposed, whatever state it shows.
  const isOrphan = (child: Fiber): boolean =>
    ancestorsOf(child).some(
      (above) => above.runtime && (isDisposed(above) || pluginRecord(above, tracker).failure),
    )
  return {
    ...own,
    injects,
    awaits: own.state === 'waiting' ? awaitedServices(fiber, injects) : [],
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
  return { ...pluginRecord(child, tracker), name: ownName(child), missing }
}

function awaitedServices(fiber: Fiber, injects: readonly string[]): EntryRecord['awaits'] {
  const services = injects.map((service) => ({ service, found: visibleService(fiber, service) }))
  const unmet = services.filter(({ found }) => found?.ctx.fiber.state !== ACTIVE)
  // If every service is there, one of them must be failing its own readiness check.
  const awaited = unmet.length > 0 ? unmet : services.filter(({ found }) => found!.check)
  return awaited.map(({ service, found }) => ({ service, isVisible: found !== undefined }))
}
