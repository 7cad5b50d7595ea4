import { resolve } from 'node:path'
import { launchEnvironment } from '../env/apply.ts'
import { resolveFast } from './fast.ts'
import type { Snapshot } from './snapshot.ts'

export interface SnapshotOptions {
  /** Runs no project code, and takes what that would give from the cache. */
  fast?: boolean
  /** Beats `CORDIS_MODE`. */
  mode?: string
  /** Beat the launch environment, as `--env` does. */
  overrides?: Record<string, string>
  /** Where the search for `.env` files starts. */
  cwd?: string
  /** Milliseconds for project code to import. */
  timeout?: number
}

/** Describes the app that the bin `binName` would boot from `config`. What is wrong with the app is in `problems`. */
export async function takeSnapshot(binName: string, config: string, options: SnapshotOptions = {}): Promise<Snapshot> {
  const { fast, mode, overrides, timeout } = options
  const cwd = resolve(options.cwd ?? '.')
  const target = { binName, config: resolve(cwd, config), launch: launchEnvironment(), cwd, mode, overrides }
  const snapshot = fast
    ? (await resolveFast(target)).snapshot
    : await (await import('./full/spawn.ts')).resolveFull({ ...target, timeout, depth: 'plugins', writesCache: true })
  // So that what is absent is no key at all, as on every other surface.
  return JSON.parse(JSON.stringify(snapshot))
}
