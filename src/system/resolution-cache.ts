// Remembers between starts how the imports inside node_modules resolved. In a large app, finding
// files takes Node longer than compiling them. An answer is used only while every folder and
// package.json that it depended on is unchanged.

import { subscribe, unsubscribe } from 'node:diagnostics_channel'
import { statSync } from 'node:fs'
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

/** `save` stores the answers of this start, if any of them is new. */
export function resolutionCache(
  file: string,
  startedAt = Date.now() - process.uptime() * 1000,
): { resolve: ResolveHook; save(): void } {
  const { version, execArgv, env } = process
  const header = fingerprint(JSON.stringify([VERSION, version, execArgv, env.NODE_OPTIONS]))
  const stored = readStored(file, header)
  /** The keys of the stored answers that this start has used. */
  const reused = new Set<string>()
  const fromNode = new Map<string, Resolved & { specifier: string; parent: string }>()
  /** Each path is looked at once, when an answer first needs it. */
  const stamps = new Map<string, string | undefined>()

  function stampOf(path: string): string | undefined {
    if (!stamps.has(path)) stamps.set(path, stampBefore(path, startedAt))
    return stamps.get(path)
  }

  function isUnchanged(index: number): boolean {
    const [path, stamp] = stored.stamps[index]!
    return stampOf(path) === stamp
  }

  const resolve: ResolveHook = (specifier, context, next) => {
    const { parentURL: parent } = context
    const conditions = [...context.conditions].join()
    // `require` searches more widely, and has a cache of its own.
    if (!parent?.includes('/node_modules/') || !conditions.includes(',import'))
      return next(specifier, context)
    const key = `${conditions} ${parent.slice(0, parent.lastIndexOf('/'))} ${specifier}`
    const [url, format, inputs] = stored.answers[key] ?? []
    if (reused.has(key) || inputs?.every(isUnchanged)) {
      reused.add(key)
      return { url: url!, format, shortCircuit: true }
    }
    const resolved = next(specifier, context)
    if (resolved.url.startsWith('file:')) fromNode.set(key, { ...resolved, specifier, parent })
    return resolved
  }

  function save(): void {
    const answers: Stored['answers'] = {}
    const indexes = new Map<string, number>()
    const indexOf = (path: string): number =>
      indexes.get(path) ?? indexes.set(path, indexes.size).get(path)!
    for (const [key, { url, format, specifier, parent }] of fromNode) {
      const inputs = attempt(() => inputsOfResolution(specifier, parent, url))
      if (inputs?.every(stampOf)) answers[key] = [url, format, [...new Set(inputs)].map(indexOf)]
    }
    if (Object.keys(answers).length === 0) return
    for (const key of reused) {
      const [url, format, inputs] = stored.answers[key]!
      answers[key] = [url, format, inputs.map((index) => indexOf(stored.stamps[index]![0]))]
    }
    const usedStamps = Array.from(indexes.keys(), (path) => [path, stampOf(path)])
    const body = JSON.stringify({ stamps: usedStamps, answers })
    attempt(() => writeFileAtomically(file, firstLine(header, body) + body))
  }

  return { resolve, save }
}

function readStored(file: string, header: string): Stored {
  const text = readStateFile(file, MAX_BYTES)
  const body = text.slice(text.indexOf('\n') + 1)
  return text.startsWith(firstLine(header, body)) ? JSON.parse(body) : { stamps: [], answers: {} }
}

/** The checksum detects damage, even where the body would still parse. */
function firstLine(header: string, body: string): string {
  return `${header} ${process.getBuiltinModule('node:zlib').crc32(body)}\n`
}

/** Undefined for a path that is missing, or so new that Node may have seen its earlier state. */
function stampBefore(path: string, startedAt: number): string | undefined {
  const stats = attempt(() => statSync(path))
  if (!stats) return
  const step = stats.ctimeMs % 1000 === 0 ? CLOCK_STEP_MS.coarse : CLOCK_STEP_MS.fine
  return stats.ctimeMs < startedAt - step ? `${stats.ino}-${stats.ctimeMs}` : undefined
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
  const cache = resolutionCache(file)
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
