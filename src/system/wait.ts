// Our deadlines, waiting under one, and the words for a wait that did not end well.

/** In milliseconds. docs/limits.md lists those that a user meets. */
export const DEADLINES = {
  /** A provider may return at once, and provide its service a moment later. */
  service: 2000,
  /** `loader.await()` waits this long for child plugins, which may be waiting for it in turn. */
  children: 1000,
  /** Once an entry has failed, slow entries get this long to show faults of their own. */
  afterFailure: 5000,
  /** A boot that takes this long says what it is waiting for, and shows what plugins have logged. */
  slowBoot: 5000,
  /** For disposers, after a failed boot. */
  rollback: 2000,
  /** For disposers, when the process stops. */
  stop: 5000,
  /** cordis stops a plugin only once its start has ended. One that is starting gets this long. */
  interruptedStart: 1000,
  /** For the disposers that a stuck plugin had blocked. */
  blockedDisposers: 1000,
  /** With stdin closed and nothing asked, a boot goes on so that a broken config is still named. */
  bootAfterInput: 3000,
  /** A failing process waits for a reader that does not read. */
  flush: 10_000,
  /** A worker keeps its own deadlines. This is added to them, for one that is blocked. */
  worker: 5000,
  /** Between a supervisor's signal and SIGKILL. Our own bins give up on a plugin after about 6 s. */
  kill: 10_000,
  /** A bin of ours gets this long after its own deadline, to say what would not stop. */
  lastWords: 2000,
  /** A program that does not report its boot has booted once it has run this long. */
  assumedBoot: 1000,
  /** A run this long is no part of a crash loop. */
  steadyRun: 10_000,
  /** Before the restart that follows a first crash. It doubles with each further one. */
  firstBackoff: 100,
}

export type Deadlines = Readonly<typeof DEADLINES>

export type WaitEnd = 'done' | 'timeout' | 'idle'

/** Why a wait ended, in words that follow "did not finish". */
export interface Stall {
  text: string
  hint?: string
}

export const LONGEST_TIMER_MS = 2 ** 31 - 1

const MEMBERS = Symbol('listeners')
type SharedListener = (() => void) & { [MEMBERS]: Set<() => void> }

/** Waits for `work`, for `ms`, or until the process has nothing left that could finish the work. */
export async function waitFor(work: Promise<unknown>, ms: number): Promise<WaitEnd> {
  let end!: (how: WaitEnd) => void
  const ended = new Promise<WaitEnd>((resolve) => (end = resolve))
  const endAsDone = (): void => end('done')
  const timer = setTimeout(end, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS), 'timeout').unref()
  // Node emits `beforeExit` again only if the event loop has turned since it last did.
  const turn = setImmediate(() => {})
  const stopListening = listenToProcess('beforeExit', () => end('idle'))
  work.then(endAsDone, endAsDone)

  const how = await ended
  clearTimeout(timer)
  clearImmediate(turn)
  stopListening()
  return how
}

export function stallOf(end: WaitEnd, timeout: number): Stall {
  return end === 'idle'
    ? {
        text: ', and the process has nothing left to wait for',
        hint: 'look for a promise that never settles',
      }
    : { text: ` within ${timeout} ms`, hint: 'if it is only slow, raise CORDIS_BOOT_TIMEOUT_MS' }
}

/** Waits until all pending promise callbacks have run, which is where cordis updates its state. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve))
}

/** A monotonic clock, in milliseconds. `performance.now()` would load a dozen of Node's modules. */
export function now(): number {
  return process.uptime() * 1000
}

/**
 * As `process.on`, but all callers share one listener, so that many boots or servers side by side do
 * not raise Node's warning about listeners. Returns the function that stops it.
 */
export function listenToProcess(event: 'beforeExit' | 'exit', listener: () => void): () => void {
  const proc: NodeJS.EventEmitter = process
  let shared = proc.listeners(event).find((other): other is SharedListener => MEMBERS in other)
  if (!shared) {
    const members = new Set<() => void>()
    shared = Object.assign(() => members.forEach((member) => member()), { [MEMBERS]: members })
    proc.on(event, shared)
  }
  shared[MEMBERS].add(listener)
  return () => {
    shared[MEMBERS].delete(listener)
    if (shared[MEMBERS].size === 0) proc.off(event, shared)
  }
}
