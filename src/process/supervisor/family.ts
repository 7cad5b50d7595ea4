import { existsSync, readdirSync } from 'node:fs'
import { parentOf } from '../../files/ancestry.ts'

/** Every living process below these, and these too. Only Linux shows them; elsewhere there are none. */
export function familyOf(roots: Iterable<number>, processes = '/proc'): Set<number> {
  const children = new Map<number | undefined, number[]>()
  for (const pid of existsSync(processes) ? readdirSync(processes).map(Number).filter(Number.isInteger) : []) {
    const parent = parentOf(pid)
    children.set(parent, [...children.get(parent) ?? [], pid])
  }
  const family = new Set([...roots].filter(isLiving))
  for (const pid of family) for (const child of children.get(pid) ?? []) family.add(child)
  return family
}

export function isLiving(pid: number): boolean {
  return parentOf(pid) !== undefined
}

export function signalAll(pids: Iterable<number>, signal: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, signal)
    } catch {
      // It has just ended, or it has become another user's.
    }
  }
}
