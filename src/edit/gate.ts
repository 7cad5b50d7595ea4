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

/**
 * Writes nothing if it rejects with `NotSaved`. `plan` runs again if someone else writes to the
 * files meanwhile. `check` gets their new texts by path, and throws for an error that they hide.
 */
export async function saveChange<Result>(
  source: TreeSource,
  plan: (draft: Draft) => Result,
  check?: (drafts: Record<string, string>) => Promise<void>,
): Promise<{ result: Result; written: Written[] }> {
  for (;;) {
    const draft = new Draft(source)
    const result = plan(draft)
    const drafts = draft.files.texts()
    checkFiles(source, drafts)
    await check?.(drafts)
    const written = await draft.files.write()
    if (written) return { result, written }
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
    const hidden = before.some(({ code }) => code !== 'patch-unmatched') && 'patch-unmatched'
    const errors = newProblems(before, after).filter(({ code }) => code !== hidden)
    if (errors.length > 0) throw new Refused(errors, one.mode)
  }
}
