import { holdsExpression, INCLUDE_NAMES } from '../config/entry.ts'
import { positionOf, rankOf } from '../config/place.ts'
import { count, formatPosition, listSome } from '../report/line.ts'
import type { Problem } from '../report/problem.ts'
import { didYouMean } from '../report/suggest.ts'
import { hasChild } from './failures.ts'
import { advise, blame, type EntryRecord, mountedAt } from './records/record.ts'

/** There before any entry starts: `loader` comes with every boot, and `launcher` with our bins. */
export const GIVEN_SERVICES: readonly string[] = ['loader', 'launcher']

const OR_MAY_WAIT = 'or give this entry "mayWait: true" if it may stay idle'

const CORDIS_3_INJECT =
  '"inject: { required, optional }" is a form of cordis 3, so list the required services instead'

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
const MOST_LINES = 5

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

  const waiters = explain(waiting, entries)
  const waitsOnWaiters = ({ reasons }: Waiter): boolean =>
    reasons.every(({ provider }) => provider && isWaiting(provider))
  const roots = waiters.filter((waiter) => !waitsOnWaiters(waiter))
  const isAnyDown = entries.some(
    ({ state }) => state === 'failed' || state === 'importing' || state === 'starting',
  )
  const rootsFirst = [...roots, ...waiters.filter(waitsOnWaiters)]
  const lines = shareLines(rootsFirst, failed.length > 0 ? 1 : MOST_LINES)
  const orCircle =
    new Set(roots.map(waitsFor)).size > 1
      ? ', or see whether the waiting entries need each other'
      : ''

  const held = entries.find(({ isHeld }) => isHeld)
  const orPromise = held
    ? `, or name it in "provide" if ${held.specifier} provides it once the loader is done`
    : ''

  return lines.map((line) => {
    const { entry, reasons } = line[0]!
    const hints = reasons.flatMap(({ hint }) => hint ?? [])
    if (roots.length === 0 && !isAnyDown)
      hints.push('they wait for each other, so move one of these injects into a "ctx.inject" child')
    if (hints.length === 0 && !isAnyDown && reasons.some(({ provider }) => !provider))
      hints.push(`add an entry that provides it${orCircle}${orPromise}, ${OR_MAY_WAIT}`)
    const hint = [...new Set(hints)].join(' ') || undefined
    const off = reasons.find(({ provider }) => provider?.state === 'disabled')?.provider
    const isOffFromAbove = off && rankOf(off.disabledAt) > rankOf(mountedAt(entry))
    const place = isOffFromAbove ? off.disabledAt : undefined
    const found = blame(entry, {
      code: 'service-unmet',
      key: 'inject',
      text: textOf(line),
      hint,
      place,
    })
    return isOffFromAbove ? { ...found, subject: off } : found
  })
}

/** Entries that ran, and now wait. It is a warning, since the app is up and may recover. */
export function lostProviders(entries: readonly EntryRecord[]): Problem[] {
  const lost = entries.filter((entry) => isWaiting(entry) && entry.startMs !== undefined)
  return shareLines(explain(lost, entries), MOST_LINES).map((line) =>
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

/** Expressions run once the injects are there. By then a provider may have set what they read. */
export function mayChangeOnStart(injects: readonly string[], config: unknown): boolean {
  // The typed values are fixed before any plugin starts.
  const mayChange = (code: string): boolean => injects.includes('env') || !/^env\.\w+$/.test(code)
  return (
    injects.some((name) => !GIVEN_SERVICES.includes(name)) && holdsExpression(config, mayChange)
  )
}

/**
 * The injected services that no plugin declares, so that only a start can show who provides them.
 */
export function undeclaredServices(
  entries: readonly { injects?: string[]; provides?: string[] }[],
): string[] {
  const provided = new Set([...GIVEN_SERVICES, ...entries.flatMap(({ provides = [] }) => provides)])
  const injected = new Set(entries.flatMap(({ injects = [] }) => injects))
  return [...injected].filter((service) => !provided.has(service))
}

function explain(waiting: readonly EntryRecord[], entries: readonly EntryRecord[]): Waiter[] {
  const offers = (key: 'declaredServices' | 'provides'): (readonly [string, EntryRecord])[] =>
    entries.flatMap((entry) => entry[key]?.map((name) => [name, entry] as const) ?? [])
  const providers = new Map([...offers('declaredServices'), ...offers('provides')])
  const known = new Map<string, Reason>()
  const reasonFor = ({ service, isVisible }: EntryRecord['awaits'][number]): Reason => {
    const key = `${isVisible} ${service}`
    if (!known.has(key)) known.set(key, whyUnmet(service, isVisible, providers, entries))
    return known.get(key)!
  }
  return waiting.map((entry) => ({ entry, reasons: entry.awaits.map(reasonFor) }))
}

/**
 * Those that wait for the same share a line. Past `most` lines, the rest share the last one.
 * A line with a remedy of its own is never summed up, and errors do not mix with warnings.
 */
function shareLines(waiters: readonly Waiter[], most: number): Waiter[][] {
  const byReason = new Map<string, Waiter[]>()
  for (const waiter of waiters) {
    const key = `${waiter.entry.optional} ${waitsFor(waiter)}`
    if (!byReason.get(key)?.push(waiter)) byReason.set(key, [waiter])
  }
  const lines = [...byReason.values()]
  const hasRemedy = ([first]: Waiter[]): boolean => first!.reasons.some(({ hint }) => hint)
  const summed = [false, true].flatMap((optional) => {
    const plain = lines.filter((line) => !hasRemedy(line) && line[0]!.entry.optional === optional)
    return plain.length > most ? [...plain.slice(0, most - 1), plain.slice(most - 1).flat()] : plain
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

/** The entry that would provide the service, if it were on. */
function switchedOff(service: string, entries: readonly EntryRecord[]): Reason | undefined {
  // The last, since a group offers all that its members do.
  const provider = entries.findLast(
    (entry) => entry.state === 'disabled' && entry.disabledAt && entry.offers!.includes(service),
  )
  if (!provider) return
  const where = formatPosition(positionOf(provider.disabledAt!))
  const text = `"${service}", whose provider ${provider.specifier} is disabled at ${where}`
  return { text, hint: `enable that, ${OR_MAY_WAIT}`, provider }
}

/** For an `inject` that holds an entry's package or its id. */
function servicesOfNamed(name: string, entries: readonly EntryRecord[]): string | undefined {
  const named = entries.find(({ specifier, options }) => specifier === name || options?.id === name)
  const services = new Set([...(named?.provides ?? []), ...(named?.declaredServices ?? [])])
  if (services.size === 0) return
  return `"inject" takes services, and ${named!.specifier} provides "${[...services].join('" and "')}"`
}

/** In a preview. Only a start can show for certain that no other plugin provides the service. */
export function disabledProviders(entries: readonly EntryRecord[]): Problem[] {
  const on = entries.filter(({ state }) => state !== 'disabled')
  const leftOut = ({ provider }: Reason): boolean => provider!.disabledAt!.layer?.kind === 'command'
  // A holder offers what its disabled members do.
  const holders = new Set(entries.map(({ parent }) => parent))
  const isOffered = (service: string): boolean =>
    on.some(({ id, offers }) => !holders.has(id) && offers!.includes(service))
  const needing = on.filter(({ options, optional }) => !options!.mayWait && !optional)
  return undeclaredServices(
    on.map(({ injects, declaredServices }) => ({ injects, provides: declaredServices })),
  ).flatMap((service) => {
    const entry = needing.find(({ injects }) => injects.includes(service))
    const reason = entry && switchedOff(service, entries)
    if (!reason || leftOut(reason) || isOffered(service)) return []
    const text = `would wait for service ${reason.text}`
    return [advise(entry, { code: 'service-unmet', text, hint: reason.hint, isUncertain: true })]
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
  const off = !provider || provider.state === 'disabled' ? switchedOff(service, entries) : undefined
  if (off) return off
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
  if (!provider.provides.includes(service)) {
    // One that may wait has no line of its own.
    const lacked = provider.options?.mayWait && provider.awaits[0]?.service
    return {
      text: `${which} has yet to provide${lacked ? `, since it waits for "${lacked}"` : ''}`,
      provider,
    }
  }
  return {
    text: `${which} provides in another isolation`,
    hint: 'give both the same "isolate" label',
    provider,
  }
}
