import type { Launcher } from '../launcher.ts'
import { BootError } from '../report/boot-error.ts'
import type { Problem } from '../report/problem.ts'

/** Fails a plugin's start with a problem that has its own code and place. */
export function refuse(launcher: Launcher, problem: Omit<Problem, 'severity'>): never {
  throw new BootError(launcher.name, [{ ...problem, severity: 'error' }])
}
