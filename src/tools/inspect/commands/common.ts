// The little that several tools share.

import type { Invocation } from '../../../app/invocation.ts'
import { stopOnSignals } from '../../../app/signals.ts'
import { escapeControls } from '../../../report/line.ts'
import type { FullOptions } from '../full.ts'
import type { Snapshot } from '../snapshot.ts'

/** Gives the function that takes a full snapshot. Its worker is stopped when this process is. */
export function fullResolver(
  { app, proc, exit, supervisor }: Invocation,
  options: Partial<FullOptions> = {},
): () => Promise<Snapshot> {
  stopOnSignals(proc, exit, supervisor !== undefined)
  return async () => {
    const { resolveFull } = await import('../full.ts')
    return resolveFull(app, {
      kind: 'preview',
      writesCache: true,
      signal: exit.leaving,
      ...options,
    })
  }
}

export function toJson(value: unknown): string {
  // JSON leaves these as they are, and a terminal obeys them.
  return `${JSON.stringify(value, undefined, 2).replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escapeControls)}\n`
}
