export type WaitEnd = 'done' | 'timeout' | 'idle'

const LONGEST_TIMER_MS = 2 ** 31 - 1

// One listener serves every wait, so that boots side by side raise no warning about listeners.
const waits = new Set<(end: WaitEnd) => void>()

function endAllWaits(): void {
  for (const end of waits) end('idle')
}

/** Waits for `work`, for `ms`, or until the process has nothing left that could finish the work. */
export function waitFor(work: Promise<unknown>, ms: number): Promise<WaitEnd> {
  return new Promise((resolve) => {
    const timer = setTimeout(end, Math.min(Math.max(ms, 0), LONGEST_TIMER_MS), 'timeout').unref()
    // Node says `beforeExit` again only if the event loop has turned since it last did.
    const turn = setImmediate(() => {})
    if (waits.size === 0) process.on('beforeExit', endAllWaits)
    waits.add(end)
    work.then(() => end('done'), () => end('done'))

    function end(how: WaitEnd): void {
      if (!waits.delete(end)) return
      clearTimeout(timer)
      clearImmediate(turn)
      if (waits.size === 0) process.off('beforeExit', endAllWaits)
      resolve(how)
    }
  })
}

/** cordis passes state along in promise callbacks, all of which have run by then. */
export function nextTurn(): Promise<void> {
  return new Promise((resolve) => setImmediate(resolve))
}

/** Steady milliseconds. `performance.now()` would load a dozen of Node's modules. */
export function now(): number {
  return process.uptime() * 1000
}
