// Plain `check` is the real boot, with an empty plugin in the place of each one that it imports.
// So modules are imported, `!!js` is run and configs are validated, and no plugin starts.

import { EntryGroup, Group } from '@cordisjs/plugin-loader'
import type { Context, Plugin } from 'cordis'
import { bootOptionsOf } from '../../app/app.ts'
import { handleOf } from '../../boot/handle.ts'
import { start } from '../../boot/start.ts'
import { INCLUDE_NAMES } from '../../config/entry.ts'
import type { EntryRecord } from '../../diagnose/records/record.ts'
import { disabledProviders, unmetServices } from '../../diagnose/rules/services.ts'
import { withCyclesWaiting } from '../../diagnose/service-graph.ts'
import type { Problem } from '../../report/problem.ts'
import { problemsIn } from '../../report/reporter.ts'
import type { CheckInput } from './expressions.ts'
import { provideIdleLauncher } from './trial-boot.ts'
import { type DryRunRecord, keepCertainFacts } from './uncertainty.ts'

export interface DryRun {
  /** Absent if the config has an error, so that nothing was mounted. */
  records?: EntryRecord[]
  problems: Problem[]
}

export async function dryRun({ app, env, evaluate }: CheckInput, timeout: number): Promise<DryRun> {
  let records: DryRunRecord[] | undefined
  let problems: Problem[] = []
  const setUp = (ctx: Context): void => {
    emptyPlugins(ctx)
    keepCertainFacts(ctx, evaluate)
    const handle = handleOf(ctx)!
    handle.on('stopping', () => (records = handle.records()))
    provideIdleLauncher(ctx, app, env)
  }

  const options = bootOptionsOf(app, env, setUp, {
    // A slow import is no fault, even beside an entry that has failed.
    deadlines: { ...app.deadlines, afterFailure: timeout },
    onProblems: (found) => problems.push(...found),
  })
  try {
    // The caller applies `CORDIS_STRICT`, so that a warning does not hide what comes after it.
    const ctx = await start(app.name, app.config, { ...options, timeout, strict: false, warn() {} })
    await handleOf(ctx)!.stop()
  } catch (error) {
    problems = [...problemsIn(error)!]
  }
  if (!records) return { problems }

  // A patch may be meant for an entry of a file that only a real start can read.
  if (records.some((one) => one.membersMayDiffer && INCLUDE_NAMES.includes(one.specifier)))
    problems = problems.filter(({ code }) => code !== 'patch-unmatched')
  const warnings = records.flatMap(({ warning, isLeftOut }) =>
    warning && !isLeftOut ? warning : [],
  )
  const cycles = unmetServices(withCyclesWaiting(records))
  return { records, problems: [...problems, ...cycles, ...warnings, ...disabledProviders(records)] }
}

/** The loader picks each plugin from its module with `unwrapExports`, just before it mounts it. */
function emptyPlugins({ loader }: Context): void {
  loader.unwrapExports = ({ default: plugin }: { default: Plugin }): Plugin => {
    if (plugin === loader.builtins.include) return plugin
    if (EntryGroup.key in plugin) return Group
    const { name, Config, inject } = plugin
    return { name, Config, inject, apply: () => {} }
  }
}
