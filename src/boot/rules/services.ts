import { holdsExpression } from '../../config/entry.ts'
import type { Problem } from '../../problems/problem.ts'
import { didYouMean } from '../../problems/suggest.ts'
import { blame, type EntryRecord } from './record.ts'

/** There before any entry starts: `loader` comes with every boot, and `launcher` with our bins. */
export const GIVEN_SERVICES: readonly string[] = ['loader', 'launcher']

interface Reason {
  text: string
  hint?: string
  /** The entry that is the real cause, or would be the cure. */
  provider?: EntryRecord
}

/** Only entries count: a child made by `ctx.inject` may wait for good. */
export function unmetServices(entries: readonly EntryRecord[]): Problem[] {
  // To wait for what a failed entry declared only repeats that failure.
  const broken = new Set(
    entries.flatMap(({ state, optional, declaredServices = [] }) =>
      state === 'failed' && !optional ? declaredServices : [],
    ),
  )
  const waitsForBroken = (awaits: EntryRecord['awaits']): boolean =>
    awaits.length > 0 && awaits.every(({ service }) => broken.has(service))
  const waiting = entries.filter(
    ({ state, awaits }) => state === 'waiting' && !waitsForBroken(awaits),
  )
  if (waiting.length === 0) return []

  const offers = (key: 'declaredServices' | 'provides'): [string, EntryRecord][] =>
    entries.flatMap(
      (entry) => entry[key]?.map((name) => [name, entry] as [string, EntryRecord]) ?? [],
    )
  const providers = new Map([...offers('declaredServices'), ...offers('provides')])
  const explained = waiting.map((entry) => ({
    entry,
    reasons: entry.awaits.map(({ service, isVisible }) => whyUnmet(service, isVisible, providers)),
  }))
  const waitsOnWaiters = ({ reasons }: { reasons: Reason[] }): boolean =>
    reasons.every(({ provider }) => provider?.state === 'waiting')
  const roots = explained.filter((one) => !waitsOnWaiters(one))
  const isAnyDown = entries.some(
    ({ state }) => state === 'failed' || state === 'importing' || state === 'starting',
  )
  const orCircle = roots.length > 1 ? ', or see whether the waiting entries need each other' : ''

  return [...roots, ...explained.filter(waitsOnWaiters)].map(({ entry, reasons }) => {
    const text = `waits for ${reasons.length === 1 ? 'service' : 'services'} ${reasons.map((reason) => reason.text).join(' and ')}`
    const hints = reasons.flatMap(({ hint }) => hint ?? [])
    if (roots.length === 0 && !isAnyDown)
      hints.push('they wait for each other, so move one of these injects into a "ctx.inject" child')
    if (hints.length === 0 && !isAnyDown && reasons.some(({ provider }) => !provider))
      hints.push(`add an entry that provides it${orCircle}`)
    return blame(entry, { code: 'service-unmet', text, hint: hints.join(' ') || undefined })
  })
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

function whyUnmet(
  service: string,
  isVisible: boolean,
  providers: ReadonlyMap<string, EntryRecord>,
): Reason {
  const provider = providers.get(service)
  const which = `"${service}", which ${provider?.specifier ?? 'its provider'}`
  if (isVisible) return { text: `${which} has not made ready`, provider }
  if (!provider) return { text: `"${service}"`, hint: didYouMean(service, providers.keys()) }
  if (provider.state === 'failed' || provider.children.some(({ failure }) => failure))
    return { text: `${which} failed to provide`, provider }
  if (!provider.provides.includes(service)) return { text: `${which} has yet to provide`, provider }
  return {
    text: `${which} provides in another isolation`,
    hint: 'give both the same "isolate" label',
    provider,
  }
}
