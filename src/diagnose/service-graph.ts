// Works out which waiting entries can still start. A plugin declares a service by naming it in
// `provide`, so a wait for a declared service may end well even though it is not there yet.

import { groupBy } from '../report/collections.ts'
import { type EntryRecord, isOffForCommand, servicesOf } from './records/record.ts'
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
  const canStart = unblockedBy(entries.filter(isRunning), entries)
  return entries.filter((entry) => isWaiting(entry) && !canStart.has(entry))
}

/** Hides the waits that would end with `loader.await()`. They follow from a failure, and cause none. */
export function withoutLoaderWaits(entries: readonly EntryRecord[]): EntryRecord[] {
  const started = entries.filter((entry) => entry.state !== 'waiting' && awaitsLoader(entry))
  const wouldStart = unblockedBy(started, entries)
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
function unblockedBy(
  providers: readonly EntryRecord[],
  entries: readonly EntryRecord[],
): Set<EntryRecord> {
  const waiters = byService(entries, ({ awaits }) => awaits.map(({ service }) => service))
  const unblocked = new Set<EntryRecord>()
  const available = new Set(['loader', ...providers.flatMap(pendingServices)])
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
