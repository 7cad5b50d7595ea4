// Going away: use system/note.ts.
import { attempt } from '../report/cause.ts'
import { findSupervisor, markOfProblem, NOTE_FD, readNote } from '../system/note.ts'
import { DEFAULT_TIMEOUT, type Handover } from './handover.ts'

export { markOfProblem, NOTE_FD }

export function findNote(fd: number, above: number[]): Handover | undefined {
  const found = findSupervisor(fd, () => above)
  if (!found) return
  const reply = (step: string, timeout = DEFAULT_TIMEOUT): void =>
    step === 'found' ? undefined : found.booting(timeout)
  return { ...found, told: attempt(() => readNote(fd))?.note.reported ?? [], reply }
}
