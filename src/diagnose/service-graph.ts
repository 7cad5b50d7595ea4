// Works out which waiting entries can still start. A plugin declares a service by naming it in
// `provide`, so a wait for a declared service may end well even though it is not there yet.

import type { EntryRecord } from './records/record.ts'
import { isWaiting } from './rules/services.ts'

/** A required entry waits for a service that a running plugin has declared. */
export function awaitsDeclaredService(entries: readonly EntryRecord[]): boolean {
  const running = entries.filter((entry) => entry.state === 'active' && !awaitsLoader(entry))
  const pending = new Set(running.flatMap(pendingServices))
  const required = entries.filter((entry) => isWaiting(entry) && !entry.optional)
  return required.some(({ awaits }) => awaits.some(({ service }) => pending.has(service)))
}

/** The entries that wait for a service which nobody declares, or only a plugin that cannot start. */
export function entriesThatCannotStart(entries: readonly EntryRecord[]): EntryRecord[] {
  const canStart = unblockedByLoaderAnd(entries.filter(isRunning), entries)
  return entries.filter((entry) => isWaiting(entry) && !canStart.has(entry))
}

/** Hides the waits that would end with `loader.await()`. They follow from a failure, and cause none. */
export function withoutLoaderWaits(entries: readonly EntryRecord[]): EntryRecord[] {
  const started = entries.filter((entry) => entry.state !== 'waiting' && awaitsLoader(entry))
  const wouldStart = unblockedByLoaderAnd(started, entries)
  return entries.map((entry) => {
    if (!wouldStart.has(entry) && !awaitsLoader(entry)) return entry
    // The copy inherits from the record, since spreading that would run its costly `position` getter.
    const copy = Object.create(entry) as EntryRecord
    copy.children = entry.children.filter((child) => !child.awaitsLoader)
    copy.awaitsLoader =
      awaitsLoader(entry) || entry.awaits.some(({ service }) => service === 'loader')
    if (wouldStart.has(entry)) copy.state = 'unknown'
    return copy
  })
}

/** The entries that wait only for what the command has disabled, or for others that do. */
export function leftOutByCommand(entries: readonly EntryRecord[]): Set<EntryRecord> {
  const disabled = entries.filter(
    ({ state, disabledAt }) => state === 'disabled' && disabledAt?.patchOrigin?.kind === 'command',
  )
  if (disabled.length === 0 || !entries.some(({ state }) => state === 'waiting')) return new Set()
  // The command may have put another provider in its place.
  const running = entries.filter(isRunning)
  const kept = new Set(running.flatMap((entry) => [...entry.provides, ...pendingServices(entry)]))
  const lostWith = ({ expectedServices, declaredServices = [] }: EntryRecord): string[] =>
    [...expectedServices!(), ...declaredServices].filter((service) => !kept.has(service))
  return unblockedBy(disabled.flatMap(lostWith), entries, lostWith)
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

/** The entries that would start if the loader were done, and `providers` gave what they declare. */
function unblockedByLoaderAnd(
  providers: readonly EntryRecord[],
  entries: readonly EntryRecord[],
): Set<EntryRecord> {
  return unblockedBy(['loader', ...providers.flatMap(pendingServices)], entries, pendingServices)
}

/** The entries that would start if `services` were there, and each then provided its `servicesOf`. */
function unblockedBy(
  services: readonly string[],
  entries: readonly EntryRecord[],
  servicesOf: (entry: EntryRecord) => string[],
): Set<EntryRecord> {
  const waitersByService = new Map<string, EntryRecord[]>()
  for (const entry of entries) {
    for (const { service } of entry.awaits) {
      if (!waitersByService.has(service)) waitersByService.set(service, [])
      waitersByService.get(service)!.push(entry)
    }
  }
  const unblocked = new Set<EntryRecord>()
  const available = new Set(services)
  // The loop also visits the services that it adds.
  for (const service of available) {
    for (const waiter of waitersByService.get(service) ?? []) {
      if (unblocked.has(waiter) || !waiter.awaits.every((one) => available.has(one.service)))
        continue
      unblocked.add(waiter)
      for (const provided of servicesOf(waiter)) available.add(provided)
    }
  }
  return unblocked
}
