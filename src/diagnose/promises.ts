// A plugin promises a service by naming it in `provide`. These say which waits can end well.

import type { EntryRecord } from './records/record.ts'
import { isWaiting } from './services.ts'

/** What an entry names in `provide`, and has yet to provide. */
function promisedBy({ declaredServices = [], provides }: EntryRecord): string[] {
  return declaredServices.filter((service) => !provides.includes(service))
}

function isHeld({ isHeld, children }: EntryRecord): boolean {
  return isHeld === true || children.some((child) => child.isHeld)
}

/** An entry that must start waits for a service that a running entry has promised. */
export function awaitsPromisedService(entries: readonly EntryRecord[]): boolean {
  const running = entries.filter((entry) => entry.state === 'active' && !isHeld(entry))
  const promised = new Set(running.flatMap(promisedBy))
  return entries.some(
    (entry) =>
      isWaiting(entry) &&
      !entry.optional &&
      entry.awaits.some(({ service }) => promised.has(service)),
  )
}

/** The entries that wait for a service which nobody has promised, or only one that cannot start. */
export function waitsInVain(entries: readonly EntryRecord[]): EntryRecord[] {
  const running = entries.filter(({ state }) => state === 'active' || state === 'starting')
  const served = servedBy(running, entries)
  return entries.filter((entry) => isWaiting(entry) && !served.has(entry))
}

/** Leaves out what only waits for the tree to be up, since that is no cause of its failure. */
export function withoutHeld(entries: readonly EntryRecord[]): EntryRecord[] {
  const served = servedBy(
    entries.filter((entry) => entry.state !== 'waiting' && isHeld(entry)),
    entries,
  )
  return entries.map((entry) => {
    if (!served.has(entry) && !isHeld(entry)) return entry
    const children = entry.children.filter((child) => !child.isHeld)
    const changes: Partial<EntryRecord> = {
      children,
      isHeld: isHeld(entry) || entry.awaits.some(({ service }) => service === 'loader'),
      ...(served.has(entry) && { state: 'unknown' }),
    }
    // Not spread, which would work out its position.
    return Object.assign(Object.create(entry) as EntryRecord, changes)
  })
}

/** The entries that wait only for what the command has switched off, or for others that do. */
export function leftOutByCommand(entries: readonly EntryRecord[]): Set<EntryRecord> {
  const off = entries.filter(
    ({ state, disabledAt }) => state === 'disabled' && disabledAt?.layer?.kind === 'command',
  )
  if (off.length === 0 || !entries.some(({ state }) => state === 'waiting')) return new Set()
  // The command may have put another provider in its place.
  const running = entries.filter(({ state }) => state === 'active' || state === 'starting')
  const kept = new Set(running.flatMap((entry) => [...entry.provides, ...promisedBy(entry)]))
  const withdrawn = ({ offers, declaredServices = [] }: EntryRecord): string[] =>
    [...offers!, ...declaredServices].filter((service) => !kept.has(service))
  return waitersOf(off.flatMap(withdrawn), entries, withdrawn)
}

/** The waiting entries that will start once the loader is done and `providers` keep their word. */
function servedBy(
  providers: readonly EntryRecord[],
  entries: readonly EntryRecord[],
): Set<EntryRecord> {
  return waitersOf(['loader', ...providers.flatMap(promisedBy)], entries, promisedBy)
}

/** The entries that wait for nothing but `services`, and for the `servicesOf` one another. */
function waitersOf(
  services: readonly string[],
  entries: readonly EntryRecord[],
  servicesOf: (entry: EntryRecord) => string[],
): Set<EntryRecord> {
  const byService = new Map<string, EntryRecord[]>()
  const lacking = new Map<EntryRecord, number>()
  for (const entry of entries) {
    lacking.set(entry, entry.awaits.length)
    for (const { service } of entry.awaits)
      if (!byService.get(service)?.push(entry)) byService.set(service, [entry])
  }
  const found = new Set<EntryRecord>()
  // It grows while it is walked.
  const all = new Set(services)
  for (const service of all) {
    for (const waiter of byService.get(service) ?? []) {
      lacking.set(waiter, lacking.get(waiter)! - 1)
      if (lacking.get(waiter)! > 0) continue
      found.add(waiter)
      for (const more of servicesOf(waiter)) all.add(more)
    }
  }
  return found
}
