import { appendFileSync } from 'node:fs'
import type { Context } from 'cordis'
import { displayPath } from '../../report/problem.ts'
import { formatTurn } from './format.ts'
import { MAX_RECORDING_BYTES, recordingPath } from './read.ts'
import { checkTarget } from './target.ts'

/** Saves each turn of any model as it ends, and at once: editors stop an agent with SIGKILL. */
export function recordTurns(ctx: Context, file = recordingPath()): void {
  const earlier = checkTarget(ctx.launcher, file)
  const run = crypto.randomUUID()
  let size = Buffer.byteLength(earlier)
  let isMidLine = earlier !== '' && !earlier.endsWith('\n')

  ctx.on('agent/turn-end', (turn) => {
    const line = (isMidLine ? '\n' : '') + formatTurn(run, turn)
    const grown = size + Buffer.byteLength(line)
    try {
      if (grown > MAX_RECORDING_BYTES) throw new Error(`it would be larger than the limit of ${MAX_RECORDING_BYTES >> 20} MiB`)
      appendFileSync(file, line)
      size = grown
      isMidLine = false
    } catch (cause) {
      // A full disk may have taken half of the line.
      isMidLine = true
      throw new Error(`cannot save this turn to ${displayPath(file)}`, { cause })
    }
  })
}
