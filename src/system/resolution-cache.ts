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
import { readStateFile, writeFileAtomically } from './state.ts'

const VERSION = 1
const MAX_BYTES = 32 << 20

/** Flags that change how Node resolves, or under which something must see each import. */
const RESOLVER_FLAGS =
  /(?:^|\s)"?(?:-r|--(?:import|require|(?:experimental-)?loader|preserve-symlinks|permission|watch))/

/** The precision of files' times. Two changes within one step may get the same time. */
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

interface Hooks {
  registerHooks(hooks: { resolve: ResolveHook }): { deregister(): void }
}

/** The file's contents. An answer lists the paths that it depends on by their index in `stamps`. */
interface Stored {
  stamps: [path: string, stamp: string][]
  answers: Record<string, [url: string, format: Resolved['format'], inputs: number[]]>
}

/** An import that this start has resolved. */
interface Answer {
  resolved: Resolved
  /** Set if Node resolved it, and absent if it came from the file. */
  request?: { specifier: string; parent: string }
}

export class ResolutionCache {
  readonly #file: string
  readonly #header: string
  readonly #stored: Stored
  readonly #startedAt: number
  /** Each path is looked at once, when an answer first needs it. */
  readonly #stamps = new Map<string, string | undefined>()
  readonly #answers = new Map<string, Answer>()

  constructor(file: string, startedAt = Date.now() - process.uptime() * 1000) {
    const { version, execArgv, env } = process
    this.#file = file
    this.#startedAt = startedAt
    this.#header = fingerprint(JSON.stringify([VERSION, version, execArgv, env.NODE_OPTIONS]))
    const text = readStateFile(file, MAX_BYTES)
    const body = text.slice(text.indexOf('\n') + 1)
    const isValid = text.startsWith(this.#firstLine(body))
    this.#stored = isValid ? JSON.parse(body) : { stamps: [], answers: {} }
  }

  readonly resolve: ResolveHook = (specifier, context, next) => {
    const { parentURL: parent } = context
    const conditions = [...context.conditions].join()
    // `require` searches more widely, and has a cache of its own.
    if (!parent?.includes('/node_modules/') || !conditions.includes(',import'))
      return next(specifier, context)
    const key = `${conditions} ${parent.slice(0, parent.lastIndexOf('/'))} ${specifier}`
    const known = this.#answers.get(key) ?? this.#fromFile(key)
    if (known && !known.request) return { ...known.resolved, shortCircuit: true }
    const resolved = next(specifier, context)
    const { url, format } = resolved
    if (url.startsWith('file:'))
      this.#answers.set(key, { resolved: { url, format }, request: { specifier, parent } })
    return resolved
  }

  /** Stores the answers of this start, if any of them is new. */
  save(): void {
    const fromNode = [...this.#answers].filter(([, { request }]) => request)
    const newInputs = new Map(fromNode.map(([key, answer]) => [key, this.#inputsOf(answer)]))
    if (![...newInputs.values()].some(Boolean)) return

    const indexes = new Map<string, number>()
    const indexOf = (path: string): number => {
      if (!indexes.has(path)) indexes.set(path, indexes.size)
      return indexes.get(path)!
    }
    const answers: Stored['answers'] = {}
    for (const [key, { resolved, request }] of this.#answers) {
      const inputs = request ? newInputs.get(key) : this.#storedInputs(key)
      if (inputs) answers[key] = [resolved.url, resolved.format, [...new Set(inputs)].map(indexOf)]
    }
    const stamps = Array.from(indexes.keys(), (path) => [path, this.#stampOf(path)])
    const body = JSON.stringify({ stamps, answers })
    attempt(() => writeFileAtomically(this.#file, this.#firstLine(body) + body))
  }

  /** The stored answer, if none of the paths that it depends on has changed. */
  #fromFile(key: string): Answer | undefined {
    const [url, format, inputs] = this.#stored.answers[key] ?? []
    const isUnchanged = (index: number): boolean => {
      const [path, stamp] = this.#stored.stamps[index]!
      return this.#stampOf(path) === stamp
    }
    if (!inputs?.every(isUnchanged)) return
    const answer = { resolved: { url: url!, format } }
    this.#answers.set(key, answer)
    return answer
  }

  #storedInputs(key: string): string[] {
    const [, , inputs] = this.#stored.answers[key]!
    return inputs.map((index) => this.#stored.stamps[index]![0])
  }

  /** The paths that an answer of Node's depends on. Undefined if it is not safe to store. */
  #inputsOf({ resolved, request }: Answer): string[] | undefined {
    const { specifier, parent } = request!
    const inputs = attempt(() =>
      inputsOfResolution(specifier, dirname(fileURLToPath(parent)), fileURLToPath(resolved.url)),
    )
    return inputs?.every((path) => this.#stampOf(path)) ? inputs : undefined
  }

  /** Undefined for a path that is missing, or so new that Node may have seen its earlier state. */
  #stampOf(path: string): string | undefined {
    if (this.#stamps.has(path)) return this.#stamps.get(path)
    const stats = attempt(() => statSync(path))
    const step = stats && stats.ctimeMs % 1000 === 0 ? CLOCK_STEP_MS.coarse : CLOCK_STEP_MS.fine
    const isOldEnough = stats && stats.ctimeMs < this.#startedAt - step
    this.#stamps.set(path, isOldEnough ? `${stats.ino}-${stats.ctimeMs}` : undefined)
    return this.#stamps.get(path)
  }

  /** The checksum detects damage, even where the body would still parse. */
  #firstLine(body: string): string {
    const { crc32 } = process.getBuiltinModule('node:zlib')
    return `${this.#header} ${crc32(body)}\n`
  }
}

/** Uses the cache in `file` until the result is called, which also saves it. */
export function rememberResolutions(
  file: string,
  node = process.getBuiltinModule('node:module') as unknown as Hooks,
  probe = failToResolve,
): (() => void) | undefined {
  const { execArgv, env, versions } = process
  const flags = [...execArgv, env.NODE_OPTIONS].join(' ')
  if (
    RESOLVER_FLAGS.test(flags) ||
    env.NODE_PRESERVE_SYMLINKS ||
    versions.pnp ||
    hasOtherHooks(probe)
  )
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
    if (hook) cache.save()
    stop()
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
    const probeIndex = frames.findIndex((frame) => frame.includes(probe.name))
    const calledByProbe = frames.slice(0, probeIndex)
    const isNodesOwn = (frame: string): boolean =>
      frame.includes('node:internal') && !frame.includes('hooks')
    return calledByProbe.length === 0 || !calledByProbe.every(isNodesOwn)
  } finally {
    Error.stackTraceLimit = stackTraceLimit
  }
}
