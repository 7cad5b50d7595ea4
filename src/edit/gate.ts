// Every change to a user's config goes through here. It is written only if the app has no new
// error with it.

import { readOutline } from '../config/outline.ts'
import type { TreeSource } from '../config/source.ts'
import { groupBy } from '../report/collections.ts'
import { isFatal, type Problem } from '../report/problem.ts'
import type { Written } from '../system/state.ts'
import { Draft, otherSources } from './write/draft.ts'
import { NotSaved } from './write/files.ts'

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
    for (const one of [source, ...otherSources(source)]) {
      const errors = newFileErrors(one, drafts)
      if (errors.length > 0) throw new Refused(errors, one.mode)
    }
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

function newFileErrors(source: TreeSource, drafts: Record<string, string>): Problem[] {
  const after = readOutline({ ...source, drafts }).certainProblems.filter(isFatal)
  if (after.length === 0) return []
  const before = readOutline(source).certainProblems.filter(isFatal)
  // Any other error hides the unmatched patches, so mending it must not be blamed for them.
  const isUnmatched = ({ code }: Problem): boolean => code === 'patch-unmatched'
  return newProblems(before, after).filter((one) => !isUnmatched(one) || before.every(isUnmatched))
}
