// Every change to a user's config goes through here. It is written only if the app has no new
// error with it.

import { readOutline } from '../config/outline.ts'
import type { TreeSource } from '../config/source.ts'
import { groupBy } from '../report/collections.ts'
import { isFatal, type Problem } from '../report/problem.ts'
import type { Written } from '../system/state.ts'
import { Draft } from './write/draft.ts'
import { NotSaved } from './write/files.ts'
import { otherSources } from './write/sources.ts'

/** The app would have a new error with the change. */
export class Refused extends NotSaved {
  /** The new problems. At least one is an error. */
  readonly problems: Problem[]

  constructor(problems: Problem[], mode?: string) {
    super(`the app would not start with that${mode ? ` in the mode "${mode}"` : ''}`)
    this.problems = problems
  }
}

export interface ChangeSteps<Result> {
  /** Changes the draft. It runs again if someone else writes to the files meanwhile. */
  plan: (draft: Draft) => Result
  /** The new problems that the files alone do not show. `drafts` has the new texts by path. */
  check: (drafts: Record<string, string>) => Promise<Problem[]> | Problem[]
}

/** Writes nothing if it rejects with `NotSaved`. */
export async function saveChange<Result>(
  source: TreeSource,
  { plan, check }: ChangeSteps<Result>,
): Promise<{ result: Result; written: Written[]; warnings: Problem[] }> {
  for (;;) {
    const draft = new Draft(source)
    const result = plan(draft)
    const drafts = draft.files.texts()
    const problems = await check(drafts)
    if (problems.some(isFatal)) throw new Refused(problems)
    checkFiles(source, drafts)
    const written = await draft.files.write()
    if (written) return { result, written, warnings: problems }
  }
}

/** Lines move, so a problem is known by its code and its subject. */
export function newProblems(before: readonly Problem[], after: readonly Problem[]): Problem[] {
  const keyOf = ({ code, entry, variable, message }: Problem): string =>
    `${code} ${entry ?? variable ?? message.replace(/\d+/g, '')}`
  const known = groupBy(before, keyOf)
  return after.filter((found) => !known.get(keyOf(found))?.pop())
}

/** Throws `Refused` if the composed files have a new error with these texts, in any mode. */
export function checkFiles(source: TreeSource, drafts: Record<string, string>): void {
  for (const one of [source, ...otherSources(source)]) {
    const after = readOutline({ ...one, drafts }).certainProblems.filter(isFatal)
    if (after.length === 0) continue
    const before = readOutline(one).certainProblems.filter(isFatal)
    // Any other error hides the unmatched patches, so mending it must not be blamed for them.
    const errors = newProblems(before, after).filter(
      (error) => !isUnmatched(error) || before.every(isUnmatched),
    )
    if (errors.length > 0) throw new Refused(errors, one.mode)
  }
}

function isUnmatched({ code }: Problem): boolean {
  return code === 'patch-unmatched'
}
