// The little that several tools share.

import type { Invocation } from '../../../app/invocation.ts'
import { stopOnSignals } from '../../../app/signals.ts'
import { escapeControls } from '../../../report/line.ts'
import type { FindOptions } from '../full.ts'
import type { Findings } from '../resolve.ts'

/** Gives the function that runs a worker. The worker is stopped when this process is. */
export function workerFor(
  { app, proc, exit }: Invocation,
  options?: FindOptions,
): () => Promise<Findings> {
  stopOnSignals(proc, exit)
  return async () => {
    const { findInWorker } = await import('../full.ts')
    return findInWorker(app, { ...options, signal: exit.leaving })
  }
}

export function toJson(value: unknown): string {
  // JSON leaves these as they are, and a terminal obeys them.
  return `${JSON.stringify(value, undefined, 2).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escapeControls)}\n`
}
