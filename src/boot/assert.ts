import type { Context } from 'cordis'
import { BootError } from '../report/boot-error.ts'
import { isFatal } from '../report/problem.ts'
import { readRecords } from './records.ts'
import { findProblems } from './rules.ts'

/** Throws a `BootError` when a settled tree holds an enabled entry that did not load, failed or still waits. */
export function assertEntriesLoaded(ctx: Context, binName: string): void {
  const problems = findProblems(readRecords(ctx)).filter(isFatal)
  if (problems.length > 0) throw new BootError(binName, problems)
}
