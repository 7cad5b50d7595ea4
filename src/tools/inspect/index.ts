import { type App, createApp } from '../../app/app.ts'
import { checkOptions, KINDS } from '../../report/options.ts'
import { findInFiles, findInWorker, snapshotOf } from './resolve.ts'
import type { Snapshot } from './snapshot.ts'

export { inspect as default } from './serve/plugin.ts'
export type { Entry, Fact, Snapshot, Source, Tier, Variable } from './snapshot.ts'

export interface SnapshotOptions extends Pick<App, 'mode' | 'overrides' | 'cwd' | 'timeout'> {
  /** Runs no project code, and takes what that would give from the cache. */
  fast?: boolean
  /** Patch files over the config, as with `--patch`. */
  patches?: readonly string[]
}

const OPTION_KINDS = {
  fast: KINDS.boolean,
  mode: KINDS.text,
  overrides: KINDS.variables,
  cwd: KINDS.text,
  patches: KINDS.texts,
  timeout: KINDS.milliseconds,
}

/** Describes the app that the bin `binName` would boot from `config`, with its `problems`. */
export async function takeSnapshot(
  binName: string,
  config: string,
  options: SnapshotOptions = {},
): Promise<Snapshot> {
  checkOptions('takeSnapshot', options, OPTION_KINDS)
  const { fast, patches, ...appOptions } = options
  const app = createApp({ ...appOptions, name: binName, config, lastPatches: patches })
  const snapshot = await snapshotOf(app, () => (fast ? findInFiles(app) : findInWorker(app)))
  // This drops the keys that are undefined, so the result equals that of `status --json`.
  return JSON.parse(JSON.stringify(snapshot))
}
