import { resolve } from 'node:path'
import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Context } from 'cordis'
import { readRecords } from '../../boot/records.ts'
import { runningTreeOf } from '../../boot/running.ts'
import { launchEnvironment } from '../../env/apply.ts'
import { loaded } from '../../env/loaded.ts'
import { describeCause } from '../../report/cause.ts'
import { type Lease, publishLease } from '../tiers/app.ts'
import { listen, portOf } from './http.ts'
import { liveRoutes } from './live.ts'
import { REHEARSAL } from './rehearsal.ts'
import { startedEnv } from './started-env.ts'

const Config: StandardSchemaV1<unknown, { port: number }> = { '~standard': { version: 1, vendor: 'cordis-boot', validate } }

/** `cordis:inspect`: serves the snapshot, `/healthz` and `/readyz` from inside the app. */
export const inspect = { name: 'inspect', Config, apply }

function validate(config: unknown): StandardSchemaV1.Result<{ port: number }> {
  const refuse = (message: string): StandardSchemaV1.FailureResult => ({ issues: [{ message }] })
  if (typeof (config ?? {}) !== 'object') return refuse('it must be a map, such as { port: 9100 }')
  const { port: given, ...rest } = { ...config as { port?: unknown } }
  const [stray] = Object.keys(rest)
  if (stray) return refuse(`"${stray}" is not a setting; it takes only "port", and its address from CORDIS_HTTP_HOST`)
  const port = portOf(given || 0)
  return port === undefined ? refuse('port must be a whole number from 0 to 65535') : { value: { port } }
}

async function apply(ctx: Context, { port }: { port: number }): Promise<void> {
  // `check --boot` must take neither the port nor the lease of an app that is running.
  if (REHEARSAL in Object(ctx.get('launcher'))) return
  const { root } = ctx
  const config = readRecords(root).find(({ position }) => position)?.position!.file ?? resolve('cordis.yml')
  const known = startedEnv(config)
  // The one-file form of `loadEnv` lets a file set any name, and a file must not open a port to the network.
  const host = loaded.last ? loaded.last.env.settings.CORDIS_HTTP_HOST : launchEnvironment().CORDIS_HTTP_HOST
  const listening = await listen(liveRoutes(root, config, known, () => lease), port, host)
  if ('code' in listening) throw new Error(`${listening.message}; ${listening.hint}`)

  const lease: Lease = { url: listening.url, pid: process.pid, instance: crypto.randomUUID() }
  let withdraw = (): void => {}
  const close = (): void => {
    listening.close()
    withdraw()
  }
  try {
    ctx.effect(() => () => {
      if (runningTreeOf(root)?.phase !== 'stopping') return close()
      // While the rest of the app stops, /readyz goes on saying so, without keeping the process alive.
      listening.server.unref()
      void root.fiber.await().then(close, close)
    })
  } catch {
    // It was disposed while the port was being opened.
    return close()
  }
  try {
    withdraw = publishLease(known.env.stateDir, lease)
  } catch (cause) {
    ctx.logger.warn('%s', `"status" and "enter" will not find ${lease.url}, since no lease was written: ${describeCause(cause)}`)
  }
}
