import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Context } from 'cordis'
import { createApp } from '../../../app/app.ts'
import { TRIAL_BOOT } from '../../../app/launcher.ts'
import { handleOf, recordsOf } from '../../../boot/handle.ts'
import { envState } from '../../../env/state.ts'
import { describeCause } from '../../../report/cause.ts'
import { redactorOf } from '../../../report/secrets/redactor.ts'
import { type Lease, publishLease } from '../tiers/app.ts'
import { listen, portOf } from './http.ts'
import { healthRoutes, liveRoutes, startedEnv } from './live.ts'

interface Options {
  port: number
  /** `health` serves only the two probes, and so is safe to open to a network. */
  routes: 'all' | 'health'
}

const Config: StandardSchemaV1<unknown, Options> = {
  '~standard': { version: 1, vendor: 'cordis-boot', validate },
}

/** `cordis:inspect`: serves the snapshot, `/healthz` and `/readyz` from inside the app. */
export const inspect = { name: 'inspect', Config, apply }

function validate(config: unknown): StandardSchemaV1.Result<Options> {
  const refuse = (message: string): StandardSchemaV1.FailureResult => ({ issues: [{ message }] })
  if (typeof (config ?? {}) !== 'object') return refuse('it must be a map, such as { port: 9100 }')
  const { port: given, routes = 'all', ...rest } = { ...(config as Record<string, unknown>) }
  const [unknownKey] = Object.keys(rest)
  if (unknownKey)
    return refuse(
      `"${unknownKey}" is not a setting; it takes "port" and "routes", and its address from CORDIS_HTTP_HOST`,
    )
  if (routes !== 'all' && routes !== 'health') return refuse('routes must be "all" or "health"')
  const port = portOf(given || 0)
  return port === undefined
    ? refuse('port must be a whole number from 0 to 65535')
    : { value: { port, routes } }
}

async function apply(ctx: Context, { port, routes }: Options): Promise<void> {
  // `check --boot` must take neither the port nor the lease of an app that is running.
  if (TRIAL_BOOT in Object(ctx.get('launcher'))) return
  const { root } = ctx
  const config = recordsOf(root).find(({ position }) => position)?.position!.file
  const app = createApp({ name: inspect.name, config, ...handleOf(root)?.source })
  const known = startedEnv(app)
  // The one-file form of `loadEnv` lets a file set any name. A file must not choose the address.
  const { httpHost } = envState.loaded?.env.settings ?? app.settings
  const listening = await listen(
    routes === 'all' ? liveRoutes(root, app, known, () => lease) : healthRoutes(root),
    port,
    httpHost,
    redactorOf(root),
  )
  if ('code' in listening) throw new Error(`${listening.message}; ${listening.hint}`)

  const lease: Lease = { url: listening.url, pid: process.pid, instance: crypto.randomUUID() }
  let withdraw = (): void => {}
  const close = (): void => {
    listening.close()
    withdraw()
  }
  try {
    ctx.effect(() => () => {
      if (handleOf(root)?.phase !== 'stopping') return close()
      // /readyz says "stopping" until the rest has stopped, without keeping the process alive.
      listening.server.unref()
      void root.fiber.await().then(close, close)
    })
  } catch {
    // It was disposed while the port was being opened.
    return close()
  }
  if (routes === 'health') return
  try {
    withdraw = publishLease(known.env.stateDir, lease)
  } catch (cause) {
    ctx.logger.warn(
      '%s',
      `"status" and "enter" will not find ${lease.url}, since no lease was written: ${describeCause(cause)}`,
    )
  }
}
