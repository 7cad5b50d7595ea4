// Works out which waiting entries can still start. A plugin declares a service by naming it in
// `provide`, so a wait for a declared service may end well even though it is not there yet.

import { groupBy } from '../report/collections.ts'
import { type EntryRecord, isOffForCommand, servicesOf } from './records/record.ts'
import { isWaiting } from './rules/services.ts'

/** A required entry waits for what a running plugin has declared, or an entry that will start then. */
export function awaitsDeclaredService(entries: readonly EntryRecord[]): boolean {
  const running = entries.filter((entry) => entry.state === 'active' && !awaitsLoader(entry))
  const next = unblockedBy(running.flatMap(pendingServices), entries)
  const pending = new Set([...running, ...next].flatMap(pendingServices))
  const declared = new Set(running.flatMap(({ declaredServices = [] }) => declaredServices))
  // A service that is there may still say that it is not ready.
  const isComing = ({ service, isVisible }: EntryRecord['awaits'][number]): boolean =>
    (isVisible ? declared : pending).has(service)
  return entries.some((entry) => isWaiting(entry) && !entry.optional && entry.awaits.some(isComing))
}

/**
 * For `check`, which starts nothing: copies of the records, in which each entry waits if it needs a
 * service whose declared providers need each other.
 */
export function withCyclesWaiting(entries: readonly EntryRecord[]): EntryRecord[] {
  const enabled = entries.filter(({ state }) => state === 'unknown')
  const isRequired = ({ optional, options }: EntryRecord): boolean => !optional && !options!.mayWait
  // The provider of any other service may be a plugin that does not declare it.
  const certain = new Set(enabled.filter(isRequired).flatMap(servicesOf))
  for (const { options } of entries)
    for (const service of Object.keys(Object(options!.isolate))) certain.delete(service)
  const copies = enabled.map((entry) => {
    const needs = entry.injects.filter((service) => certain.has(service))
    return copyWith(entry, { awaits: needs.map((service) => ({ service, isVisible: false })) })
  })
  const first = copies.filter(({ awaits }) => awaits.length === 0)
  const later = unblockedBy(first.flatMap(pendingServices), copies)
  for (const copy of copies) if (copy.awaits.length > 0 && !later.has(copy)) copy.state = 'waiting'
  return copies
}

/** The entries that wait for a service which nobody declares, or only a plugin that cannot start. */
export function entriesThatCannotStart(entries: readonly EntryRecord[]): EntryRecord[] {
  const canStart = unblockedBy(
    ['loader', ...entries.filter(isRunning).flatMap(pendingServices)],
    entries,
  )
  return entries.filter((entry) => isWaiting(entry) && !canStart.has(entry))
}

/** Hides the waits that would end with `loader.await()`. They follow from a failure, and cause none. */
export function withoutLoaderWaits(entries: readonly EntryRecord[]): EntryRecord[] {
  const started = entries.filter((entry) => entry.state !== 'waiting' && awaitsLoader(entry))
  const wouldStart = unblockedBy(['loader', ...started.flatMap(pendingServices)], entries)
  return entries.map((entry) => {
    if (!wouldStart.has(entry) && !awaitsLoader(entry)) return entry
    return copyWith(entry, {
      state: wouldStart.has(entry) ? 'unknown' : entry.state,
      children: entry.children.filter((child) => !child.awaitsLoader),
    })
  })
}

/** Marks as disabled each entry that needs a service which the command has disabled. */
export function leaveOutForCommand(
  entries: readonly EntryRecord[],
  needsOf: (entry: EntryRecord) => string[],
): void {
  const leftOut = new Set(entries.filter(isOffForCommand))
  if (leftOut.size === 0) return
  const enabled = entries.filter(({ state }) => state !== 'disabled')
  const providers = byService(enabled, servicesOf)
  const users = byService(enabled, needsOf)
  // The loop also visits the entries that it adds.
  for (const entry of leftOut) {
    for (const service of [...entry.expectedServices!(), ...servicesOf(entry)]) {
      // The command may have put another provider in its place.
      if (providers.get(service)?.some((provider) => !leftOut.has(provider))) continue
      for (const user of users.get(service) ?? []) {
        leftOut.add(user)
        Object.assign(user, { state: 'disabled', isLeftOut: true, awaits: [], failure: undefined })
      }
    }
  }
}

/** The copy inherits from the record, since spreading that would run its costly `position` getter. */
function copyWith(entry: EntryRecord, changes: Partial<EntryRecord>): EntryRecord {
  return Object.assign(Object.create(entry), changes)
}

function isRunning({ state }: EntryRecord): boolean {
  return state === 'active' || state === 'starting'
}

function awaitsLoader(entry: EntryRecord): boolean {
  return [entry, ...entry.children].some((plugin) => plugin.awaitsLoader)
}

/** What an entry has declared, and has yet to provide. */
function pendingServices({ declaredServices = [], provides }: EntryRecord): string[] {
  return declaredServices.filter((service) => !provides.includes(service))
}

/** The entries that would start if `services` were there, and each then provided what it declares. */
function unblockedBy(services: string[], entries: readonly EntryRecord[]): Set<EntryRecord> {
  const waiters = byService(entries, ({ awaits }) => awaits.map(({ service }) => service))
  const unblocked = new Set<EntryRecord>()
  const available = new Set(services)
  // The loop also visits the services that it adds.
  for (const service of available) {
    for (const waiter of waiters.get(service) ?? []) {
      if (!waiter.awaits.every((one) => available.has(one.service))) continue
      unblocked.add(waiter)
      for (const provided of pendingServices(waiter)) available.add(provided)
    }
  }
  return unblocked
}

function byService(
  entries: readonly EntryRecord[],
  namesOf: (entry: EntryRecord) => string[],
): Map<string, EntryRecord[]> {
  const pairs = entries.flatMap((entry) => namesOf(entry).map((service) => ({ service, entry })))
  const groups = [...groupBy(pairs, ({ service }) => service)]
  return new Map(groups.map(([service, group]) => [service, group.map(({ entry }) => entry)]))
}
