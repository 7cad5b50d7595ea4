import { readFileSync } from 'node:fs'

/** Undefined for a process that has ended, and on a system with no /proc. */
export function parentOf(pid: number): number | undefined {
  try {
    // The name comes first, in brackets, and may hold anything.
    const [, state, parent] = /^.*\) (\S) (\d+)/s.exec(readFileSync(`/proc/${pid}/stat`, 'latin1'))!
    return state === 'Z' ? undefined : Number(parent)
  } catch {
    return undefined
  }
}

/** This process's parent and, on Linux, all those above it, nearest first. */
export function ancestors(): number[] {
  const pids: number[] = []
  for (let pid: number | undefined = process.ppid; pid; pid = parentOf(pid)) pids.push(pid)
  return pids
}
