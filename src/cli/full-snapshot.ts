import type { Job } from '../inspect/full/job.ts'
import { resolveFull } from '../inspect/full/spawn.ts'
import type { Snapshot } from '../inspect/snapshot.ts'
import type { Arguments } from '../process/arguments.ts'
import { exitOf } from '../process/fail-loud.ts'
import { stopOnSignals } from '../process/signals.ts'
import { BIN_NAME } from './name.ts'
import { targetOf } from './target.ts'

interface Options extends Partial<Pick<Job, 'depth' | 'writesCache'>> {
  sharesStdout?: boolean
}

/** Gives the function that resolves in full. The process that it starts is stopped when this one is. */
export function fullResolver(args: Arguments, proc: NodeJS.Process, options: Options = {}): () => Promise<Snapshot> {
  const { depth = 'plugins', writesCache = true, sharesStdout } = options
  const exit = exitOf(BIN_NAME, proc)
  const leaving = new AbortController()
  stopOnSignals(proc, exit)
  exit.onLeave.add(() => leaving.abort())
  const job = { ...targetOf(args), timeout: args.timeout, depth, writesCache }
  return () => resolveFull(job, { sharesStdout, signal: leaving.signal })
}
