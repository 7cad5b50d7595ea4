import { spawn } from 'node:child_process'

export interface Contender {
  args: string[]
  /** Written to stdin. The clock then stops at the first line of output, and not at the exit. */
  request?: string
  /** All of stdin, for a contender that has no `request`. */
  input?: string
  env?: Record<string, string>
  /** Runs before each start, off the clock. */
  reset?: () => void
  /** The exit status that it must have, if not 0. */
  status?: number
  /** Throws unless the output shows that the job was done. */
  verify?: (stdout: string) => void
}

const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1]

function runOnce(contender: Contender, cwd, home) {
  const { args, request, input, env, reset, verify, status: expected = 0 } = contender
  reset?.()
  return new Promise<{ ms: number; kilobytes: number }>((resolve, reject) => {
    const began = performance.now()
    // A bare environment: NODE_EXTRA_CA_CERTS alone adds tens of milliseconds to every start.
    const child = spawn(process.execPath, args, {
      cwd,
      env: { PATH: process.env.PATH, HOME: home, CORDIS_BOOT_TIMEOUT_MS: '600000', ...env },
    })
    let [stdout, stderr, repliedAt] = ['', '', 0]
    child.stderr.on('data', (text) => (stderr += text))
    child.stdout.on('data', (text) => {
      stdout += text
      repliedAt ||= performance.now()
      child.stdin.end()
    })
    if (request) child.stdin.write(request)
    else child.stdin.end(input)
    child.on('close', (status) => {
      const ms = (request ? repliedAt : performance.now()) - began
      try {
        if (status !== expected)
          throw new Error(`${args.join(' ')} exited with ${status}: ${stderr}`)
        verify?.(stdout)
        resolve({ ms, kilobytes: Number(/"kilobytes":(\d+)/.exec(stdout)?.[1]) })
      } catch (error) {
        reject(error)
      }
    })
  })
}

/** Times whole processes, taking turns in a rotating order after one warm-up round, and gives each one's medians. */
export async function race(contenders: Record<string, Contender>, { cwd, home, rounds }) {
  const names = Object.keys(contenders)
  const samples = new Map(names.map((name) => [name, []]))
  for (let round = 0; round <= rounds; round++) {
    for (const turn of names.keys()) {
      const name = names[(turn + round) % names.length]
      const sample = await runOnce(contenders[name], cwd, home)
      if (round > 0) samples.get(name).push(sample)
    }
  }
  return Object.fromEntries(
    [...samples].map(([name, taken]) => [
      name,
      {
        ms: median(taken.map(({ ms }) => ms)),
        rounds: taken.map(({ ms }) => ms),
        megabytes: median(taken.map(({ kilobytes }) => kilobytes)) / 1024,
      },
    ]),
  )
}

/** The median of each round's ratio. A machine's speed drifts between rounds more than within one. */
export function timeRatio(ours, theirs) {
  return median(ours.rounds.map((ms, round) => ms / theirs.rounds[round])).toFixed(2)
}
