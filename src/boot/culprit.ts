import { realpathSync } from 'node:fs'
import { sitesOf } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { entryPosition } from './records.ts'
import type { Tracker } from './tracker.ts'

/** The entry whose module is nearest the top of a stray error's stack, unless several entries share that module. */
export function culpritOf({ ctx, imports }: Tracker, thrown: unknown): Pick<Problem, 'entry' | 'position'> | undefined {
  const entries = [...ctx.get('loader')?.entries() ?? []].map((entry) => ({ entry, file: realFile(imports.get(entry)?.url) }))
  const owners = sitesOf(thrown).map((site) => entries.filter(({ file }) => file === site.file)).find((found) => found.length > 0)
  return owners?.length === 1 ? { entry: owners[0]!.entry.options.name, position: entryPosition(owners[0]!.entry) } : undefined
}

/** A stack shows a module by its real path. */
function realFile(url: string | undefined): string | undefined {
  try {
    return realpathSync(new URL(url!))
  } catch {
    return undefined
  }
}
