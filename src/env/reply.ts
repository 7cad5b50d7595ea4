// What a supervised bin adds to its supervisor's note. Each line is a process id, a step and any
// numbers.
import { futimesSync, writeSync } from 'node:fs'
import { attempt } from '../report/cause.ts'
import { opensDebugPort } from '../system/debug-flags.ts'
import { withDescendants } from '../system/processes.ts'

export type BootStep =
  | 'found'
  | 'booting'
  | 'ready'
  /** Until it is ready, it touches the note whenever its event loop is free to. */
  | 'heartbeat'
  /** With the milliseconds that its boot may take. */
  | 'timeout'
  /** With the processes that are still below it as it exits. */
  | 'leaves'

export type Reply = (step: BootStep, ...numbers: number[]) => void

const HEARTBEAT_MS = 250

/** It never throws, since a note that cannot be written is no reason to stop. */
export function replyTo(note: number, readsAllSteps = false): Reply {
  let heartbeat: NodeJS.Timeout | undefined
  const write: Reply = (...words) =>
    void attempt(() => writeSync(note, `${[process.pid, ...words].join(' ')}\n`))
  if (!readsAllSteps) return (step) => (step === 'timeout' ? undefined : write(step))
  const touch = (): void => futimesSync(note, new Date(), new Date())

  function startHeartbeat(): void {
    // A breakpoint looks the same as an endless loop.
    if (opensDebugPort(process.execArgv, process.env.NODE_OPTIONS)) return
    // This throws if the note is another user's, and then no heartbeat is promised.
    touch()
    heartbeat = setInterval(() => attempt(touch), HEARTBEAT_MS).unref()
    write('heartbeat')
  }

  /** Once this process has ended, they can no longer be traced to it. */
  function listDescendants(): void {
    const [, ...descendants] = withDescendants([process.pid])
    if (descendants.length > 0) write('leaves', ...descendants)
  }

  return (step, ...numbers) => {
    write(step, ...numbers)
    if (step === 'found') process.once('exit', listDescendants)
    if (step === 'booting' && !heartbeat) attempt(startHeartbeat)
    if (step === 'ready') clearInterval(heartbeat)
  }
}
