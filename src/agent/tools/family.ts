import { readFileSync } from 'node:fs'
import { attempt } from '../../report/cause.ts'
import { isLiving, signalAll, withDescendants } from '../../system/processes.ts'

/**
 * A process and, on Linux, those that have been seen below it. A process group would miss the
 * signals that a terminal or an editor sends to the agent's group.
 */
export class Family {
  /** With each start time, since a member may end and leave its pid to another program. */
  #members: Map<number, string | undefined>

  constructor(root: number) {
    this.#members = new Map([[root, startOf(root)]])
  }

  /** Looks for new members. One whose parent has ended can no longer be found. */
  update(): void {
    const known = this.#pids()
    const pids = [...known, ...withDescendants(known)]
    this.#members = new Map(pids.map((pid) => [pid, startOf(pid)]))
  }

  isLiving(): boolean {
    return this.#pids().some(isLiving)
  }

  signal(signal: NodeJS.Signals): void {
    this.update()
    signalAll(this.#members.keys(), signal)
  }

  #pids(): number[] {
    return [...this.#members.keys()].filter((pid) => startOf(pid) === this.#members.get(pid))
  }
}

function startOf(pid: number): string | undefined {
  const stat = attempt(() => readFileSync(`/proc/${pid}/stat`, 'latin1'))
  // The name comes first, in brackets, and may hold anything.
  return stat?.slice(stat.lastIndexOf(')')).split(' ')[20]
}
