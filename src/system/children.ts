// Starting child processes, and stopping them with all that they have started.

import { type ChildProcess, type SpawnOptions, spawnSync } from 'node:child_process'
import { readdirSync, readFileSync } from 'node:fs'
import { join } from 'node:path'
import crossSpawn from 'cross-spawn'
import { attempt } from '../report/cause.ts'
import { groupBy } from '../report/collections.ts'
import { isWindows } from './processes.ts'

/**
 * Starts a program by its name. On Windows `npm` and its like are batch files, which only a shell
 * runs. The library finds them, and escapes the arguments so that they stay text.
 */
export function spawnProgram(
  [file, ...args]: readonly string[],
  options: SpawnOptions,
): ChildProcess {
  return crossSpawn(file!, args, options)
}

/** A process and, on Linux, those that have been seen below it. */
export class Family {
  /** With each start time, since a member may end and leave its pid to another program. */
  readonly #members = new Map<number, string | undefined>()
  /** Every process that there was at the last look. */
  #seen = new Set<number>()

  /** A process group would not do: it misses the signals that a terminal sends to our own. */
  constructor(root: number) {
    this.#add([root])
  }

  #add(pids: readonly number[]): void {
    for (const pid of pids) this.#members.set(pid, statusOf(pid)?.startedAt)
  }

  /** Looks for new members. One whose parent has ended can no longer be found. */
  update(): void {
    this.#seen.clear()
    this.poll()
  }

  /** Like `update`, but cheap enough to repeat: it reads only the processes that are new. */
  poll(): void {
    const pids = (attempt(() => readdirSync('/proc')) ?? []).map(Number).filter(Number.isInteger)
    const unseen = pids.filter((pid) => !this.#seen.has(pid))
    const children = groupBy(unseen, (pid) => statusOf(pid)?.parent)
    this.#seen = new Set(pids)
    for (const [pid, startedAt] of this.#members) {
      if (statusOf(pid)?.startedAt === startedAt) this.#add(children.get(pid) ?? [])
      else this.#members.delete(pid)
    }
  }

  /** Whether any member is known to run. Without /proc none is. */
  isLiving(): boolean {
    return [...this.#members].some(
      ([pid, startedAt]) => startedAt !== undefined && statusOf(pid)?.startedAt === startedAt,
    )
  }

  /** On Windows every signal ends them at once. Elsewhere, without /proc, it reaches only the root. */
  signal(signal: NodeJS.Signals): void {
    if (isWindows()) for (const pid of this.#members.keys()) endTree(pid)
    this.update()
    // A process may have just ended, or have become another user's.
    for (const pid of this.#members.keys()) attempt(() => process.kill(pid, signal))
  }
}

/** By its whole path, since Windows looks for a program in the working directory first. */
function endTree(pid: number): void {
  const taskkill = join(process.env.SystemRoot!, 'System32', 'taskkill.exe')
  spawnSync(taskkill, ['/pid', String(pid), '/t', '/f'], { stdio: 'ignore', windowsHide: true })
}

/** Undefined for a process that has ended, and on a system with no /proc. */
function statusOf(pid: number): { parent: number; startedAt: string } | undefined {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, 'latin1'))
  // The name comes first, in brackets, and may hold anything.
  const fields = stat?.slice(stat.lastIndexOf(')')).split(' ')
  if (fields && fields[1] !== 'Z') return { parent: Number(fields[2]), startedAt: fields[20]! }
}
