// How a front end starts.

import { once } from 'node:events'
import type { Context } from 'cordis'
import { snapshotModeOf } from './settings.ts'

/**
 * Runs `server` once the whole boot has succeeded. Disposing the plugin aborts it, and waits for it
 * to end.
 */
export async function serveWhenReady(
  ctx: Context,
  server: (disposed: AbortSignal) => Promise<void>,
): Promise<void> {
  const { launcher } = ctx
  // Started here and not by an entry, so that no config can leave it out.
  if (snapshotModeOf(launcher) === 'record')
    (await import('./recording/record.ts')).recordTurns(ctx)
  const lifetime = new AbortController()
  const { signal } = lifetime
  const served = Promise.race([launcher.ready, once(signal, 'abort')]).then(() =>
    signal.aborted ? undefined : server(signal),
  )
  launcher.hold(served)
  ctx.effect(() => async () => {
    lifetime.abort()
    await Promise.allSettled([served])
  })
}
