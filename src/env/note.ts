// A supervisor tells its child where each value came from in a note: a nameless file behind an inherited descriptor, so
// that no variable is spent on it. Its first line is the supervisor's, and the child adds one for each step of its boot.
import { closeSync, constants, fstatSync, openSync, readSync, statSync, writeSync } from 'node:fs'
import { ancestors } from '../files/ancestry.ts'
import { fingerprint } from '../files/folders.ts'
import type { Problem } from '../report/problem.ts'
import type { EnvOrigin } from './layers.ts'

/** Clear of 3, 4 and 9, which shell scripts like to use. */
export const NOTE_FD = 7
export const NOTE_HEADER = 'cordis-boot note 1 '

export interface NotedVariable {
  name: string
  /** Stands in for the value, which is never written down. */
  mark: string
  origin: EnvOrigin
  shadowed: EnvOrigin[]
  uses: readonly string[]
}

export interface Note {
  supervisor: number
  /** Those that did not come from the launch environment. */
  variables: NotedVariable[]
  secrets: readonly string[]
  /** Files not to read again, because they are broken now or can be read only once. */
  settled: readonly string[]
  /** The folder whose declarations are not to be read again. */
  settledFolder?: string
  /** The warnings that the supervisor has printed. */
  told: string[]
}

export type Step = 'found' | 'booting' | 'ready'

export interface FoundNote extends Note {
  reply(step: Step): void
}

/** Long enough to tell that a wrapper script has set another value, and too short to give one away. */
export function markOf(value: string): string {
  return fingerprint(value).slice(-6)
}

export function markOfProblem({ code, message, position }: Problem): string {
  return markOf([code, message, position?.file, position?.line].join())
}

/** The note in an open file, with the steps that were added to it. Undefined if the file is something else. */
export function readNote(fd: number): { note: Note; steps: { pid: number; step: Step }[] } | undefined {
  const stats = fstatSync(fd)
  const read = (length: number): string => {
    const bytes = Buffer.alloc(length)
    return bytes.toString('utf8', 0, readSync(fd, bytes, 0, length, 0))
  }
  if (!stats.isFile() || read(NOTE_HEADER.length) !== NOTE_HEADER) return
  const [first, ...rest] = read(stats.size).slice(NOTE_HEADER.length).split('\n')
  const steps = rest.map((line) => line.split(' ')).filter(([pid]) => /^[1-9]\d*$/.test(pid!))
  return { note: JSON.parse(first!), steps: steps.map(([pid, step]) => ({ pid: Number(pid), step: step as Step })) }
}

/** Wrappers such as npx and tsx keep the descriptor to themselves. Linux lets us open theirs. */
export function findNote(inherited = NOTE_FD, above = ancestors()): FoundNote | undefined {
  for (const pid of [undefined, ...above]) {
    const fd = attempt(() => pid === undefined ? inherited : openNameless(`/proc/${pid}/fd/${inherited}`))
    if (fd === undefined) continue
    const found = attempt(() => readNote(fd))
    // A bin that the app itself starts is not the supervisor's child.
    if (found && !found.steps.some((step) => above.includes(step.pid))) {
      const reply = (step: Step): void => void attempt(() => writeSync(fd, `${process.pid} ${step}\n`))
      reply('found')
      return { ...found.note, reply }
    }
    if (pid !== undefined) closeSync(fd)
  }
}

function openNameless(path: string): number | undefined {
  const stats = statSync(path)
  return stats.isFile() && stats.nlink === 0 ? openSync(path, constants.O_RDWR | constants.O_APPEND) : undefined
}

/** A descriptor may be closed, or another user's, and neither is a reason not to start. */
function attempt<T>(action: () => T): T | undefined {
  try {
    return action()
  } catch {
    return undefined
  }
}
