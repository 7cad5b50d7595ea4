// Remembers between starts how the imports inside node_modules resolved. In a large app, finding
// files takes Node longer than compiling them. An answer is used only while every folder and
// package.json that it depended on is unchanged.

import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { statSync } from 'node:fs'
import { dirname } from 'node:path'
import { fileURLToPath } from 'node:url'
import { attempt, framesOf } from '../report/cause.ts'
import { fingerprint } from './hash.ts'
import { inputsOfResolution } from './resolution-inputs.ts'
import { parseJson, readStateFile, writeFileAtomically } from './state.ts'

const VERSION = 1
const MAX_BYTES = 32 << 20

/** With these, something other than Node's plain rules decides, or wants to see each import. */
const OTHER_RULES =
  /(?:^|\s)"?(?:-r|--(?:import|require|(?:experimental-)?loader|preserve-symlinks|permission|watch))/

/** A file that changed this shortly before the start may change again with the same time. */
const CLOCK_STEP_MS = { fine: 50, coarse: 2000 }

interface Resolved {
  url: string
  format?: string | null
}

interface ResolveContext {
  parentURL?: string
  conditions: Iterable<string>
}

export type ResolveHook = (
  specifier: string,
  context: ResolveContext,
  next: (specifier: string, context: ResolveContext) => Resolved,
) => Resolved & { shortCircuit?: boolean }

export interface Hooks {
  registerHooks(hooks: { resolve: ResolveHook }): { deregister(): void }
}

/** Each answer lists its inputs by their places in `stamps`. */
interface Stored {
  stamps: [path: string, stamp: string][]
  answers: Record<string, [url: string, format: Resolved['format'], inputs: number[]]>
}

export class ResolutionCache {
  readonly #file: string
  readonly #header: string
  readonly #stored: Stored
  readonly #startedAt: number
  /** Each path is looked at once, when an answer first needs it. */
  readonly #stamps = new Map<string, string | undefined>()
  readonly #used = new Map<string, Resolved>()
  /** Those that Node had to work out, by their keys. */
  readonly #learnt = new Map<string, { specifier: string; parent: string }>()

  constructor(file: string, startedAt = Date.now() - process.uptime() * 1000) {
    const { version, execArgv, env } = process
    this.#file = file
    this.#startedAt = startedAt
    this.#header = fingerprint(JSON.stringify([VERSION, version, execArgv, env.NODE_OPTIONS]))
    const text = readStateFile(file, MAX_BYTES)
    const body = text.slice(text.indexOf('\n') + 1)
    const stored = text.startsWith(this.#firstLine(body)) && (parseJson(body) as Stored | undefined)
    this.#stored = stored || { stamps: [], answers: {} }
  }

  readonly resolve: ResolveHook = (specifier, context, next) => {
    const { parentURL: parent } = context
    const conditions = [...context.conditions].join()
    // `require` searches more widely, and has a cache of its own.
    if (!parent?.includes('/node_modules/') || !conditions.includes(',import'))
      return next(specifier, context)
    const key = `${conditions} ${parent.slice(0, parent.lastIndexOf('/'))} ${specifier}`
    const known = this.#learnt.has(key) ? undefined : (this.#used.get(key) ?? this.#recall(key))
    if (known) return { ...known, shortCircuit: true }
    const resolved = next(specifier, context)
    if (!resolved.url.startsWith('file:')) return resolved
    this.#used.set(key, { url: resolved.url, format: resolved.format })
    this.#learnt.set(key, { specifier, parent })
    return resolved
  }

  /** Keeps the answers of this start, if any is new. */
  save(): void {
    const fresh = new Map<string, string[]>()
    for (const [key, { specifier, parent }] of this.#learnt) {
      const { url } = this.#used.get(key)!
      const inputs = attempt(() =>
        inputsOfResolution(specifier, dirname(fileURLToPath(parent)), fileURLToPath(url)),
      )
      if (inputs?.every((path) => this.#stampOf(path))) fresh.set(key, inputs)
    }
    if (fresh.size === 0) return
    const places = new Map<string, number>()
    const placeOf = (path: string): number =>
      places.get(path) ?? places.set(path, places.size).size - 1
    const answers: Stored['answers'] = {}
    for (const [key, { url, format }] of this.#used) {
      const inputs = this.#learnt.has(key)
        ? fresh.get(key)
        : this.#stored.answers[key]![2].map((at) => this.#stored.stamps[at]![0])
      if (inputs) answers[key] = [url, format, [...new Set(inputs)].map(placeOf)]
    }
    const stamps = Array.from(places.keys(), (path) => [path, this.#stampOf(path)])
    const body = JSON.stringify({ stamps, answers })
    attempt(() => writeFileAtomically(this.#file, this.#firstLine(body) + body))
  }

  #recall(key: string): Resolved | undefined {
    const { answers, stamps } = this.#stored
    const [url, format, inputs] = answers[key] ?? []
    if (!inputs?.every((at) => this.#stampOf(stamps[at]![0]) === stamps[at]![1])) return
    return this.#used.set(key, { url: url!, format }).get(key)
  }

  /** Undefined for what is missing, or so new that Node may have seen it as it was before. */
  #stampOf(path: string): string | undefined {
    if (this.#stamps.has(path)) return this.#stamps.get(path)
    const stats = attempt(() => statSync(path))
    const step = stats && stats.ctimeMs % 1000 === 0 ? CLOCK_STEP_MS.coarse : CLOCK_STEP_MS.fine
    const stamp =
      stats && stats.ctimeMs < this.#startedAt - step ? `${stats.ino}-${stats.ctimeMs}` : undefined
    return this.#stamps.set(path, stamp).get(path)
  }

  /** The sum shows damage that would still parse. */
  #firstLine(body: string): string {
    const { crc32 } = process.getBuiltinModule('node:zlib')
    return `${this.#header} ${crc32(body)}\n`
  }
}

/** Uses the cache in `file` until the result is called, which also saves it. */
export function rememberResolutions(
  file: string,
  node: Hooks,
  probe = failToResolve,
): (() => void) | undefined {
  const { execArgv, env, versions } = process
  const flags = [...execArgv, env.NODE_OPTIONS].join(' ')
  if (OTHER_RULES.test(flags) || env.NODE_PRESERVE_SYMLINKS || versions.pnp || hasOtherHooks(probe))
    return
  const cache = new ResolutionCache(file)
  let hook: ReturnType<Hooks['registerHooks']> | undefined = node.registerHooks({
    resolve: cache.resolve,
  })
  const stop = (): void => {
    unsubscribe('worker_threads', stop)
    hook?.deregister()
    hook = undefined
  }
  // `module.register()` starts a thread for its hooks, which would come after ours.
  subscribe('worker_threads', stop)
  return () => {
    const isAlone = hook !== undefined
    stop()
    if (isAlone) cache.save()
  }
}

function failToResolve(): unknown {
  return import.meta.resolve('#cordis-boot-probe')
}

/** Node does not list its hooks. They are on the stack of an import that fails. */
function hasOtherHooks(probe: () => unknown): boolean {
  const { stackTraceLimit } = Error
  Error.stackTraceLimit = Infinity
  try {
    probe()
    return true
  } catch (error) {
    const frames = framesOf(error)
    const below = frames.slice(
      0,
      frames.findIndex((frame) => frame.includes(probe.name)),
    )
    const isNodesOwn = (frame: string): boolean =>
      frame.includes('node:internal') && !frame.includes('hooks')
    return below.length === 0 || !below.every(isNodesOwn)
  } finally {
    Error.stackTraceLimit = stackTraceLimit
  }
}
