// How a front end starts, and the rule that an agent has exactly one.

import { once } from 'node:events'
import type { Context, Fiber } from 'cordis'
import { failStart, snapshotModeOf } from '../app/plugin-settings.ts'

declare module 'cordis' {
  interface Events {
    /** @internal The name of the front end that is mounted. */
    'agent/front-end'(): string
  }
}

/** Under these launchers the config is the whole app. A user's bin may call the model itself. */
const CONFIG_ONLY_LAUNCHERS = ['cordis-boot', 'test']
const NOT_A_FRONT_END = /^cordis-boot\/agent\/(?:echo|mcp|openai|replay|tools)$/

/**
 * Runs `server` once the whole boot has succeeded. Disposing the plugin aborts it, and waits for it
 * to end.
 */
export async function serveWhenReady(
  ctx: Context,
  server: (disposed: AbortSignal) => Promise<void>,
): Promise<void> {
  const { launcher } = ctx
  const other = ctx.bail('agent/front-end')
  if (other) throw new Error(`the front end ${other} reads stdin already; keep only one of the two`)
  ctx.on('agent/front-end', () => ctx.fiber.name)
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

/** For the agent bins, after the boot. A front end needs `model`, or `launcher` for stdout. */
export function assertFrontEnd(ctx: Context): void {
  const fibers = [...ctx.registry.values()].flatMap((runtime) => [...runtime.fibers])
  const mayBeFrontEnd = ({ entry, inject, provisions }: Fiber): boolean =>
    'model' in inject ||
    ('launcher' in inject &&
      !NOT_A_FRONT_END.test(String(entry?.options.name)) &&
      ![...provisions].some(({ name }) => name === 'model'))
  if (!fibers.some(mayBeFrontEnd)) failWithoutFrontEnd(ctx)
}

/**
 * For a model plugin under `cordis-boot run` or in a test. Fails the start only if all the running
 * plugins are ours and none is a front end, since a user's plugin may call the model without `inject`.
 */
export function requireFrontEnd(ctx: Context): void {
  const { launcher } = ctx
  if (!CONFIG_ONLY_LAUNCHERS.includes(launcher.name) || launcher.isTestOfApp) return
  ctx.inject({ loader: { await: true } }, ({ loader }) => {
    const plugins = [...loader.entries()].filter(
      (one) => one.fiber && !one.subgroup && !one.subtree,
    )
    const areAllOurs = plugins.every(({ options }) => NOT_A_FRONT_END.test(options.name))
    if (areAllOurs && launcher.state === 'starting') failWithoutFrontEnd(ctx)
  })
}

function failWithoutFrontEnd(ctx: Context): never {
  failStart(ctx.launcher, 'front-end-missing', {
    message: 'the config has no front end, so nothing would answer a prompt',
    hint: 'add cordis-boot/agent/chat or cordis-boot/agent/acp',
  })
}
