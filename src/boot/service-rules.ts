import type { Problem } from '../report/problem.ts'
import { didYouMean } from '../report/suggest.ts'
import { blame } from './failure.ts'
import type { EntryRecord } from './records.ts'

interface Reason {
  text: string
  hint?: string
  /** The entry that is the real cause, or would be the cure. */
  provider?: EntryRecord
}

/** Only entries count: a child made by `ctx.inject` may wait for good. */
export function unmetServices(entries: readonly EntryRecord[]): Problem[] {
  // To wait for what a failed entry promised is only an echo of that failure.
  const broken = new Set(entries.flatMap(({ state, optional, promises = [] }) => state === 'failed' && !optional ? promises : []))
  const isEcho = (awaits: EntryRecord['awaits']): boolean => awaits.length > 0 && awaits.every(({ service }) => broken.has(service))
  const waiting = entries.filter(({ state, awaits }) => state === 'waiting' && !isEcho(awaits))
  if (waiting.length === 0) return []

  const offers = (key: 'promises' | 'provides'): [string, EntryRecord][] => entries.flatMap((entry) => entry[key]?.map((name) => [name, entry] as [string, EntryRecord]) ?? [])
  const providers = new Map([...offers('promises'), ...offers('provides')])
  const explained = waiting.map((entry) => ({ entry, reasons: entry.awaits.map(({ service, isVisible }) => whyUnmet(service, isVisible, providers)) }))
  const waitsOnWaiters = ({ reasons }: { reasons: Reason[] }): boolean => reasons.every(({ provider }) => provider?.state === 'waiting')
  const roots = explained.filter((one) => !waitsOnWaiters(one))
  const isAnyDown = entries.some(({ state }) => state === 'failed' || state === 'importing' || state === 'starting')
  const orCircle = roots.length > 1 ? ', or see whether the waiting entries need each other' : ''

  return [...roots, ...explained.filter(waitsOnWaiters)].map(({ entry, reasons }) => {
    const text = `waits for ${reasons.length === 1 ? 'service' : 'services'} ${reasons.map((reason) => reason.text).join(' and ')}`
    const hints = reasons.flatMap(({ hint }) => hint ?? [])
    if (roots.length === 0 && !isAnyDown) hints.push('they wait for each other, so move one of these injects into a "ctx.inject" child')
    if (hints.length === 0 && !isAnyDown && reasons.some(({ provider }) => !provider)) hints.push(`add an entry that provides it${orCircle}`)
    return blame(entry, { code: 'service-unmet', text, hint: hints.join(' ') || undefined })
  })
}

function whyUnmet(service: string, isVisible: boolean, providers: ReadonlyMap<string, EntryRecord>): Reason {
  const provider = providers.get(service)
  const which = `"${service}", which ${provider?.specifier ?? 'its provider'}`
  if (isVisible) return { text: `${which} has not made ready`, provider }
  if (!provider) return { text: `"${service}"`, hint: didYouMean(service, providers.keys()) }
  if (provider.state === 'failed' || provider.children.some(({ failure }) => failure)) return { text: `${which} failed to provide`, provider }
  if (!provider.provides.includes(service)) return { text: `${which} has yet to provide`, provider }
  return { text: `${which} provides in another isolation`, hint: 'give both the same "isolate" label', provider }
}
