// A supervisor tells its child where each value came from in a note. That is a nameless file behind
// an inherited descriptor, so no variable is spent on it. Its first line is the supervisor's, and
// the child adds a line for each step of its boot. The field names are a stored format.
import {
  closeSync,
  constants,
  existsSync,
  fstatSync,
  openSync,
  readSync,
  statSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs'
import { join } from 'node:path'
import { attempt } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { fingerprint } from '../system/folders.ts'
import type { EnvOrigin } from './layers.ts'
import { type BootStep, type Reply, replyTo } from './reply.ts'
import type { ResolvedEnv } from './resolve.ts'

/** Clear of 3, 4 and 9, which shell scripts like to use. */
export const NOTE_FD = 7
const NOTE_HEADER = 'cordis-boot note 1 '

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
  /** Without it, the supervisor is told only the steps `found`, `booting` and `ready`. */
  readsAllSteps?: boolean
}

export interface NotedStep {
  pid: number
  step: BootStep
  numbers: number[]
}

export interface FoundNote extends Note {
  reply: Reply
}

/**
 * Long enough to tell that a wrapper script has set another value, and too short to give one away.
 */
export function markOf(value: string): string {
  return fingerprint(value).slice(-6)
}

/** The variables that did not come from the launch environment, without their values. */
export function notedVariables({ values, variables }: ResolvedEnv): NotedVariable[] {
  return Object.entries(variables)
    .filter(([, { origin }]) => origin.layer !== 'launch')
    .map(([name, { origin, shadowed, uses }]) => ({
      name,
      mark: markOf(values[name]!),
      origin,
      shadowed: shadowed.map(({ layer, file, line }) => ({ layer, file, line })),
      uses,
    }))
}

export function markOfProblem({ code, message, position }: Problem): string {
  return markOf([code, message, position?.file, position?.line].join())
}

/**
 * The note in an open file, with the steps that were added to it. Undefined if the file is
 * something else.
 */
export function readNote(fd: number): { note: Note; steps: NotedStep[] } | undefined {
  const stats = fstatSync(fd)
  const read = (length: number): string => {
    const bytes = Buffer.alloc(length)
    return bytes.toString('utf8', 0, readSync(fd, bytes, 0, length, 0))
  }
  if (!stats.isFile() || read(NOTE_HEADER.length) !== NOTE_HEADER) return
  const [first, ...rest] = read(stats.size).slice(NOTE_HEADER.length).split('\n')
  const steps = rest.map((line) => line.split(' ')).filter(([pid]) => /^[1-9]\d*$/.test(pid!))
  return {
    note: JSON.parse(first!),
    steps: steps.map(([pid, step, ...numbers]) => ({
      pid: Number(pid),
      step: step as BootStep,
      numbers: numbers.map(Number),
    })),
  }
}

/**
 * Wrappers such as npx keep `fd` to themselves. On Linux we can open it in the processes `above`.
 */
export function findNote(fd: number, above: readonly number[]): FoundNote | undefined {
  for (const pid of [undefined, ...above]) {
    // A descriptor may be closed, or another user's, and neither is a reason not to start.
    const open = attempt(() => (pid === undefined ? fd : openNameless(`/proc/${pid}/fd/${fd}`)))
    if (open === undefined) continue
    const found = attempt(() => readNote(open))
    // A bin that the app itself starts is not the supervisor's child.
    if (found && !found.steps.some((step) => above.includes(step.pid)))
      return { ...found.note, reply: replyTo(open, found.note.readsAllSteps) }
    if (pid !== undefined) closeSync(open)
  }
}

function openNameless(path: string): number | undefined {
  const stats = statSync(path)
  return stats.isFile() && stats.nlink === 0
    ? openSync(path, constants.O_RDWR | constants.O_APPEND)
    : undefined
}

/**
 * Gives the descriptor of a file that has no name, so nothing is left behind. Undefined if no
 * folder can be written to.
 */
export function writeNote(note: Note, folders: readonly string[]): number | undefined {
  for (const folder of folders) {
    const file = join(folder, `cordis-boot-${process.pid}-${Math.random().toString(36).slice(2)}`)
    try {
      writeFileSync(file, `${NOTE_HEADER}${JSON.stringify(note)}\n`, { flag: 'wx', mode: 0o600 })
      return openSync(file, 'a+')
    } catch {
      // Missing, read-only or full: the next may do.
    } finally {
      if (existsSync(file)) unlinkSync(file)
    }
  }
}
