import type { Context } from 'cordis'
import { type EntryRecord, readRecords } from '../../boot/records.ts'
import { findFailures, findProblems } from '../../boot/rules.ts'
import { runningTreeOf } from '../../boot/running.ts'
import { launchEnvironment } from '../../env/apply.ts'
import { isFatal } from '../../report/problem.ts'
import { resolveSnapshot } from '../resolve.ts'
import { type App, resolved } from '../snapshot.ts'
import type { Lease } from '../tiers/app.ts'
import { entriesOf } from '../tiers/entries.ts'
import { type KnownEnv, maskerOf } from '../tiers/environment.ts'
import { APP_ROUTE } from '../tiers/probe.ts'
import { batched, type Routes, snapshotRoutes } from './routes.ts'

/** The routes of a running app. They read the tree and cheap files, run no project code and write nothing. */
export function liveRoutes(root: Context, config: string, known: KnownEnv, lease: () => Lease): Routes {
  const launch = launchEnvironment()
  const mask = maskerOf(known)
  const tree = runningTreeOf(root)

  function stateOf(records: readonly EntryRecord[]): App['state'] {
    if (tree?.phase === 'stopping') return 'stopping'
    if (findFailures(records).some(isFatal)) return 'failed'
    return tree?.phase === 'starting' || findProblems(records).some(isFatal) ? 'starting' : 'ready'
  }
  const appOf = (records: readonly EntryRecord[]): App => ({ ...lease(), state: stateOf(records), entries: entriesOf(records, mask) })

  const take = batched(() => resolveSnapshot({ config, launch }, () => {
    const records = readRecords(root)
    // An entry that is not up yet is no problem while the boot is under way.
    const treeProblems = tree && tree.phase !== 'up' ? tree.failures() : findProblems(records)
    return { ...known, app: resolved({ constant: 'this process' }, appOf(records)), treeProblems }
  }))
  return {
    ...snapshotRoutes(take),
    [APP_ROUTE]: () => ({ status: 200, body: appOf(readRecords(root)) }),
    '/healthz': () => ({ status: 200, body: { state: 'alive' } }),
    '/readyz': () => {
      const state = stateOf(readRecords(root))
      return { status: state === 'ready' ? 200 : 503, body: { state } }
    },
  }
}
