import { addAbortListener, once } from 'node:events'
import type { Writable } from 'node:stream'
import type { Context } from 'cordis'
import type {} from '../bin/launcher.ts'
import { readSettings } from '../env/settings.ts'

/**
 * Runs `server` once the whole boot has succeeded. Disposing the plugin aborts it, and waits for it
 * to end.
 */
export async function serveWhenReady(
  ctx: Context,
  server: (disposed: AbortSignal) => Promise<void>,
): Promise<void> {
  // Started here and not by an entry, so that no config can leave it out.
  if (readSettings(process.env).snapshotMode === 'record')
    (await import('./recording/record.ts')).recordTurns(ctx)
  const lifetime = new AbortController()
  const { signal } = lifetime
  const served = Promise.race([ctx.launcher.ready, once(signal, 'abort')]).then(() =>
    signal.aborted ? undefined : server(signal),
  )
  ctx.launcher.hold(served)
  ctx.effect(() => async () => {
    lifetime.abort()
    await Promise.allSettled([served])
  })
}

/** Waits for a slow reader, until `signal` aborts. A broken pipe is the launcher's business. */
export async function write(stdout: Writable, text: string, signal: AbortSignal): Promise<void> {
  if (!stdout.write(text)) await Promise.allSettled([once(stdout, 'drain', { signal })])
}

/** Rejects as soon as `signal` aborts, whatever becomes of `work`. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const listener = addAbortListener(signal, () => reject(signal.reason))
    void work.then(resolve, reject).finally(() => listener[Symbol.dispose]())
  })
}
