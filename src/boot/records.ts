import type { Entry } from '@cordisjs/plugin-loader'
import type { Context, Fiber, Plugin } from 'cordis'
import { type ConfigEntry, placeOf } from '../config/entry.ts'
import { type Place, positionOf } from '../config/place.ts'
import type { Position } from '../report/problem.ts'
import type { Failure } from './failure.ts'
import { ACTIVE, ancestorsOf, isEntryFiber, liveFibers, LOADING, ownName, PENDING, visibleService } from './fibers.ts'
import { fiberFailure, groupSwitchFailure, withoutFiber } from './record-failure.ts'
import { slipsOf } from './slips.ts'
import { type Tracker, trackerOf } from './tracker.ts'

/** `unknown` is for a preview, where only a start could tell. */
export type EntryState = 'unknown' | 'disabled' | 'importing' | 'waiting' | 'starting' | 'active' | 'failed' | 'stopping' | 'stopped'

/** A plugin that an entry's plugin mounted, at any depth. */
export interface ChildRecord {
  name?: string
  state: EntryState
  failure?: Failure
}

/** One entry of a live tree, as plain data. Every failure rule reads these and nothing else. */
export interface EntryRecord extends Pick<Place, 'patched'> {
  id: string
  /** The id of the group or include that holds it. */
  parent?: string
  specifier: string
  /** The module that the specifier resolved to. */
  url?: string
  /** Costs a second parse of the config, so it is read only for a problem. */
  readonly position?: Position
  /** It, or something above it, is marked optional. */
  optional: boolean
  state: EntryState
  injects: string[]
  /** The injects that it is waiting for, and whether each is there but not ready. */
  awaits: { service: string; isVisible: boolean }[]
  /** Its children's services too. */
  provides: string[]
  /** The services that its plugin names in `provide`, whether or not it got that far. */
  promises?: string[]
  failure?: Failure
  warnings?: Failure[]
  children: ChildRecord[]
  startMs?: number
}

/** Every entry, each before what it holds, and then the plugins that were mounted with no entry. Works on any context. */
export function readRecords(ctx: Context): EntryRecord[] {
  const tracker = trackerOf(ctx)
  const fibersOf = new Map<Entry | undefined, Fiber[]>()
  for (const fiber of liveFibers(ctx)) if (!fibersOf.get(fiber.entry)?.push(fiber)) fibersOf.set(fiber.entry, [fiber])
  const loader = ctx.root.get('loader')
  const entries = loader ? inConfigOrder([...loader.entries()]) : []
  const loose = (fibersOf.get(undefined) ?? []).map((fiber): EntryRecord => ({
    ...fiberFacts(fiber, [], tracker),
    id: `#${fiber.uid}`,
    specifier: ownName(fiber) ?? 'a plugin with no entry',
    optional: false,
  }))
  // Only entries must not wait, and the loader's own fibers are of no interest while they are well.
  const notable = loose.filter(({ state, provides }) => state === 'failed' || state === 'starting' || provides.some((name) => name !== 'loader'))
  return [...entries.map((entry) => entryRecord(entry, fibersOf.get(entry) ?? [], tracker)), ...notable]
}

/** The loader lists entries in the order in which their imports happened to end. */
function inConfigOrder(entries: readonly Entry[]): Entry[] {
  const byOptions = new Map(entries.map((entry) => [entry.options, entry]))
  const expand = (entry: Entry): Entry[] => {
    const members = (entry.subgroup?.data ?? []).map((options) => byOptions.get(options)).filter((member) => member !== undefined)
    return [entry, ...members.flatMap(expand)]
  }
  return [...new Set(entries.filter((entry) => !holderOf(entry)).flatMap(expand).concat(entries))]
}

function holderOf(entry: Entry): Entry | undefined {
  return entry.parent.ctx.fiber.entry
}

export function isOptional(entry: Entry | undefined): boolean {
  return entry !== undefined && (Boolean((entry.options as ConfigEntry).optional) || isOptional(holderOf(entry)))
}

export function entryPosition(entry: Entry): Position | undefined {
  const place = placeOf(entry.options)
  // plugin-include keeps no lines, but it does know its file.
  const { filename } = entry.parent.tree as { filename?: string }
  return place ? positionOf(place) : filename ? { file: filename } : undefined
}

function entryRecord(entry: Entry, fibers: readonly Fiber[], tracker?: Tracker): EntryRecord {
  const own = fibers.find(isEntryFiber)
  const imported = tracker?.imports.get(entry)
  const none = { injects: [], awaits: [], provides: [], children: [] }
  return {
    id: entry.id,
    parent: holderOf(entry)?.id,
    specifier: entry.options.name,
    url: imported?.url,
    get position() {
      return entryPosition(entry)
    },
    patched: placeOf(entry.options)?.patched,
    optional: isOptional(entry),
    promises: imported && 'plugin' in imported ? [(imported.plugin as Plugin.Base).provide ?? []].flat() : undefined,
    warnings: slipsOf(entry.options as ConfigEntry, imported, (expression) => tracker?.answerOf(entry, expression)),
    ...(own ? fiberFacts(own, fibers.filter((fiber) => fiber !== own), tracker) : { ...none, ...withoutFiber(entry, tracker) }),
    ...(own && entry.options.group && groupSwitchFailure(entry, own, tracker)),
  }
}

function fiberFacts(fiber: Fiber, children: readonly Fiber[], tracker?: Tracker): Omit<EntryRecord, 'id' | 'specifier' | 'optional'> {
  const { state, failure } = stateOf(fiber, tracker)
  const injects = Object.keys(fiber.inject)
  const provides = [fiber, ...children].flatMap((one) => tracker?.fibers.get(one)?.provided ?? Array.from(one.provisions, ({ name }) => name))
  // A child of a plugin that failed is on its way out, whatever state it shows.
  const isOrphan = (child: Fiber): boolean => ancestorsOf(child).some((above) => above.uid === null || fiberFailure(above, tracker))
  return {
    state,
    failure,
    injects,
    awaits: state === 'waiting' ? awaitedServices(fiber, injects) : [],
    provides,
    children: children.filter((child) => !isOrphan(child)).map((child) => ({ name: ownName(child), ...stateOf(child, tracker) })),
    startMs: tracker?.fibers.get(fiber)?.startMs,
  }
}

function stateOf(fiber: Fiber, tracker?: Tracker): Pick<EntryRecord, 'state' | 'failure'> {
  const failure = fiberFailure(fiber, tracker)
  if (failure) return { state: 'failed', failure }
  return { state: fiber.state === ACTIVE ? 'active' : fiber.state === PENDING ? 'waiting' : fiber.state === LOADING ? 'starting' : 'stopping' }
}

function awaitedServices(fiber: Fiber, injects: readonly string[]): EntryRecord['awaits'] {
  const services = injects.map((service) => ({ service, found: visibleService(fiber, service) }))
  const unmet = services.filter(({ found }) => found?.ctx.fiber.state !== ACTIVE)
  // With every service up, it can only be that one's own check says no.
  const awaited = unmet.length > 0 ? unmet : services.filter(({ found }) => found!.check)
  return awaited.map(({ service, found }) => ({ service, isVisible: found !== undefined }))
}
