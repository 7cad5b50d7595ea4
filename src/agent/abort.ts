import { addAbortListener } from 'node:events'

/** Rejects as soon as `signal` aborts, even if `work` never settles. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason))
    void work.then(resolve, reject).finally(() => listener[Symbol.dispose]())
  })
}
