// `cordis:inspect`: a running app describes itself. It reads its tree and cheap files, and runs no
// project code.

import { dirname } from 'node:path'
import type { StandardSchemaV1 } from '@standard-schema/spec'
import type { Context } from 'cordis'
import { type App, createApp } from '../../../app/app.ts'
import { TRIAL_BOOT } from '../../../app/launcher.ts'
import { settings, wholeNumber } from '../../../app/plugin-settings.ts'
import { handleOf, recordsOf } from '../../../boot/handle.ts'
import { findProblems, readinessOf, waitingFor } from '../../../diagnose/verdicts.ts'
import { describeDeclarations } from '../../../env/declarations/describe.ts'
import { type EnvLayer, recordOf } from '../../../env/layers/layers.ts'
import { resolveEnv } from '../../../env/layers/resolve.ts'
import { stateRoot } from '../../../env/loaded.ts'
import { envState } from '../../../env/state.ts'
import { describeCause } from '../../../report/cause.ts'
import { isSecretName } from '../../../report/secrets/names.ts'
import { maskProblems, redactorOf } from '../../../report/secrets/redactor.ts'
import { stateFolder } from '../../../system/folders.ts'
import { type Findings, snapshotOf } from '../resolve.ts'
import { resolved, type RunningApp } from '../snapshot.ts'
import { APP_ROUTE, type Lease, publishLease } from '../tiers/app.ts'
import { entryDescriber } from '../tiers/entries.ts'
import {
  cachedDeclarations,
  declarationsTier,
  type KnownEnv,
  maskerOf,
} from '../tiers/environment.ts'
import { batched, listen, type Routes, snapshotRoutes } from './http.ts'

const Config = settings({
  port: wholeNumber(0, 65_535, 0),
  /** `health` serves only the two probes, and so is safe to open to a network. */
  routes(value = 'all') {
    if (value !== 'all' && value !== 'health') throw new Error('must be "all" or "health"')
    return value
  },
})

type Options = StandardSchemaV1.InferOutput<typeof Config>

/** `cordis:inspect`: serves the snapshot, `/healthz` and `/readyz` from inside the app. */
export const inspect = { name: 'inspect', Config, apply }

/** Returns its disposer. */
async function apply(ctx: Context, { port, routes }: Options): Promise<(() => void) | undefined> {
  // `check --boot` must take neither the port nor the lease of an app that is running.
  if (TRIAL_BOOT in Object(ctx.get('launcher'))) return
  const { root } = ctx
  const config = recordsOf(root).find(({ position }) => position)?.position!.file
  const app = createApp({ name: inspect.name, config, ...handleOf(root)?.parts.composition.source })
  const known = startedEnv(app)
  // The one-file form of `loadEnv` lets a file set any name. A file must not choose the address.
  const { httpHost } = envState.loaded?.env.settings ?? app.settings
  const served = routes === 'all' ? liveRoutes(root, app, known, () => lease) : healthRoutes(root)
  const listening = await listen(served, port, httpHost, redactorOf(root))
  if ('code' in listening) throw new Error(`${listening.message}; ${listening.hint}`)

  const lease: Lease = { url: listening.url, pid: process.pid, instance: crypto.randomUUID() }
  let withdraw = (): void => {}
  try {
    if (routes === 'all') withdraw = publishLease(known.env.stateDir, lease)
  } catch (cause) {
    const reason = `its address could not be saved: ${describeCause(cause)}`
    ctx.logger.warn('%s', `"status" and "enter" will not find ${lease.url}, since ${reason}`)
  }
  const close = (): void => {
    listening.close()
    withdraw()
  }
  return () => {
    if (handleOf(root)?.phase !== 'stopping') return close()
    // /readyz says "stopping" until the rest has stopped, without keeping the process alive.
    listening.server.unref()
    void root.fiber.await().then(close, close)
  }
}

function liveRoutes(root: Context, app: App, known: KnownEnv, lease: () => Lease): Routes {
  const handle = handleOf(root)
  const entriesOf = entryDescriber(maskerOf(known))

  function runningApp(): RunningApp {
    const records = recordsOf(root)
    const state = readinessOf(records, handle?.phase ?? 'up')
    return { ...lease(), state, entries: entriesOf(records) }
  }

  function find(): Findings {
    const problems = handle?.problems() ?? findProblems(recordsOf(root))
    const running = resolved({ constant: 'this process' }, runningApp())
    return { ...known, app: running, treeProblems: maskProblems(problems, redactorOf(root)) }
  }

  return {
    ...snapshotRoutes(batched(() => snapshotOf(app, find))),
    [APP_ROUTE]: () => ({ status: 200, body: runningApp() }),
    ...healthRoutes(root),
  }
}

function healthRoutes(root: Context): Routes {
  return {
    '/healthz': () => ({ status: 200, body: { state: 'alive' } }),
    '/readyz': () => {
      const records = recordsOf(root)
      const state = readinessOf(records, handleOf(root)?.phase ?? 'up')
      if (state !== 'starting') return { status: state === 'ready' ? 200 : 503, body: { state } }
      const mask = redactorOf(root).masker()
      const awaited = waitingFor(records).map((one) => mask(one))
      return { status: 503, body: { state, waitingFor: awaited } }
    },
  }
}

/** The environment that this process really loaded. It reads no file of the project's. */
function startedEnv(app: App): KnownEnv {
  const { env: layered, declarations: declared } = envState.loaded ?? {}
  const loaded = layered ?? singleFileEnv(app)
  // `loadEnv` may not have been given the config, so only the root of its state folder counts.
  const root = layered ? dirname(layered.stateDir) : stateRoot(loaded, process.cwd(), app.launch)
  const stateDir = stateFolder(root, app.config)
  if (declared) {
    const described = describeDeclarations(declared)
    const env = { ...layered!, stateDir }
    return { env, declarations: declarationsTier(app, described), described }
  }

  // The app was started without its declarations, but what they call secret must stay hidden.
  const declarations = cachedDeclarations(app, stateDir)
  const fields = declarations.value?.variables ?? []
  const configured = fields.map(({ name }) => name).filter((name) => loaded.values[name])
  const summary = { configured, defaulted: [], total: fields.length }
  const secrets = [...loaded.secrets, ...fields.filter((one) => one.secret).map(({ name }) => name)]
  return { env: { ...loaded, stateDir, secrets, declared: { values: {}, summary } }, declarations }
}

/** After the one-file `loadEnv`, or none. The earliest file wins, and nothing is expanded. */
function singleFileEnv({ launch }: App): Omit<KnownEnv['env'], 'declared' | 'stateDir'> {
  const files = [...envState.singleFiles]
    .reverse()
    .map(([file, assignments]): EnvLayer => ({
      name: 'project',
      file,
      values: recordOf([...assignments].map(([name, { value, line }]) => [name, { value, line }])),
    }))
  const env = resolveEnv([...files, { name: 'launch', values: launch }])
  const secrets = Object.keys(env.values).filter((name) => isSecretName(name, env.values[name]))
  return { ...env, mode: undefined, files: [...envState.singleFiles.keys()], secrets }
}
