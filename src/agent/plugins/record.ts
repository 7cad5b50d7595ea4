import { appendFileSync } from 'node:fs'
import type { Context } from 'cordis'
import { displayPath } from '../../report/problem.ts'
import { formatTurn } from '../snapshot/format.ts'
import { MAX_RECORDING_BYTES } from '../snapshot/read.ts'
import { checkTarget } from '../snapshot/target.ts'

export { Config } from '../snapshot/read.ts'

export const name = 'record'
export const inject = ['launcher']

/** Saves each turn of any model as it ends, and at once: editors stop an agent with SIGKILL. */
export function apply(ctx: Context, { file }: { file: string }): void {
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
