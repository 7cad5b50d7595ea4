import { holdsExpression, INCLUDE_NAMES } from '../config/entry.ts'
import { count, listSome } from '../report/line.ts'
import type { Problem } from '../report/problem.ts'
import { didYouMean } from '../report/suggest.ts'
import { hasChild } from './failures.ts'
import { advise, blame, type EntryRecord } from './record.ts'

/** There before any entry starts: `loader` comes with every boot, and `launcher` with our bins. */
export const GIVEN_SERVICES: readonly string[] = ['loader', 'launcher']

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
      hints.push(`add an entry that provides it${orCircle}${orPromise}`)
    const hint = [...new Set(hints)].join(' ') || undefined
    return blame(entry, { code: 'service-unmet', key: 'inject', text: textOf(line), hint })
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
  return injects.some((name) => !GIVEN_SERVICES.includes(name)) && holdsExpression(config)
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
  return waiting.map((entry) => ({
    entry,
    reasons: entry.awaits.map(({ service, isVisible }) => whyUnmet(service, isVisible, providers)),
  }))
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

function whyUnmet(
  service: string,
  isVisible: boolean,
  providers: ReadonlyMap<string, EntryRecord>,
): Reason {
  const provider = providers.get(service)
  const which = `"${service}", which ${provider?.specifier ?? 'its provider'}`
  if (isVisible) return { text: `${which} provides, but which is not ready`, provider }
  if (!provider) {
    const isOldForm = service === 'required' || service === 'optional'
    const hint = isOldForm
      ? CORDIS_3_INJECT
      : suggestService(service, [...providers.keys(), 'launcher'])
    return { text: `"${service}"`, hint }
  }
  if (provider.state === 'failed' || provider.children.some(({ failure }) => failure))
    return { text: `${which} failed to provide`, provider }
  if (!provider.provides.includes(service)) return { text: `${which} has yet to provide`, provider }
  return {
    text: `${which} provides in another isolation`,
    hint: 'give both the same "isolate" label',
    provider,
  }
}
