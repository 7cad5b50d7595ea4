// The rules for entries that wait for a service: which one is missing, why, and what to do about it.

import { GROUP_NAMES, INCLUDE_NAMES } from '../../config/entry.ts'
import { positionOf, rankOf } from '../../config/place.ts'
import { groupBy } from '../../report/collections.ts'
import { count, formatPosition, listSome } from '../../report/line.ts'
import type { Problem } from '../../report/problem.ts'
import { didYouMean } from '../../report/suggest.ts'
import {
  advise,
  blame,
  type EntryRecord,
  type Failure,
  isOffForCommand,
  mountedAt,
  servicesOf,
} from '../records/record.ts'
import { hasChild } from './failures.ts'

/** There before any entry starts: `loader` comes with every boot, and `launcher` with our bins. */
export const GIVEN_SERVICES: readonly string[] = ['loader', 'launcher']

const CONTAINER_NAMES = [...GROUP_NAMES, ...INCLUDE_NAMES]

const OR_MAY_WAIT = 'or set "mayWait: true" if the app can run without this entry'

const CORDIS_3_INJECT =
  '"inject: { required, optional }" is a form of cordis 3, so list the required services instead'

/** Why one service is missing. */
interface Reason {
  text: string
  hint?: string
  /** The entry that is the real cause, or would be the cure. */
  provider?: EntryRecord
}

interface Waiter {
  entry: EntryRecord
  reasons: Reason[]
}

/** More lines than this about entries that wait, and the rest are summed up. */
const MAX_LINES = 5

/** Only entries count: a child made by `ctx.inject` may wait for good. */
export function isWaiting({ state, options }: EntryRecord): boolean {
  return state === 'waiting' && !options?.mayWait
}

export function unmetServices(entries: readonly EntryRecord[]): Problem[] {
  // To wait for what a failed entry declared only repeats that failure.
  const failed = entries.filter(({ state, optional }) => state === 'failed' && !optional)
  const broken = new Set(failed.flatMap(({ declaredServices = [] }) => declaredServices))
  const waitsForBroken = ({ awaits }: EntryRecord): boolean =>
    awaits.length > 0 && awaits.every(({ service }) => broken.has(service))
  const waiting = entries.filter((entry) => isWaiting(entry) && !waitsForBroken(entry))
  if (waiting.length === 0) return []

  // Those that wait only for other waiting entries are not the cause, and so come last.
  const waiters = withReasons(waiting, entries)
  const waitsOnWaiters = ({ reasons }: Waiter): boolean =>
    reasons.every(({ provider }) => provider && isWaiting(provider))
  const roots = waiters.filter((waiter) => !waitsOnWaiters(waiter))
  const lines = groupIntoLines(
    [...roots, ...waiters.filter(waitsOnWaiters)],
    failed.length > 0 ? 1 : MAX_LINES,
  )
  const fallback = fallbackHint(roots, entries)

  return lines.map((line) => {
    const { entry, reasons } = line[0]!
    const hints = new Set(reasons.flatMap(({ hint }) => hint ?? []))
    const needsFallback = roots.length === 0 || reasons.some(({ provider }) => !provider)
    const hint = [...hints].join(' ') || (needsFallback ? fallback : undefined)
    const failure: Failure = { code: 'service-unmet', key: 'inject', text: textOf(line), hint }
    // If a later patch has disabled the provider, that is the place to fix.
    const disabled = reasons.find(({ provider }) => provider?.state === 'disabled')?.provider
    if (disabled && rankOf(disabled.disabledAt) > rankOf(mountedAt(entry)))
      return { ...blame(entry, { ...failure, place: disabled.disabledAt }), subject: disabled }
    return blame(entry, failure)
  })
}

/** The hint for a service of which nothing is known. `roots` wait for more than each other. */
function fallbackHint(
  roots: readonly Waiter[],
  entries: readonly EntryRecord[],
): string | undefined {
  // An entry that failed or is still starting may be the provider.
  if (entries.some(({ state }) => ['failed', 'importing', 'starting'].includes(state))) return
  if (roots.length === 0)
    return 'they wait for each other, so move one of these injects into a "ctx.inject" child'
  const remedies = ['add an entry that provides it']
  if (new Set(roots.map(waitsFor)).size > 1)
    remedies.push('or see whether the waiting entries need each other')
  remedies.push('or list it in the "provide" of a plugin that provides it late')
  return [[...remedies, OR_MAY_WAIT].join(', '), ...declareForCommand(entries)].join('; ')
}

/** Entries that ran, and now wait. It is a warning, since the app is up and may recover. */
export function lostProviders(entries: readonly EntryRecord[]): Problem[] {
  const lost = entries.filter((entry) => isWaiting(entry) && entry.startMs !== undefined)
  return groupIntoLines(withReasons(lost, entries), MAX_LINES).map((line) =>
    advise(line[0]!.entry, { code: 'service-lost', text: `has stopped, and ${textOf(line)}` }),
  )
}

export function misspeltChildInjects(entries: readonly EntryRecord[]): Problem[] {
  const provided = new Set(entries.flatMap(({ provides }) => provides))
  const declared = new Set(entries.flatMap(({ declaredServices = [] }) => declaredServices))
  // The child of an include is ours.
  const parents = entries.filter(({ specifier }) => !INCLUDE_NAMES.includes(specifier))
  return parents.flatMap((entry) =>
    entry.children.flatMap(({ name, missing }) =>
      missing.flatMap((service) => {
        const isKnown = provided.has(service) || declared.has(service)
        // A child may well wait for `https` beside `http`.
        const others = [...provided].filter((one) => !service.includes(one))
        const hint = isKnown ? undefined : suggestService(service, others)
        const text = `${hasChild(name)} waits for service "${service}"`
        return hint ? [advise(entry, { code: 'service-misspelt', text, hint })] : []
      }),
    ),
  )
}

/** The injected services that no plugin declares. Only a start can show who provides them. */
export function undeclaredServices(
  entries: readonly { injects?: string[]; provides?: string[] }[],
): string[] {
  const provided = new Set([...GIVEN_SERVICES, ...entries.flatMap(({ provides = [] }) => provides)])
  const injected = new Set(entries.flatMap(({ injects = [] }) => injects))
  return [...injected].filter((service) => !provided.has(service))
}

function withReasons(waiting: readonly EntryRecord[], entries: readonly EntryRecord[]): Waiter[] {
  const byService = (key: 'declaredServices' | 'provides'): (readonly [string, EntryRecord])[] =>
    entries.flatMap((entry) => entry[key]?.map((name) => [name, entry] as const) ?? [])
  const providers = new Map([...byService('declaredServices'), ...byService('provides')])
  const known = new Map<string, Reason>()
  const reasonFor = ({ service, isVisible }: EntryRecord['awaits'][number]): Reason => {
    const key = `${isVisible} ${service}`
    if (!known.has(key)) known.set(key, whyUnmet(service, isVisible, providers, entries))
    return known.get(key)!
  }
  return waiting.map((entry) => ({ entry, reasons: entry.awaits.map(reasonFor) }))
}

/**
 * Those that wait for the same share a line. Past `maxLines` lines, the rest share the last one.
 * A line with a remedy of its own is never summed up, and errors do not mix with warnings.
 */
function groupIntoLines(waiters: readonly Waiter[], maxLines: number): Waiter[][] {
  const byReason = groupBy(waiters, (waiter) => `${waiter.entry.optional} ${waitsFor(waiter)}`)
  const lines = [...byReason.values()]
  const hasRemedy = ([first]: Waiter[]): boolean => first!.reasons.some(({ hint }) => hint)
  const summed = [false, true].flatMap((optional) => {
    const plain = lines.filter((line) => !hasRemedy(line) && line[0]!.entry.optional === optional)
    if (plain.length <= maxLines) return plain
    return [...plain.slice(0, maxLines - 1), plain.slice(maxLines - 1).flat()]
  })
  return [...lines.filter(hasRemedy), ...summed]
}

function waitsFor({ reasons }: Waiter): string {
  const services = reasons.map(({ text }) => text).join(' and ')
  return `waits for ${reasons.length === 1 ? 'service' : 'services'} ${services}`
}

function textOf([first, ...others]: readonly Waiter[]): string {
  if (others.length === 0) return waitsFor(first!)
  const names = listSome([...new Set(others.map(({ entry }) => entry.specifier))])
  const more = count(others.length, 'more entry waits', 'more entries wait')
  return `${waitsFor(first!)}, and ${more} too (${names})`
}

/** `db1` and `db2` are two services, and no typo. */
function suggestService(service: string, known: Iterable<string>): string | undefined {
  const letters = (name: string): string => name.replace(/\d/g, '')
  const own = letters(service)
  return didYouMean(
    service,
    [...known].filter((name) => letters(name) !== own),
  )
}

/** The entry that would provide the service, if it were enabled. */
function disabledProvider(service: string, entries: readonly EntryRecord[]): Reason | undefined {
  // The last, since a group is expected to provide all that its members do.
  const provider = entries.findLast(
    (entry) =>
      entry.state === 'disabled' && entry.disabledAt && entry.expectedServices!().includes(service),
  )
  if (!provider) return
  const where = formatPosition(positionOf(provider.disabledAt!))
  const text = `"${service}", whose provider ${provider.specifier} is disabled at ${where}`
  return { text, hint: `enable that, ${OR_MAY_WAIT}`, provider }
}

/** The hint for an `inject` that names an entry's package or id, in place of its service. */
function servicesOfNamed(name: string, entries: readonly EntryRecord[]): string | undefined {
  const named = entries.find(({ specifier, options }) => specifier === name || options?.id === name)
  const services = named ? servicesOf(named) : []
  if (services.length === 0) return
  return `"inject" takes services, and ${named!.specifier} provides "${services.join('" and "')}"`
}

/** How to declare the service, in case it comes from an entry that the command does without. */
function declareForCommand(entries: readonly EntryRecord[]): string[] {
  // The `provide` of a plugin that is not imported cannot be read.
  const remedies = groupBy(entries.filter(isOffForCommand), ({ isLeftOut, specifier }) =>
    isLeftOut || (specifier.startsWith('cordis:') && !CONTAINER_NAMES.includes(specifier))
      ? `name it in that plugin's "provide"`
      : 'make its name the id of the entry that provides it',
  )
  return Array.from(remedies, ([remedy, off]) => {
    const names = listSome([...new Set(off.map(({ specifier }) => specifier))])
    return `if an entry that this command disables (${names}) provides it, ${remedy}`
  })
}

/** For `check`. It only warns, since only a start can show that no other plugin provides the service. */
export function disabledProviders(entries: readonly EntryRecord[]): Problem[] {
  const enabled = entries.filter(({ state }) => state !== 'disabled')
  const declared = new Set([...GIVEN_SERVICES, ...enabled.flatMap(servicesOf)])
  const required = enabled.filter(({ options, optional }) => !options!.mayWait && !optional)
  const injected = new Set(required.flatMap(({ injects }) => injects))
  return [...injected].flatMap((service) => {
    const isThere = declared.has(service) || enabled.some(({ options }) => options!.id === service)
    const reason = !isThere && disabledProvider(service, entries)
    if (!reason) return []
    const entry = required.find(({ injects }) => injects.includes(service))!
    const text = `would wait for service ${reason.text}`
    return advise(entry, { code: 'service-unmet', text, hint: reason.hint, isUncertain: true })
  })
}

function whyUnmet(
  service: string,
  isVisible: boolean,
  providers: ReadonlyMap<string, EntryRecord>,
  entries: readonly EntryRecord[],
): Reason {
  const provider = providers.get(service)
  const which = `"${service}", which ${provider?.specifier ?? 'its provider'}`
  if (isVisible) return { text: `${which} provides, but which is not ready`, provider }
  const disabled =
    !provider || provider.state === 'disabled' ? disabledProvider(service, entries) : undefined
  if (disabled) return disabled
  if (!provider) {
    const isOldForm = service === 'required' || service === 'optional'
    const hint = isOldForm
      ? CORDIS_3_INJECT
      : (servicesOfNamed(service, entries) ??
        suggestService(service, [...providers.keys(), 'launcher']))
    return { text: `"${service}"`, hint }
  }
  if (provider.state === 'failed' || provider.children.some(({ failure }) => failure))
    return { text: `${which} failed to provide`, provider }
  // A provider with `mayWait` has no line of its own, so say here what it lacks.
  const lacked = provider.options?.mayWait && provider.awaits[0]?.service
  const since = lacked ? `, since it waits for "${lacked}"` : ''
  if (!provider.provides.includes(service))
    return { text: `${which} has yet to provide${since}`, provider }
  return {
    text: `${which} provides under another "isolate" label`,
    hint: 'give both the same "isolate" label',
    provider,
  }
}
