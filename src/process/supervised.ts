import { phaseListeners } from '../boot/running.ts'
import type { LoadedEnv } from '../env/gather.ts'
import type { Handover } from '../env/handover.ts'
import { ancestors, parentOf } from '../files/ancestry.ts'
import type { ProjectOrigin } from '../launcher.ts'
import { errorCode } from '../report/cause.ts'
import { type Exit, STATUS } from './exit.ts'

const POLL_MS = 250

/** Tells a supervisor how the boot goes, and stops when the supervisor is gone. Returns the function that undoes it. */
export function followSupervisor(handed: Handover, exit: Exit): () => void {
  const report = (phase: string): void => handed.reply(phase === 'up' ? 'ready' : 'booting')
  phaseListeners.add(report)
  // Unreferenced, so that it neither keeps a finished app alive nor hides that a stuck boot is idle.
  const poll = setInterval(() => {
    if (exit.status !== undefined || isAbove(handed.supervisor)) return
    exit.tell([{ code: 'supervisor-gone', severity: 'error', message: 'the supervisor is gone, so the app stops' }])
    exit.leave(STATUS.failure)
  }, POLL_MS).unref()
  return () => {
    clearInterval(poll)
    phaseListeners.delete(report)
  }
}

function isAbove(pid: number): boolean {
  if (ancestors().includes(pid)) return true
  // Where the chain of parents cannot be read, it is enough that the process exists.
  if (parentOf(process.ppid) !== undefined) return false
  try {
    return process.kill(pid, 0)
  } catch (error) {
    return errorCode(error) === 'EPERM'
  }
}

/** When a cordis-boot process gave us our environment and no note, a value that looks like the project's is taken for it. */
export function suspectedOrigin({ variables }: LoadedEnv, name: string): ProjectOrigin | undefined {
  const variable = variables[name]
  if (variable?.origin.layer !== 'launch' || variables.CORDIS_APP_NAME!.shadowed.every(({ layer }) => layer !== 'launch')) return
  const written = variable.shadowed.find(({ layer }) => layer === 'project')
  if (!written || (written.value !== variable.value && !written.value.includes('${'))) return
  return { file: written.file!, line: written.line, borrows: written.value === variable.value ? [] : [name] }
}
