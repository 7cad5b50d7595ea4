// The protocol between a supervisor and its app. The note is a nameless file behind an inherited
// descriptor, so no variable is spent on it. The supervisor writes the first line, and each bin
// below it adds a line for each step of its boot. Both ends must be of the same release.
// On Windows a wrapper passes no descriptor on, so the file keeps its name, and a variable gives it.
import {
  closeSync,
  constants,
  fstatSync,
  futimesSync,
  openSync,
  readSync,
  statSync,
  unlinkSync,
  writeFileSync,
  writeSync,
} from 'node:fs'
import { join } from 'node:path'
import { attempt } from '../report/cause.ts'
import type { Problem } from '../report/problem.ts'
import { opensDebugPort } from './debug-flags.ts'
import { fingerprint } from './hash.ts'
import { ancestors, Family, isWindows } from './processes.ts'
import type { Written } from './state.ts'

/** Clear of 3, 4 and 9, which shell scripts like to use. */
export const NOTE_FD = 7
export const NOTE_VARIABLE = 'CORDIS_SUPERVISOR_NOTE'
const HEADER = 'cordis-boot note 2 '
const HEARTBEAT_MS = 250

export interface Note {
  /** The supervisor's. */
  pid: number
  /** It wants to know which files a failed boot depends on. */
  watches: boolean
  /** Those that did not come from the launch environment. */
  variables: NotedVariable[]
  secrets: readonly string[]
  /** Files not to read again, because they are broken now or can be read only once. */
  settled: readonly string[]
  /** The folder whose declarations are not to be read again. */
  settledFolder?: string
  /** The marks of the warnings that the supervisor has printed. */
  reported: string[]
}

export interface NotedVariable {
  name: string
  /** In place of the value, which is never written down. */
  mark: string
  origin: { layer: string; file?: string; line?: number }
  uses: readonly string[]
}

export type BootStep =
  | { step: 'found' | 'ready' }
  /** With a `timeout`, the bin touches the note whenever it can, until it is ready. */
  | { step: 'booting'; timeout?: number }
  /** With the files whose change may mend the boot. */
  | { step: 'failed'; inputs: string[] }
  /** The app has saved an edit, which calls for no restart. */
  | ({ step: 'wrote' } & Written)
  /** From the supervisor, on Windows, where a signal would end a bin at once. */
  | { step: 'stop'; signal: NodeJS.Signals }
  /** Once the bin has ended, these could no longer be traced to it. */
  | { step: 'exiting'; descendants: number[] }

export type Reply = BootStep & { pid: number }

/** A supervisor, as its app sees it. No method throws: a full disk is no reason to stop. */
export interface Supervision extends Omit<Note, 'reported'> {
  /** Those that still hold the value which the supervisor gave them. */
  variables: (NotedVariable & { value: string })[]
  /** Whether the supervisor has printed this warning already. */
  hasReported(problem: Problem): boolean
  /** The supervisor kills a boot that blocks the process for longer than `timeout`. */
  booting(timeout: number): void
  ready(): void
  failed(inputs: string[]): void
  wrote(written: Written): void
  /** On Windows, the signal that the supervisor would have sent by now. */
  unsentSignal(): NodeJS.Signals | undefined
}

/** Long enough to tell that a wrapper has set another value, and too short to give one away. */
export function markOf(value: string): string {
  return fingerprint(value).slice(-6)
}

export function markOfProblem({ code, message, position }: Problem): string {
  return markOf([code, message, position?.file, position?.line].join())
}

export interface OpenNote {
  fd: number
  /** Only on Windows. */
  file?: string
}

/** Gives nothing if none of the folders can be written to. */
export function writeNote(note: Note, folders: readonly string[]): OpenNote | undefined {
  for (const folder of folders) {
    const file = join(folder, `cordis-boot-${process.pid}-${Math.random().toString(36).slice(2)}`)
    // The folder may be missing, read-only or full, and the next may do.
    const fd = attempt(() => {
      writeFileSync(file, `${HEADER}${JSON.stringify(note)}\n`, { flag: 'wx', mode: 0o600 })
      return openSync(file, 'a+')
    })
    if (fd !== undefined && isWindows()) return { fd, file }
    attempt(() => unlinkSync(file))
    if (fd !== undefined) return { fd }
  }
}

export function closeNote({ fd, file }: OpenNote): void {
  closeSync(fd)
  if (file) attempt(() => unlinkSync(file))
}

export function addStep(fd: number, step: BootStep): void {
  attempt(() => writeSync(fd, `${JSON.stringify({ pid: process.pid, ...step })}\n`))
}

/** Undefined if the open file is something else. */
export function readNote(fd: number): { note: Note; replies: Reply[] } | undefined {
  const stats = fstatSync(fd)
  const read = (length: number): string => {
    const bytes = Buffer.alloc(length)
    return bytes.toString('utf8', 0, readSync(fd, bytes, 0, length, 0))
  }
  if (!stats.isFile() || read(HEADER.length) !== HEADER) return
  const [first, ...rest] = read(stats.size).slice(HEADER.length).split('\n')
  // A shell script may use the descriptor too.
  const replies = rest.map((line) => attempt(() => JSON.parse(line))).filter((one) => one?.pid > 0)
  return { note: JSON.parse(first!), replies }
}

/** Looks for a supervisor's note, and replies that it was found. Call it once in a process. */
export function findSupervisor(fd = NOTE_FD, wrappers = ancestors): Supervision | undefined {
  // A supervisor always sets this variable, so other processes look no further.
  if (process.env.CORDIS_APP_NAME === undefined) return
  if (isWindows()) return takeNamedNote()
  const above = wrappers()
  // Wrappers such as npx keep the descriptor to themselves. On Linux we can open theirs.
  for (const pid of [undefined, ...above]) {
    // A descriptor may be closed, or another user's, and neither is a reason not to start.
    const open = attempt(() => (pid === undefined ? fd : openNameless(`/proc/${pid}/fd/${fd}`)))
    if (open === undefined) continue
    const found = attempt(() => readNote(open))
    // A bin that the app itself starts is not the supervisor's child.
    if (found && !found.replies.some((reply) => above.includes(reply.pid)))
      return answer(open, found.note)
    if (pid !== undefined) closeSync(open)
  }
}

function takeNamedNote(): Supervision | undefined {
  const file = process.env[NOTE_VARIABLE]
  // A bin that the app itself starts is not the supervisor's child.
  delete process.env[NOTE_VARIABLE]
  return attempt(() => {
    const fd = openSync(file!, constants.O_RDWR | constants.O_APPEND)
    return answer(fd, readNote(fd)!.note)
  })
}

function openNameless(path: string): number | undefined {
  const stats = statSync(path)
  return stats.isFile() && stats.nlink === 0
    ? openSync(path, constants.O_RDWR | constants.O_APPEND)
    : undefined
}

function answer(fd: number, { reported, ...note }: Note): Supervision {
  const reply = (step: BootStep): void => addStep(fd, step)
  /** It fails if the note is another user's. */
  const touch = (): boolean =>
    attempt(() => futimesSync(fd, new Date(), new Date()) ?? true) === true
  let heartbeat: NodeJS.Timeout | undefined

  reply({ step: 'found' })
  process.once('exit', () => {
    const family = new Family(process.pid)
    family.update()
    reply({ step: 'exiting', descendants: family.living().slice(1) })
  })
  return {
    ...note,
    variables: note.variables.flatMap((variable) => {
      const value = process.env[variable.name]
      return value !== undefined && markOf(value) === variable.mark ? [{ ...variable, value }] : []
    }),
    hasReported: (problem) => reported.includes(markOfProblem(problem)),
    booting(timeout) {
      // A breakpoint looks the same as an endless loop.
      if (!opensDebugPort(process.execArgv, process.env.NODE_OPTIONS) && touch())
        heartbeat ??= setInterval(touch, HEARTBEAT_MS).unref()
      reply({ step: 'booting', timeout: heartbeat && timeout })
    },
    ready() {
      clearInterval(heartbeat)
      reply({ step: 'ready' })
    },
    failed: (inputs) => reply({ step: 'failed', inputs }),
    wrote: (written) => note.watches && reply({ step: 'wrote', ...written }),
    unsentSignal: () =>
      attempt(() => readNote(fd)!.replies.find((one) => one.step === 'stop')?.signal),
  }
}
