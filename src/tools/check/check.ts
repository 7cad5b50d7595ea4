// What a worker finds out about a tree. Importing this loads cordis.

import { treeOf } from '../../app/app.ts'
import { maskComposed } from '../../config/composed.ts'
import { readOutline } from '../../config/outline.ts'
import { packageWarnings } from '../../diagnose/hints.ts'
import type { LoadedEnv } from '../../env/loaded.ts'
import { reporterFor } from '../../env/state.ts'
import { isFatal, withStrictness } from '../../report/problem.ts'
import { fallbackUrlsOf } from '../../tree/imports/import-plugin.ts'
import { entryDescriber } from '../inspect/tiers/entries.ts'
import type { Job, Result } from '../worker/protocol.ts'
import { dryRun } from './dry-run.ts'
import { evaluatedTree } from './evaluated.ts'
import { evaluatorFor } from './expressions.ts'
import { trialBoot } from './trial-boot.ts'

/** An import that has used up the timeout once gets only this long the second time. */
const SECOND_TRY_MS = 1000

export async function checkTree(
  { app, kind, resolved, withTree }: Job,
  env: LoadedEnv,
  timeout: number,
): Promise<Pick<Result, 'checked' | 'boot' | 'problems'>> {
  const timeoutAfter = (records: readonly { state: string }[] = []): number =>
    records.some(({ state }) => state === 'importing') ? Math.min(timeout, SECOND_TRY_MS) : timeout
  const input = { app, env, evaluate: evaluatorFor(env, app.call?.command) }
  // The real boot comes first, so that it is the one which imports the modules and times them.
  const boots = kind === 'boot' && !env.problems.some(isFatal)
  const booted = boots ? await trialBoot(app, env, timeout) : undefined
  const { records, problems } = await dryRun(input, timeoutAfter(booted?.records))

  const source = treeOf(app)
  const { entries, documents } = readOutline(source, (written) => input.evaluate(written).value)
  const tree = withTree ? await evaluatedTree(input, entries, timeoutAfter(records)) : undefined
  const facts = { source, fallbackUrls: fallbackUrlsOf(app.resolveFrom), entries: records ?? [] }
  const all = [...(booted?.problems ?? problems), ...(resolved ? [] : packageWarnings(facts))]
  const mask = reporterFor(app.name).redactor.masker()
  const entriesOf = entryDescriber(mask)
  return {
    checked: {
      entries: records && entriesOf(records),
      files: [...documents.keys()],
      tree: tree && maskComposed(tree, mask),
    },
    boot: booted && { at: booted.at, ms: booted.ms, entries: entriesOf(booted.records) },
    problems: withStrictness(all, env.settings.strict),
  }
}
